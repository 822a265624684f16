"""Runs a DAG for each of some dates, without a scheduler: `python -m fsops.airflow.replay FILE DAG_ID DATE...`.

The demo starts this with an AIRFLOW_HOME of its own. Standard output gets a JSON line a run, with each task's state.
"""

import json
import os
import sys
from datetime import datetime
from typing import Any


def read_dag_file(file: str) -> Any:
    """Airflow's `DagBag` of one file in the DAGs folder, ready for `dag.test()`."""
    try:
        from airflow.dag_processing.dagbag import DagBag
    except ImportError:  # Airflow 3.1, which runs only DAGs that its database has been told of
        from airflow.dag_processing.bundles.manager import DagBundlesManager
        from airflow.models import dagbag

        DagBundlesManager().sync_bundles_to_db()
        bag = dagbag.DagBag(file)
        dagbag.sync_bag_to_db(bag, "dags-folder", None)
        return bag
    return DagBag(file)


def replay(file: str, dag_id: str, *dates: str) -> None:
    outcomes = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Airflow logs to standard output, from the moment that it is imported

    from airflow.utils.db import upgradedb

    upgradedb()
    dag = read_dag_file(file).dags[dag_id]
    for date in dates:
        run = dag.test(logical_date=datetime.fromisoformat(date))
        print(json.dumps({task.task_id: task.state for task in run.get_task_instances()}), file=outcomes)


if __name__ == "__main__":
    replay(*sys.argv[1:])
