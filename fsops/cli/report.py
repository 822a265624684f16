"""`fsops report`."""

from pathlib import Path

import click

from fsops.files import write_atomically


@click.command()
@click.argument("monitor_file", metavar="MONITOR")
@click.option("--as-of", metavar="TIME", help="Report the newest scored window complete at this time.  [default: now]")
@click.option(
    "-o", "--output", "--out", metavar="FILE", default="report.html", show_default=True, help="Or - to print."
)
def report(monitor_file: str, as_of: str | None, output: str) -> None:
    """Write the HTML report from history."""
    from fsops.monitor import Monitor
    from fsops.pipeline.job import Job
    from fsops.pipeline.review import report as make_page

    with Job(Monitor.from_yaml(monitor_file, history_only=True)) as job:
        page = make_page(job, job.instant(as_of)).encode()
    if output == "-":
        click.echo(page, nl=False)
        return
    write_atomically(output, page)
    click.echo(f"Wrote {Path(output).resolve()}")
