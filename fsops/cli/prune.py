"""`fsops prune`."""

import click


@click.command()
@click.argument("monitor_file", metavar="MONITOR")
@click.option("--before", metavar="TIME", required=True, help="Prune the windows that end by this time.")
def prune(monitor_file: str, before: str) -> None:
    """Drop old windows' counts. Scores, alerts and selections stay, and so do the counts that alerts still need."""
    from fsops.history import History
    from fsops.monitor import Monitor
    from fsops.text import counted
    from fsops.windows import to_utc

    monitor = Monitor.from_yaml(monitor_file, history_only=True)
    pruned = History(monitor.history.address).prune(monitor.name, to_utc(before, monitor.windows.zone))
    click.echo(f"Dropped the counts of {counted(pruned, 'window')}. Those that alerts still need are kept.")
