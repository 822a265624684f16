import pytest

from tests.airflow.support import PASSWORD, leaks
from tests.support.programs import free_port


def test_wrong_settings_fail_at_once_and_what_may_pass_is_retried(airflow, monitor):
    misspelt = monitor | {"source": monitor["source"] | {"label": "yy"}}
    down = monitor | {"history": {"url": f"postgresql://fsops@127.0.0.1:{free_port()}/history"}}
    airflow.write(f"""
        ScoreFeaturesOperator(task_id="misspelt_column", monitor={misspelt})
        ScoreFeaturesOperator(task_id="no_date", monitor={monitor}, as_of="yesterday")
        ScoreFeaturesOperator(task_id="no_connection", monitor={monitor}, history_conn_id="nowhere")
        ScoreFeaturesOperator(task_id="files_and_connection", monitor={monitor}, conn_id="nowhere")
        LogToMLflowOperator(task_id="no_mlflow", monitor={monitor})
        ScoreFeaturesOperator(task_id="retry_empty_window", monitor={monitor}, as_of="2024-03-01")
        ScoreFeaturesOperator(task_id="retry_unfinished_window", monitor={monitor}, as_of="2999-01-01")
        ScoreFeaturesOperator(task_id="retry_server_down", monitor={down})
    """)

    run = airflow.run()

    assert list(run.states.values()) == ["failed"] * 8
    assert run.tries == {task: 2 if task.startswith("retry") else 1 for task in run.tries}
    for words in ("Did you mean 'y'?", "no Airflow connection 'nowhere'", "nowhere to log to", "not complete yet"):
        assert words in run.log


@pytest.mark.parametrize(
    ("monitor_text", "words"), [("'absent.yaml'", "Cannot read it"), ("{'nmae': 'x'}", "Did you mean 'name'?")]
)
def test_a_wrong_monitor_is_an_import_error(airflow, monitor_text, words):
    (error,) = airflow.write(f"FeatureMonitorTaskGroup(monitor={monitor_text})").parse().errors

    assert words in error


def test_an_unforeseen_error_that_quotes_the_password_is_logged_without_it(airflow, monitor):
    airflow.connections["history"] = {
        "conn_type": "generic",
        "host": "postgresql://me@127.0.0.1/db",
        "password": PASSWORD,
    }
    imports = """
from urllib.parse import quote
from fsops.airflow import ScoreFeaturesOperator
class Careless(ScoreFeaturesOperator):
    def execute(self, context):
        self.with_job(context, self.log_in)
    def log_in(self, job, as_of):
        raise RuntimeError("Cannot log in with " + quote(job.history.url.password, safe=""))
"""

    run = airflow.write(f"Careless(task_id='t', monitor={monitor}, history_conn_id='history')", imports=imports).run()

    assert "RuntimeError: Cannot log in with ***" in run.log
    assert not leaks(run.log)
