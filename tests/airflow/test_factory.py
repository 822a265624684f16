import yaml


def test_each_file_becomes_a_dag_and_a_broken_one_fails_alone(airflow, monitor):
    folder = airflow.dags / "monitors"
    folder.mkdir()
    files = {
        "orders.yaml": yaml.safe_dump(monitor),
        "orders.yml": yaml.safe_dump(monitor),
        "by week.yml": yaml.safe_dump(monitor | {"name": "weekly", "windows": {"every": "7d", "data_delay": "6h"}}),
        "half_written.yaml": "name: [",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    airflow.write("pass").file.write_text(
        "from fsops.airflow import monitor_dags\nmonitor_dags('monitors', select=False)"
    )

    parsed = airflow.parse()

    assert not parsed.errors
    assert {dag_id: dag["tags"] for dag_id, dag in parsed.dags.items()} == {
        "orders": ["fsops"],
        "by_week": ["fsops"],
        "orders_": ["broken", "fsops"],
        "half_written": ["broken", "fsops"],
    }
    assert parsed.dags["by_week"]["cron"] == "0 6 * * 1"
    assert airflow.run(dag_id="orders").states == {"orders.score": "success", "orders.alert": "success"}
    broken = airflow.run(dag_id="half_written")
    assert (broken.states, broken.tries) == ({"read_monitor": "failed"}, {"read_monitor": 1})
    assert "is not valid YAML" in broken.log
