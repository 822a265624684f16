import socket
import subprocess
import sys
import threading
import traceback
import uuid
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

import fsops
from fsops.errors import SettingsError, UnavailableError
from fsops.sources import open_source
from fsops.windows import Window
from tests.support.programs import free_port
from tests.support.warehouses import KINDS, Warehouse

DAY = Window(datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 2, tzinfo=UTC))
PASSWORD = "p@ss/w%rd 'x"


@pytest.fixture(params=KINDS)
def warehouse(request):
    warehouse = Warehouse(request.param, request)
    warehouse.create({"ts": "TIMESTAMP", "amount": "INTEGER"}, [("2024-01-01 12:00:00", 1)] * 1000)
    return warehouse


def only(*kinds):
    return pytest.mark.parametrize("warehouse", kinds, indirect=True)


def read(warehouse, **source):
    return sum(map(len, open_source(warehouse.monitor(source)).read(DAY, ["amount"])))


def with_url(warehouse, **parts):
    return sa.make_url(warehouse.url).set(**parts).render_as_string(hide_password=False)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"table": "event"}, "no table 'event'. Did you mean 'events'"),
        ({"time": "tss"}, "no column 'tss'. Did you mean 'ts'"),
        ({"where": "amuont > 0"}, "amuont"),
        ({"query": "SELEC ts FROM events"}, "Check source.table or source.query"),
    ],
)
def test_wrong_settings_are_named_and_not_retried(warehouse, source, message):
    with pytest.raises(SettingsError, match=message):
        read(warehouse, **source)


@only("sqlite")
def test_a_misspelt_name_in_double_quotes_does_not_pass_as_text(warehouse):
    assert read(warehouse, where="""'"a"' <> "amount" /* " */""") == 1000
    with pytest.raises(SettingsError, match="no such column: amuont"):
        read(warehouse, query='SELECT ts, "amuont" AS amount FROM events')


@only("sqlite", "duckdb")
def test_a_missing_file_is_not_created(warehouse, tmp_path):
    with pytest.raises(SettingsError, match=r"absent\.db"):
        read(warehouse, url=f"{warehouse.kind}:///{tmp_path / 'absent.db'}")
    assert not (tmp_path / "absent.db").exists()


@only("postgres", "mariadb")
def test_a_missing_database_is_a_wrong_setting_but_a_closed_port_may_open(warehouse):
    with pytest.raises(SettingsError, match="absent"):
        read(warehouse, url=with_url(warehouse, database="absent"))
    with pytest.raises(UnavailableError, match="Try again"):
        read(warehouse, url=with_url(warehouse, port=free_port()))


@only("postgres", "mariadb")
def test_an_awkward_password_works_and_is_in_no_error(warehouse):
    user, secret = f"u{uuid.uuid4().hex[:8]}", PASSWORD.replace("'", "''")
    if warehouse.kind == "postgres":
        warehouse.run(f"CREATE USER {user} PASSWORD '{secret}'", f"GRANT SELECT ON events TO {user}")
    else:
        warehouse.run(
            f"CREATE USER {user}@localhost IDENTIFIED BY '{secret}'", f"GRANT SELECT ON events TO {user}@localhost"
        )
    assert read(warehouse, url=with_url(warehouse, username=user, password=PASSWORD)) == 1000
    wrong = with_url(warehouse, username=user, password=PASSWORD + "!")
    with pytest.raises(SettingsError, match=r"authentication failed|Access denied") as caught:
        read(warehouse, url=wrong)
    assert "p@ss" not in (shown := "".join(traceback.format_exception(caught.value)))
    assert "p%40ss" not in shown


@only("postgres", "mariadb")
def test_a_warehouse_that_drops_mid_read_is_a_retryable_error(warehouse):
    query = "SELECT a.ts, repeat('x', 200) AS amount FROM events a, events b, events c"
    batches = open_source(warehouse.monitor({"query": query})).read(DAY, ["amount"])
    next(batches)
    if warehouse.kind == "postgres":
        others = f"application_name = '{warehouse.schema}' AND pid <> pg_backend_pid()"
        warehouse.run(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
    else:
        others = "db = database() AND id <> connection_id() AND info IS NOT NULL"
        for (session,) in warehouse.run(f"SELECT id FROM information_schema.processlist WHERE {others}"):
            warehouse.run(f"KILL {session}")
    with pytest.raises(UnavailableError, match="Cannot read the source query"):
        sum(map(len, batches))


@only("postgres", "mariadb")
def test_a_read_that_is_abandoned_does_not_fetch_the_remaining_billion_rows(warehouse):
    query = "SELECT a.ts, a.amount FROM events a, events b, events c"
    source = open_source(warehouse.monitor({"query": query}))
    batches = source.read(DAY, ["amount"])
    assert len(next(batches)) < 10**7
    batches.close()
    source.close()


@only("postgres", "duckdb")
@pytest.mark.parametrize("breaks", ["CAST(amount || 'oops' AS INT)", "amount * 2000000000"])
def test_a_value_that_breaks_the_query_mid_read_is_not_retried(warehouse, breaks):
    warehouse.run(*["INSERT INTO events SELECT * FROM events"] * 8)
    warehouse.run("INSERT INTO events VALUES ('2024-01-01 13:00:00', 2)")
    query = f"SELECT ts, CASE WHEN amount = 2 THEN {breaks} ELSE amount END AS amount FROM events"
    with pytest.raises(SettingsError, match=r"oops|out of range|Overflow"):
        read(warehouse, query=query)


def test_sql_server_is_refused_by_name_before_its_driver_is_needed():
    source = {"url": "mssql+pyodbc://127.0.0.1/sales", "table": "events", "time": "ts"}
    with pytest.raises(SettingsError, match="SQL Server is not supported"):
        open_source(fsops.Monitor(name="test", source=source, windows={"every": "1d"}))


@only("postgres")
def test_redshift_is_refused_by_name_before_any_statement(warehouse):
    version = b"server_version\x008.0.2\x00"
    welcome = b"R\0\0\0\x08\0\0\0\0" + b"S" + (len(version) + 4).to_bytes(4) + version + b"Z\0\0\0\x05I"

    def greet(listener):
        with listener.accept()[0] as client:
            client.recv(1000)
            client.sendall(welcome)
            client.recv(1000)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet, args=[listener], daemon=True).start()
        url = f"postgresql://ada@127.0.0.1:{listener.getsockname()[1]}/dev?sslmode=disable&gssencmode=disable"
        with pytest.raises(SettingsError, match="Amazon Redshift is not supported"):
            read(warehouse, url=url)


@only("duckdb")
def test_a_duckdb_file_locked_by_a_writer_is_a_retryable_error(warehouse):
    hold = f"import duckdb; c = duckdb.connect({str(warehouse.path)!r}); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(UnavailableError, match="lock"):
            read(warehouse)
        writer.communicate(b"\n")
