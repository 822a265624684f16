"""`fsops check`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from fsops.monitor import Monitor
    from fsops.onboarding.check import Check

_STATES = {True: "ok", False: "FAILED", None: "not tested"}
_COLUMN_KEYS = ("name", "type", "role", "reason", "status")
_PLAIN_FEATURES_SHOWN = 40
_SQL_LETTERS_SHOWN = 2000


@click.command()
@click.argument("monitor_file", metavar="MONITOR")
@click.option("--as-of", metavar="TIME", help="Check the run at this time.  [default: the newest window with rows]")
@click.option("--windows", type=click.IntRange(1, 2000), default=24, show_default=True, help="How many to count.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every column and all the SQL.")
def check(monitor_file: str, as_of: str | None, windows: int, as_json: bool) -> None:
    """Test a monitor against its source, and write nothing."""
    from fsops.cli import terminal
    from fsops.monitor import Monitor
    from fsops.onboarding.check import check_monitor
    from fsops.text import printable

    monitor = Monitor.from_yaml(monitor_file)
    with terminal.progress_bar() as bar:
        task = bar.add_task("Opening the source", total=1)
        found = check_monitor(monitor, as_of, windows, lambda step: bar.update(task, description=step))
    if as_json:
        terminal.print_json(_as_data(found))
    else:
        _show(found, monitor, monitor_file)
    for error in found.errors:
        click.echo(f"Error: {printable(str(error))}", err=True)
    if found.errors:
        raise SystemExit(max(error.exit_code for error in found.errors))


def _as_data(found: "Check") -> dict[str, Any]:
    return {
        "monitor": found.monitor,
        "ok": not found.errors,
        "as_of": found.as_of,
        "connections": list(map(asdict, found.connections)),
        "windows": [
            {**asdict(count.window), "rows": count.rows, "labelled_rows": count.labelled_rows}
            | {"label_coverage": count.label_coverage}
            for count in found.windows
        ],
        "columns": [{key: getattr(column, key) for key in _COLUMN_KEYS} for column in found.columns],
        "engine": found.engine,
        "sql": found.sql,
        "warnings": found.warnings,
        "errors": list(map(str, found.errors)),
    }


def _show(found: "Check", monitor: "Monitor", monitor_file: str) -> None:
    from fsops.cli.terminal import print_table, say
    from fsops.onboarding.scaffold import run_command

    print_table(["connection", "state", ""], ((one.name, _STATES[one.ok], one.detail) for one in found.connections))
    if found.windows:
        say()
        print_table(
            [f"window ({monitor.windows.timezone})", "rows", "labelled"],
            (
                (count.window.describe(monitor.windows.zone), count.rows, _share(count.label_coverage, monitor))
                for count in found.windows
            ),
        )
    if found.columns:
        plain = [column.name for column in found.columns if column.is_plain]
        hidden = set(plain[_PLAIN_FEATURES_SHOWN:])
        shown = (column for column in found.columns if column.name not in hidden)
        say()
        print_table(["column", "type", "role", "why"], ((one.name, one.type, one.role, one.reason) for one in shown))
        if hidden:
            say(f"... and {len(hidden):,} more features that follow their type: add --json")
    if found.engine:
        say()
        say(f"Engine: {found.engine}{', which counts with this SQL:' if found.sql else ''}")
    for statement in found.sql[:1]:
        say()
        for line in statement[:_SQL_LETTERS_SHOWN].splitlines():
            say(line)
        if len(statement) > _SQL_LETTERS_SHOWN or len(found.sql) > 1:
            say("... add --json for all of it")
    say()
    for warning in found.warnings:
        say(f"Warning: {warning}", "yellow")
    if not found.errors:
        say(f"Ready. Next: {run_command(monitor_file, found.as_of)}", "bold")


def _share(coverage: float | None, monitor: "Monitor") -> str | None:
    return f"{coverage:.1%}" if coverage is not None and monitor.source.label else None
