"""`fsops demo`."""

import shlex
import sys
from pathlib import Path

import click


@click.command()
@click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default="fsops-demo",
    show_default=True,
    help="Where to keep the warehouse, history, MLflow and the report.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the last window's result, and the files, as JSON.")
def demo(directory: Path, as_json: bool) -> None:
    """Monitor real flights, with nothing to set up."""
    from fsops.cli import terminal
    from fsops.demo import runs
    from fsops.demo.folder import DemoFolder
    from fsops.monitor import Monitor
    from fsops.pipeline.job import Job

    folder, report = DemoFolder(directory), directory / "report.html"
    with_airflow = runs.has_airflow()
    how = "through Airflow" if with_airflow else "directly, as Airflow is not installed"
    with terminal.progress_bar() as bar:
        task = bar.add_task("Building the flights table", total=len(runs.RUN_DATES))
        folder.add_dags()
        folder.add_warehouse()
        bar.update(task, description="Deploying a model of the first quarter")
        folder.add_model()
        bar.update(task, description=f"Running each month {how}")
        with Job(Monitor.from_yaml(folder.monitor_file)) as job:
            runs.score_first_months(job)
            for _ in runs.run_through_airflow(folder) if with_airflow else runs.run_directly(job):
                bar.advance(task)
            result = runs.last_result(job)
        result.to_html(report)

    store = f"sqlite:///{directory / 'mlflow.db'}"
    ui = shlex.join([_program("mlflow"), "ui", "--backend-store-uri", store, "--workers", "1"])
    ui = f"MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false {ui}"  # or it starts a dozen processes that nothing here needs
    if as_json:
        files = {"monitor_file": folder.monitor_file, "history": directory / "history.db", "report": report}
        about = {"airflow": with_airflow, "runs": runs.RUN_DATES, "mlflow_store": store, "mlflow_ui_command": ui}
        terminal.print_json(result.to_dict() | about | {name: str(path) for name, path in files.items()})
        return
    terminal.say(f"Ran {len(runs.RUN_DATES)} consecutive months of New York's flights {how}. The last:")
    terminal.say()
    terminal.print_result(result)
    terminal.say()
    terminal.say(f"Report:     {report}")
    terminal.say(f"History:    {shlex.join([_program('fsops'), 'history', str(folder.monitor_file)])}")
    terminal.say(f"MLflow UI:  {ui}")
    terminal.say("            then open http://127.0.0.1:5000/#/experiments?workflowType=machine_learning")


def _program(name: str) -> str:
    """By its full path, since `make demo` runs in an environment that is not activated."""
    beside_python = Path(sys.executable).with_name(name)
    return str(beside_python) if beside_python.exists() else name
