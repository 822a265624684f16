import pytest

from tests.airflow.support import DRIFT_DAY
from tests.support.programs import free_port


@pytest.mark.parametrize("deferrable", [False, True])
def test_the_sensor_passes_only_once_the_rows_are_there(airflow, monitor, deferrable):
    source = {"url": f"postgresql://fsops@127.0.0.1:{free_port()}/db", "table": "orders", "time": "ts"}
    airflow.write(f"""
        def sensor(name, monitor={monitor}, **options):
            options |= dict(deferrable={deferrable}, poke_interval=0.3, timeout=0.5)
            WindowReadySensor(task_id=name, monitor=monitor, **options)
        sensor("there", min_rows="{{{{ 600 }}}}")
        sensor("followed", until_later_row=True, as_of="2024-01-08")
        sensor("not_followed", until_later_row=True)
        sensor("too_few", min_rows=601, soft_fail=True)
        sensor("warehouse_down", {monitor | {"source": source}})
    """)

    run = airflow.run(DRIFT_DAY)

    assert run.states == {
        "there": "success",
        "followed": "success",
        "not_followed": "failed",
        "too_few": "skipped",
        "warehouse_down": "failed",
    }
    assert set(run.tries.values()) == {1}
    assert ("running trigger in line" in run.log) == deferrable
