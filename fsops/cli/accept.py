"""`fsops accept`."""

import click


@click.command()
@click.argument("monitor_file", metavar="MONITOR")
@click.argument("incident", metavar="ID")
def accept(monitor_file: str, incident: str) -> None:
    """Take what an incident found as the new normal."""
    from fsops import on_call
    from fsops.cli import terminal

    terminal.say(f"Accepted {incident}: {on_call.accept(monitor_file, incident).summary}")
