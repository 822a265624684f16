"""Runs a DAG for each of some dates, without a scheduler: `python -m fsops.airflow.replay FILE DAG_ID DATE...`.

The demo starts this with an AIRFLOW_HOME of its own. Standard output gets a JSON line a run, with each task's state.
"""

import json
import os
import sys
from datetime import datetime


def replay(file: str, dag_id: str, *dates: str) -> None:
    outcomes = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Airflow logs to standard output, from the moment that it is imported

    from airflow.utils.db import upgradedb

    try:
        from airflow.dag_processing.dagbag import DagBag
    except ImportError:  # Airflow 3.1
        from airflow.models.dagbag import DagBag  # type: ignore[no-redef]

    upgradedb()
    dag = DagBag(file).dags[dag_id]
    for date in dates:
        run = dag.test(logical_date=datetime.fromisoformat(date))
        print(json.dumps({task.task_id: task.state for task in run.get_task_instances()}), file=outcomes)


if __name__ == "__main__":
    replay(*sys.argv[1:])
