"""`fsops status`."""

import click


@click.command()
@click.argument("monitors", metavar="MONITOR...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def status(monitors: tuple[str, ...], as_json: bool) -> None:
    """One line for each monitor, from files or folders."""
    from fsops import on_call
    from fsops.cli import terminal

    table = on_call.status(*monitors)
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    if as_json:
        terminal.print_json(rows)
    else:
        terminal.print_table(
            ["monitor", "newest window", "model's score", "open incidents", ""],
            ([row["monitor"], row["window"], _score(row), row["incidents"], _remark(row)] for row in rows),
        )
    if table["error"].notna().any():
        raise SystemExit(2)


def _score(row: dict) -> str | None:
    if row["score"] is None:
        return None
    notes = ["estimated"] * bool(row["estimated"]) + ["fsops's own model"] * bool(row["own_model"])
    return f"{row['metric']} {row['score']:.3f}" + (f" ({', '.join(notes)})" if notes else "")


def _remark(row: dict) -> str:
    return f"Error: {row['error']}" if row["error"] else row["summary"] or ""
