import math
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
import sqlalchemy as sa

from fsops.data.columns import kind_of
from fsops.errors import SettingsError
from fsops.sources import open_source
from fsops.windows import Window
from tests.support.files import ALL_TIME
from tests.support.warehouses import KINDS, Warehouse

DAY = Window(datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 2, tzinfo=UTC))
NOON = "2024-01-01 12:00:00"
ODD_NAMES = [
    "order",
    "a b",
    "pct%",
    "a:b",
    ":a",
    "%(a)s",
    "a/b",
    "a.b",
    "it's",
    'say "x"',
    "größe",
    "价格",
    "1st",
    "f[0]",
]
ODD_NAMES += ["{{ x }}", "a?", "back`tick", "c0", "Upper"]


@pytest.fixture(params=KINDS)
def warehouse(request):
    return Warehouse(request.param, request)


def only(*kinds):
    return pytest.mark.parametrize("warehouse", kinds, indirect=True)


def read(monitor, columns, engine=None):
    source = open_source(monitor, engine)
    try:
        return pa.Table.from_batches(source.read(DAY, columns)).to_pydict()
    finally:
        source.close()


def test_a_table_gives_its_schema_key_counts_and_time_range(warehouse):
    columns = {"id": "INTEGER PRIMARY KEY", "ts": "TIMESTAMP NULL", "y": "INTEGER", "x": "FLOAT8", "c": "VARCHAR(9)"}
    rows = [
        (1, NOON, 1, 0.1, "a"),
        (2, NOON, None, None, None),
        (3, "2024-01-05 00:00:00", 0, 2, ""),
        (4, None, 0, 3, ""),
    ]
    warehouse.create(columns, rows)
    source = open_source(warehouse.monitor({"label": "y"}))
    assert [kind_of(dtype) for dtype in source.schema.types] == ["number", None, "number", "number", "category"]
    assert source.primary_key == ["id"]
    assert source.count(DAY) == (2, 1)
    assert source.time_range() == (DAY.start + timedelta(hours=12), datetime(2024, 1, 5, tzinfo=UTC))
    (batch,) = source.read(DAY, ["x", "ts", "c"])
    assert batch.schema == pa.schema({"x": pa.float64(), "ts": pa.timestamp("us", "UTC"), "c": pa.string()})
    assert batch["x"].is_null(nan_is_null=True).to_pylist() == [False, True]
    assert (batch["x"][0].as_py(), batch["c"].to_pylist()) == (0.1, ["a", None])


def test_many_windows_are_counted_in_one_statement(warehouse):
    days = [Window(DAY.start + timedelta(days=day), DAY.end + timedelta(days=day)) for day in range(6)]
    rows = [(f"2024-01-0{day + 1} 00:00:00", label) for day in (0, 1, 1, 2, 4, 5) for label in ("a", " ", None)]
    warehouse.create({"ts": "TIMESTAMP", "y": "TEXT"}, rows)
    source, statements = open_source(warehouse.monitor({"label": "y"})), []
    assert (source.has_rows(days[2]), source.has_rows(days[3]), source.counts([])) == (True, False, [])
    sa.event.listen(source.warehouse.engine, "before_cursor_execute", lambda *given: statements.append(given[2]))
    assert source.counts([days[4], days[0], days[3], days[1]]) == [(3, 1), (3, 1), (0, 0), (6, 2)]
    assert sum("events" in statement for statement in statements) == 1


def test_an_empty_table_has_types_but_no_rows(warehouse):
    warehouse.create({"ts": "TIMESTAMP", "x": "FLOAT8", "c": "TEXT"}, [])
    source = open_source(warehouse.monitor())
    assert source.schema.types[1:] == [pa.float64(), pa.string()]
    assert (source.time_range(), source.count(DAY), list(source.read(DAY, ["x"]))) == (None, (0, 0), [])


def test_odd_names_come_back_exactly(warehouse):
    warehouse.create({"ts": "TIMESTAMP", **dict.fromkeys(ODD_NAMES, "INTEGER")}, [(NOON, *range(len(ODD_NAMES)))])
    assert read(warehouse.monitor(), ODD_NAMES) == {name: [index] for index, name in enumerate(ODD_NAMES)}


def test_colons_and_percent_signs_in_a_query_and_a_filter_stay_text(warehouse):
    warehouse.create(
        {"ts": "TIMESTAMP", "c": "TEXT"}, [(NOON, ":a 5%"), (NOON, "%s ?"), (NOON, "b"), ("2020-01-01", "b")]
    )
    query = "SELECT ts, c, ':x %(y)s %% ?' AS note FROM events -- all of it\n; -- done"
    monitor = warehouse.monitor({"query": query, "where": "c LIKE ':a%' OR c = '%s ?' -- not b"})
    assert read(monitor, ["c", "note"]) == {"c": [":a 5%", "%s ?"], "note": [":x %(y)s %% ?"] * 2}


