"""`fsops backtest`."""

from pathlib import Path

import click

from fsops.files import write_atomically


@click.command()
@click.argument("monitor_file", metavar="MONITOR")
@click.option("--since", metavar="TIME", required=True, help="Score every window from the one that holds this time.")
@click.option("--as-of", metavar="TIME", help="End with the last window whose labels are due then.  [default: now]")
@click.option("-o", "--output", metavar="FILE", default="backtest.html", show_default=True, help="For the chart.")
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects, one for each window and method.")
def backtest(monitor_file: str, since: str, as_of: str | None, output: str, as_json: bool) -> None:
    """Show what the selection would have earned on this table."""
    from fsops.cli import terminal
    from fsops.monitor import Monitor
    from fsops.outputs.report.backtest import by_window, render, summary
    from fsops.pipeline.backtest import backtest_windows, windows_to_score
    from fsops.pipeline.job import Job

    monitor = Monitor.from_yaml(monitor_file)
    with terminal.progress_bar() as bar:
        task = bar.add_task("Opening the source", total=1)
        with Job(monitor, progress=lambda step: bar.update(task, description=step)) as job:
            windows = windows_to_score(job, job.instant(since), job.instant(as_of))
            table = backtest_windows(job, bar.track(windows, task_id=task))

    if as_json:
        terminal.print_json(terminal.records(table))
    else:
        terminal.say(f"{table.attrs['metric']} of models that were chosen and trained before each window", "bold")
        for first, part in (("window", by_window(table, monitor.windows.calendar)), ("method", summary(table))):
            terminal.say()
            terminal.print_table([first, *part.columns], part.itertuples())
    write_atomically(output, render(monitor.name, table, monitor.windows.calendar))
    click.echo(f"\nWrote the chart to {Path(output).resolve()}", err=as_json)
