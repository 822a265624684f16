import json
import subprocess
import sys

from tests.airflow.support import airflow_environment
from tests.support.programs import ROOT, need_module

PARSE = """
import json, runpy, sys
import airflow.sdk
before, connections = set(sys.modules), []
sys.addaudithook(lambda event, _: connections.append(event) if event in ("socket.connect", "sqlite3.connect") else None)
from fsops.airflow import *
runpy.run_path(sys.argv[1])
loaded = sorted({name.partition(".")[0] for name in set(sys.modules) - before})
from airflow.providers_manager import ProvidersManager
manager = ProvidersManager()
print(json.dumps([loaded, connections, list(manager.providers), manager.extra_links_class_names]))
"""


def test_parsing_a_dag_loads_nothing_heavy_and_opens_no_connection_and_airflow_lists_the_provider(tmp_path):
    need_module("airflow")
    command = [sys.executable, "-c", PARSE, ROOT / "dags/flights.py"]

    output = subprocess.run(command, env=airflow_environment(tmp_path), capture_output=True, text=True, check=True)

    loaded, connections, providers, links = json.loads(output.stdout.splitlines()[-1])
    assert not {"numpy", "pandas", "pyarrow", "scipy", "sklearn", "mlflow", "duckdb", "psycopg"} & set(loaded)
    assert connections == []
    assert "fsops" in providers
    assert "fsops.airflow.links.MLflowRunLink" in links