def test_an_or_in_the_filter_does_not_escape_the_window(warehouse):
    warehouse.create({"ts": "TIMESTAMP", "x": "INTEGER"}, [(NOON, 1), ("2020-01-01 00:00:00", 2)])
    assert read(warehouse.monitor({"where": "x = 1 OR x = 2"}), ["x"]) == {"x": [1]}


def test_a_view_in_a_named_schema_is_read(warehouse):
    warehouse.create({"ts": "TIMESTAMP", "x": "INTEGER"}, [(NOON, 1)])
    warehouse.run('CREATE VIEW "Last.Week" AS SELECT * FROM events')
    monitor = warehouse.monitor({"table": f'{warehouse.schema}."Last.Week"', "time": "TS"})
    assert read(monitor, ["x"]) == {"x": [1]}
    assert open_source(monitor).primary_key == []


def test_big_integers_and_categorical_decimals_keep_every_digit(warehouse):
    big = [2**53, 2**53 + 1, None]
    columns = {"ts": "TIMESTAMP", "id": "BIGINT", "code": "DECIMAL(20, 0)", "price": "DECIMAL(9, 2)"}
    warehouse.create(columns, [(NOON, value, value, "1.10") for value in big])
    found = read(warehouse.monitor(features={"categorical": ["id", "code"]}), ["id", "code", "price"])
    assert (found["id"], found["price"]) == (big, [1.1] * 3)
    assert [value and int(value) for value in found["code"]] == big


def test_a_column_that_starts_with_nulls_is_typed_in_a_query(warehouse):
    warehouse.create({"ts": "TIMESTAMP", "c": "TEXT"}, [(NOON, None)] * 1500 + [(NOON, "a")])
    source = open_source(warehouse.monitor({"query": "SELECT ts, upper(c) AS c, length(c) AS n FROM events"}))
    assert [kind_of(dtype) for dtype in source.schema.types] == [None, "category", "number"]


@only("postgres", "duckdb")
def test_rich_types_are_read_or_marked_as_unscorable(warehouse):
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    warehouse.run("CREATE TYPE mood AS ENUM ('sad', 'fine')")
    scorable = {"u": "UUID", "e": "mood", "wait": "INTERVAL", "flag": "BOOLEAN", "f": "REAL", "s": "SMALLINT"}
    others = {"j": "JSON", "a": "INTEGER[]", "b": "BYTEA", "d": "DATE", "t": "TIME"}
    row = (NOON, uuid, "fine", "1 day 1.5 seconds", True, 0.1, 3, *[None] * 5)
    warehouse.create({"ts": "TIMESTAMP", **scorable, **others}, [row])
    schema = open_source(warehouse.monitor()).schema
    assert [field.name for field in schema if kind_of(field.type)] == list(scorable)
    expected = [uuid, "fine", timedelta(days=1, seconds=1.5), True, 0.10000000149011612, 3]
    assert read(warehouse.monitor(), list(scorable)) == {name: [v] for name, v in zip(scorable, expected, strict=True)}


@only("postgres")
@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
@pytest.mark.parametrize("width", [1, 4, 7])
def test_postgres_floats_arrive_bit_for_bit(warehouse, driver, width):
    values = [0.1, -0.0, 5e-324, 1.7976931348623157e308, math.inf, -math.inf, math.nan, None]
    names = [f"x{index}" for index in range(width)]
    rows = [(NOON, *(values[(row + shift) % 8] for shift in range(width))) for row in range(8)]
    warehouse.create({"ts": "TIMESTAMP", **dict.fromkeys(names, "FLOAT8")}, rows)
    found = read(warehouse.monitor({"url": warehouse.url.replace("psycopg", driver)}), names)
    for at, name in enumerate(names, 1):
        assert list(map(repr, found[name])) == [repr(math.nan if row[at] is None else row[at]) for row in rows]


@only("postgres")
def test_the_arrow_reader_keeps_options_from_the_url_and_from_a_ready_engine(warehouse):
    import psycopg

    query = f"SELECT TIMESTAMP '{NOON}' AS ts, current_setting('application_name') AS app"
    server = warehouse.url.partition("?")[0]
    from_url = warehouse.monitor({"url": f"{server}?sslmode=disable&application_name=it%27s", "query": query})
    assert read(from_url, ["app"]) == {"app": ["it's"]}
    address = server.replace("+psycopg", "")
    engine = sa.create_engine(
        "postgresql+psycopg://", creator=lambda: psycopg.connect(address, application_name="hook")
    )
    assert read(warehouse.monitor({"url": None, "conn_id": "dwh", "query": query}), ["app"], engine) == {
        "app": ["hook"]
    }


