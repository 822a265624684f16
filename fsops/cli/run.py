"""`fsops run`."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from fsops.pipeline.result import Result

DRIFT_EXIT_CODE = 3


@click.command()
@click.argument("monitor_file", metavar="MONITOR")
@click.option("--as-of", metavar="TIME", help="Score the last window complete at this time.  [default: now]")
@click.option("--since", metavar="TIME", help="Backfill: run every window from this time on, and send no alerts.")
@click.option("--no-select", is_flag=True, help="Skip the search for a subset.")
@click.option("--fail-on-drift", is_flag=True, help="Exit with 3 while an incident is open.")
@click.option("--replace", is_flag=True, help="Replace stored scores even if the source has lost rows or changed.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON: an object, or with --since a list of them.")
def run(
    monitor_file: str,
    as_of: str | None,
    since: str | None,
    no_select: bool,
    replace: bool,
    fail_on_drift: bool,
    as_json: bool,
) -> None:
    """Score a window, alert, select features and publish."""
    from fsops.cli import terminal
    from fsops.monitor import Monitor
    from fsops.pipeline.job import Job
    from fsops.pipeline.runner import backfill_windows, run_window, run_windows

    monitor = Monitor.from_yaml(monitor_file)
    with terminal.progress_bar() as bar:
        task = bar.add_task("Opening the source", total=1)
        with Job(monitor, progress=lambda step: bar.update(task, description=step)) as job:
            if since is None:
                results = [run_window(job, job.instant(as_of), select=not no_select, replace=replace)]
            else:
                windows = backfill_windows(job, job.instant(since), job.instant(as_of))
                outcomes = list(
                    bar.track(
                        run_windows(job, windows, select=not no_select, replace=replace), len(windows), task_id=task
                    )
                )
                results = [result for result in outcomes if result]

    if as_json:
        terminal.print_json(results[0].to_dict() if since is None else [result.to_dict() for result in results])
    else:
        if since is not None:
            rows = (_summary(job.describe(window), result) for window, result in zip(windows, outcomes, strict=True))
            terminal.print_table(["window", "rows", "alerts", "selected"], rows)
            terminal.say()
        terminal.print_result(results[-1])
    if fail_on_drift and results[-1].incidents:
        raise SystemExit(DRIFT_EXIT_CODE)


def _summary(window: str, result: "Result | None") -> list[object]:
    if not result:
        return [window, 0, None, None]
    return [window, result.scored.rows, len(result.alerts), len(result.selected) if result.selection else None]
