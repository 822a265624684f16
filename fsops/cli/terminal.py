"""Tables and progress for people. Users' text is shown as text: never as markup, nor as terminal escapes."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from fsops.pipeline.result import HEADLINE_COLUMNS, Result
from fsops.text import printable

_FEATURES_SHOWN = 10
_FINDINGS_SHOWN = 10
# Where output goes to a log, there is no screen to fit.
_UNLIMITED_WIDTH = 1000


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)


def say(text: str = "", style: str = "") -> None:
    _console().print(Text(printable(text), style), soft_wrap=True)


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, indent=2, allow_nan=False, default=lambda moment: moment.isoformat()))


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """The rows as plain data, with None for what was not measured."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Numbers are set right, and what was not measured is a dash."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at, header in enumerate(headers):
        is_text = any(isinstance(row[at], str) for row in rows)
        table.add_column(Text(printable(header)), justify="left" if is_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    with (console := _console()).capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "-"
    if isinstance(value, float):
        return f"{value:.4f}" if abs(value) < 1e4 else f"{value:.3g}"
    return printable(value) if isinstance(value, str) else f"{value:,}"


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On standard error, and only where a person is watching."""
    columns = (
        SpinnerColumn(),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        yield progress


def print_result(result: Result) -> None:
    """The answers come first, and the scores behind them last."""
    say(result.title, "bold")
    say()
    for answer in result.answers():
        say(answer.title, "bold")
        for line in answer.body:
            say(f"  {line}")
    if findings := result.findings():
        say(f"Other findings, which open no incident: {len(findings):,}", "bold")
    for line in findings[:_FINDINGS_SHOWN]:
        say(f"  {line}")
    if len(findings) > _FINDINGS_SHOWN:
        say(f"  ... and {len(findings) - _FINDINGS_SHOWN:,} more: see `fsops report`")
    for note in result.notes:
        say(f"Note: {note}")
    if result.publication:
        say(f"MLflow run: {result.publication.url or result.publication.run_id}")
    say()
    _print_scores(result)


def _print_scores(result: Result) -> None:
    scores, selected = (result.labelled or result.scored).scores, set(result.selected)
    if result.labelled:
        say(f"The scores of {result.labelled.window.describe(result.monitor.windows.zone)}, whose labels are due:")
    rows = scores[HEADLINE_COLUMNS].head(_FEATURES_SHOWN).itertuples()
    print_table(["", "feature", *HEADLINE_COLUMNS], (["*" * (name in selected), name, *row] for name, *row in rows))
    if len(scores) > _FEATURES_SHOWN:
        say(f"... and {len(scores) - _FEATURES_SHOWN:,} more: see `fsops history`, or add --json")
