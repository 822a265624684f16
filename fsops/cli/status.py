"""`fsops status`."""

from pathlib import Path

import click

from fsops.files import write_atomically


@click.command()
@click.argument("monitors", metavar="MONITOR...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--html", "as_html", is_flag=True, help="Write one page over all of them.")
@click.option(
    "-o", "--output", metavar="FILE", help="Where to write that page, or - to print it.  [default: status.html]"
)
def status(monitors: tuple[str, ...], as_json: bool, as_html: bool, output: str | None) -> None:
    """One line for each monitor, from files or folders."""
    if as_json and as_html:
        raise click.UsageError("Give --json or --html, not both.")
    if output and not as_html:
        raise click.UsageError("--output is for the page. Add --html.")
    if not (_write_page(monitors, output or "status.html") if as_html else _print(monitors, as_json)):
        raise SystemExit(2)


def _write_page(monitors: tuple[str, ...], output: str) -> bool:
    """Says whether all could be read."""
    from fsops.on_call import status_page

    page, is_complete = status_page(*monitors)
    if output == "-":
        click.echo(page.encode(), nl=False)
    else:
        write_atomically(output, page)
        click.echo(f"Wrote {Path(output).resolve()}")
    if not is_complete:
        click.echo("Some monitors could not be read. The page says why.", err=True)
    return is_complete


def _print(monitors: tuple[str, ...], as_json: bool) -> bool:
    """Says whether all could be read."""
    from fsops import on_call
    from fsops.cli import terminal

    table = on_call.status(*monitors)
    rows = terminal.records(table)
    if as_json:
        terminal.print_json(rows)
    else:
        terminal.print_table(
            ["monitor", "newest window", "model's score", "open incidents", ""],
            ([row["monitor"], row["window"], _score(row), row["incidents"], _remark(row)] for row in rows),
        )
    return bool(table["error"].isna().all())


def _score(row: dict) -> str | None:
    from fsops.performance.sentences import figure, metric_title

    if row["score"] is None:
        return None
    notes = ["estimated"] * bool(row["estimated"]) + ["fsops's own model"] * bool(row["own_model"])
    return f"{metric_title(row['metric'])} {figure(row['score'])}" + (f" ({', '.join(notes)})" if notes else "")


def _remark(row: dict) -> str:
    return " ".join(filter(None, [row["error"] and f"Error: {row['error']}", row["summary"]]))