@only("postgres")
def test_the_arrow_reader_follows_the_search_path_that_an_engine_sets(warehouse):
    warehouse.run("CREATE SCHEMA mart")
    warehouse.create({"ts": "TIMESTAMP", "x": "INTEGER"}, [(NOON, 1)])
    warehouse.create({"ts": "TIMESTAMP", "x": "INTEGER"}, [(NOON, 2)], table="mart.events")
    engine = sa.create_engine(warehouse.url, poolclass=sa.NullPool)
    sa.event.listen(engine, "connect", lambda driver, _: driver.execute("SET search_path = mart; COMMIT"))
    assert read(warehouse.monitor(), ["x"], engine) == {"x": [2]}


def test_the_head_of_a_table_needs_no_time_column(warehouse):
    warehouse.create({"day": "TEXT", "x": "DECIMAL(5, 1)", "j": "JSON"}, [("1/2/2024", "1.5", "[1]")] * 3)
    head = open_source(warehouse.monitor({"time": ""})).head(2)
    assert (head["day"].to_pylist(), head["x"].to_pylist(), head.num_columns) == (["1/2/2024"] * 2, [1.5] * 2, 3)


@only("postgres", "duckdb")
def test_a_nan_label_is_no_label(warehouse):
    warehouse.create({"ts": "TIMESTAMP", "y": "FLOAT8"}, [(NOON, 1.5), (NOON, math.nan), (NOON, None)])
    assert open_source(warehouse.monitor({"label": "y"})).count(DAY) == (3, 1)


@only("sqlite")
def test_stray_values_in_a_sqlite_column_are_kept_for_scoring_to_count(warehouse):
    warehouse.create(
        {"ts": "TEXT", "x": "REAL", "n": "INTEGER"}, [(NOON, 1.5, 1), (NOON, "oops", 2.5), (NOON, None, 3)]
    )
    assert read(warehouse.monitor(), ["x", "n"]) == {"x": ["1.5", "oops", None], "n": [1, 2.5, 3]}


@only("duckdb")
def test_a_duckdb_file_that_this_process_has_open_is_read(warehouse):
    import duckdb

    warehouse.create({"ts": "TIMESTAMP", "x": "INTEGER"}, [(NOON, 1)])
    with duckdb.connect(warehouse.path):
        assert read(warehouse.monitor(), ["x"]) == {"x": [1]}
    with sa.create_engine(warehouse.url, poolclass=sa.NullPool).connect():
        assert read(warehouse.monitor(), ["x"]) == {"x": [1]}


@only("postgres", "mariadb")
def test_a_query_cannot_write(warehouse):
    warehouse.create({"ts": "TIMESTAMP"}, [(NOON,)])
    if warehouse.kind == "postgres":
        warehouse.run("CREATE SEQUENCE tickets")
    else:
        writes = "BEGIN INSERT INTO tickets VALUES (1); RETURN 1; END"
        warehouse.run("CREATE TABLE tickets (n INT)", f"CREATE FUNCTION ticket() RETURNS INT {writes}")
    ticket = "nextval('tickets')" if warehouse.kind == "postgres" else "ticket()"
    with pytest.raises(SettingsError, match=r"(?i)read.only"):
        read(warehouse.monitor({"query": f"SELECT ts, {ticket} AS n FROM events"}), ["n"])


@only("postgres", "duckdb", "sqlite")
def test_a_large_window_comes_in_batches(warehouse):
    wide = ", ".join(f"n + 0.5 AS x{index}" for index in range(100))
    numbers = "WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 209)"
    warehouse.create({"ts": "TIMESTAMP"}, [(NOON,)] * 210)
    source = open_source(warehouse.monitor({"query": f"{numbers} SELECT ts, {wide} FROM events, s"}))
    sizes = [batch.num_rows for batch in source.read(DAY, source.schema.names)]
    assert sum(sizes) == 210 * 210 > max(sizes)


@pytest.mark.parametrize("warehouse", ["postgres"], indirect=True)
def test_decimals_beyond_a_float_are_infinite_or_zero(warehouse):
    values = ["1e400", "-1e400", "1e-400", "1.5", "0", None, "NaN"]
    warehouse.create({"ts": "TIMESTAMP", "x": "NUMERIC"}, [("2024-01-01", value) for value in values])
    source = open_source(warehouse.monitor())
    read = [value for batch in source.read(ALL_TIME, ["x"]) for value in batch["x"].to_pylist()]
    assert list(map(str, read)) == ["inf", "-inf", "0.0", "1.5", "0.0", "nan", "nan"]
