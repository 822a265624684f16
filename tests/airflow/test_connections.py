import base64
import json
import uuid

import duckdb
import pytest
import sqlalchemy as sa

import fsops
from tests.airflow.support import PASSWORD, add_role, daily_rows, http_server, leaks


@pytest.fixture
def on_table(monitor):
    return monitor | {"source": {"table": "orders", "time": "ts", "label": "y"}, "history": {}}


@pytest.fixture
def postgres(postgres_url):
    daily_rows().to_sql("orders", sa.create_engine(postgres_url, poolclass=sa.NullPool), index=False)
    return add_role(postgres_url, f"role_{uuid.uuid4().hex[:8]}")


def test_postgres_connections_keep_their_extras_and_their_password(airflow, on_table, postgres, postgres_url):
    airflow.connections = {
        "named": postgres | {"extra": {"application_name": "from-extras", "cursor": "dictcursor"}},
        "strict": postgres | {"extra": {"sslmode": "require"}},
        "wrong": postgres | {"password": f"{PASSWORD}!"},
    }
    on_table["source"]["where"] = "current_setting('application_name') = 'from-extras'"
    airflow.write(f"""
        for name in ("named", "strict", "wrong"):
            ScoreFeaturesOperator(task_id=name, monitor={on_table}, conn_id=name, history_conn_id="{{{{ 'named' }}}}")
    """)

    run = airflow.run()

    assert run.states == {"named": "success", "strict": "failed", "wrong": "failed"}
    assert run.returned["named"]["rows"] == 600
    assert "SSL was required" in run.log
    assert run.tries["wrong"] == 1
    assert not fsops.History(postgres_url).scores("orders").empty
    assert not leaks(run.log + json.dumps(run.xcoms))


def test_sqlite_duckdb_and_generic_connections_need_no_provider(airflow, on_table, tmp_path):
    file = tmp_path / "ware house.db"
    daily_rows().to_sql("orders", sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool), index=False)
    with duckdb.connect(tmp_path / "lake.duckdb") as lake:
        lake.from_df(daily_rows()).create("orders")
    airflow.connections = {
        "lake": {"conn_type": "duckdb", "host": str(tmp_path / "lake.duckdb")},
        "warehouse": {"conn_type": "sqlite", "host": str(file)},
        "history": {"conn_type": "generic", "host": f"sqlite:///{tmp_path / 'kept.db'}"},
        "mail": {"conn_type": "smtp", "host": "127.0.0.1"},
    }
    on_table["source"]["conn_id"], on_table["history"] = "warehouse", {"conn_id": "history"}
    airflow.write(f"""
        ScoreFeaturesOperator(task_id="score", monitor={on_table})
        ScoreFeaturesOperator(task_id="lake", monitor={on_table}, conn_id="lake")
        ScoreFeaturesOperator(task_id="no_database", monitor={on_table}, conn_id="mail")
    """)

    run = airflow.run()

    assert run.states == {"score": "success", "lake": "success", "no_database": "failed"}
    assert fsops.History(f"sqlite:///{tmp_path / 'kept.db'}").monitors() == ["orders"]
    assert "has no SQL hook here" in run.log


@pytest.mark.parametrize(
    ("credentials", "header"),
    [
        ({"login": "ada", "password": PASSWORD}, f"Basic {base64.b64encode(f'ada:{PASSWORD}'.encode()).decode()}"),
        ({"extra": {"token": "Kx7qZ-token"}}, "Bearer Kx7qZ-token"),
    ],
    ids=["password", "token"],
)
def test_mlflows_address_and_credentials_come_from_a_connection(airflow, monitor, credentials, header):
    with http_server(status=401) as (url, requests):
        host, _, port = url.rpartition(":")
        airflow.connections["mlflow"] = {"conn_type": "http", "host": f"{host}/base", "port": int(port), **credentials}
        run = airflow.write(f"LogToMLflowOperator(task_id='log', monitor={monitor}, mlflow_conn_id='mlflow')").run()

    assert requests[0].path.startswith("/base/")
    assert requests[0].headers["Authorization"] == header
    assert (run.states, run.tries) == ({"log": "failed"}, {"log": 1})
    assert not leaks(run.log)


def test_openlineage_gets_the_tables_that_a_query_reads_and_those_of_history(airflow, on_table, postgres):
    airflow.connections["db"] = postgres
    on_table["source"] = {"query": "WITH o AS (SELECT * FROM orders) SELECT * FROM o;", "time": "ts", "label": "y"}
    imports = """
from airflow.providers.openlineage.extractors.base import DefaultExtractor
from fsops.airflow import ScoreFeaturesOperator
class Traced(ScoreFeaturesOperator):
    def execute(self, context):
        super().execute(context)
        lineage = DefaultExtractor(self).extract_on_complete(context["ti"])
        return [[f"{each.namespace} {each.name}" for each in side] for side in (lineage.inputs, lineage.outputs)]
"""

    run = airflow.write(
        f"Traced(task_id='t', monitor={on_table}, conn_id='db', history_conn_id='db')", imports=imports
    ).run()

    schema = f"postgres://127.0.0.1:{postgres['port']} {postgres['schema']}.public"
    written = [f"{schema}.fsops_{name}" for name in ("windows", "scores", "performance")]
    assert run.returned["t"] == [[f"{schema}.orders"], written]
