"""`fsops snooze`."""

import click


@click.command()
@click.argument("monitor_file", metavar="MONITOR")
@click.argument("incident", metavar="ID")
@click.option("--until", metavar="TIME", required=True, help="Without an offset, in the monitor's time zone.")
def snooze(monitor_file: str, incident: str, until: str) -> None:
    """Send nothing of an incident for a while. It stays open."""
    from fsops import on_call

    end = on_call.snooze(monitor_file, incident, until).snoozed_until
    click.echo(f"Snoozed {incident} until {end:%Y-%m-%d %H:%M} UTC. It still fails --fail-on-drift.")
