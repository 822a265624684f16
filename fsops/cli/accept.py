"""`fsops accept`."""

import click


@click.command()
@click.argument("monitor_file", metavar="MONITOR")
@click.argument("incident", metavar="ID")
@click.option("--feature", "features", multiple=True, metavar="NAME", help="Accept only its change. May be repeated.")
def accept(monitor_file: str, incident: str, features: tuple[str, ...]) -> None:
    """Take what an incident found as the new normal."""
    from fsops import on_call
    from fsops.cli import terminal

    accepted = on_call.accept(monitor_file, incident, features=features)
    terminal.say(f"Accepted {accepted.id}: {accepted.summary}")
