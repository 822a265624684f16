"""`fsops incidents`."""

import click

_ALERTS_SHOWN = 20


@click.command()
@click.argument("monitor_file", metavar="MONITOR")
@click.option("--all", "closed", is_flag=True, help="Also list those that were closed or accepted.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def incidents(monitor_file: str, closed: bool, as_json: bool) -> None:
    """List the open incidents with their alerts, the costliest first."""
    from fsops import on_call
    from fsops.cli import terminal

    found = on_call.incidents(monitor_file, closed=closed)
    if as_json:
        terminal.print_json([incident.to_dict() for incident in found])
        return
    if not found:
        terminal.say("There are no incidents." if closed else "No incident is open.")
    for incident in found:
        until = f" until {incident.snoozed_until:%Y-%m-%d %H:%M} UTC" if incident.state == "snoozed" else ""
        terminal.say(f"{incident.id}  {incident.state}{until}  {incident.summary}", "bold")
        for alert in incident.alerts[:_ALERTS_SHOWN]:
            terminal.say(f"  {alert.kind:<12}  {alert.message}")
        if len(incident.alerts) > _ALERTS_SHOWN:
            terminal.say(f"  ... and {len(incident.alerts) - _ALERTS_SHOWN:,} more: add --json")
