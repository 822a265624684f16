"""A process that holds Airflow, which would take over the logging and the signals of the one that runs the tests.

It reads one JSON request a line, and answers each on the pipe that its argument names.
"""

import json
import os
import sys
import traceback
from datetime import datetime
from unittest.mock import patch

import sqlalchemy as sa
from airflow.models.asset import AssetEvent
from airflow.models.xcom import XComModel
from airflow.utils.db import upgradedb
from airflow.utils.session import create_session

from fsops.airflow.replay import read_dag_file


def parse(file):
    bag = read_dag_file(file)
    dags = {
        dag.dag_id: {
            "upstream": {task.task_id: sorted(task.upstream_task_ids) for task in dag.tasks},
            "tags": sorted(dag.tags),
            "cron": getattr(dag.timetable, "expression", None) or getattr(dag.timetable, "_expression", None),
        }
        for dag in bag.dags.values()
    }
    return {"dags": dags, "errors": list(bag.import_errors.values())}


def run(file, dag_id, logical_date, run_after, conf):
    bag = read_dag_file(file)
    assert not bag.import_errors, bag.import_errors
    dates = {"logical_date": logical_date, "run_after": run_after}
    with create_session() as session:
        last_event = session.scalar(sa.select(sa.func.max(AssetEvent.id))) or 0
    dag_run = bag.dags[dag_id].test(run_conf=conf, **{k: v and datetime.fromisoformat(v) for k, v in dates.items()})
    with create_session() as session:
        instances = dag_run.get_task_instances(session=session)
        xcoms = {instance.task_id: {} for instance in instances}
        for task_id, values in xcoms.items():
            query = XComModel.get_many(run_id=dag_run.run_id, dag_ids=dag_id, task_ids=task_id)
            values.update({xcom.key: xcom.value for xcom in session.scalars(query)})
        events = session.scalars(sa.select(AssetEvent).where(AssetEvent.id > last_event))
        return {
            "state": dag_run.state,
            "states": {instance.task_id: instance.state for instance in instances},
            "tries": {instance.task_id: instance.try_number for instance in instances},
            "xcoms": xcoms,
            "events": [{"uri": event.asset.uri, **event.extra} for event in events],
        }


def main():
    upgradedb()
    with os.fdopen(int(sys.argv[1]), "w", buffering=1) as answers:
        for line in sys.stdin:
            request = json.loads(line)
            try:
                with patch.dict(os.environ, request.pop("env")):
                    answer = {"parse": parse, "run": run}[request.pop("do")](**request)
            except Exception:
                answer = {"crash": traceback.format_exc()}
            sys.stdout.flush()
            print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main()
