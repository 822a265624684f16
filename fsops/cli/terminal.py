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

from fsops.performance.sentences import describe_performance
from fsops.pipeline.result import HEADLINE_COLUMNS, Result
from fsops.text import printable

_FEATURES_SHOWN = 30
_ALERTS_SHOWN = 20
# Where output goes to a log, there is no screen to fit.
_UNLIMITED_WIDTH = 1000


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)


def say(text: str = "", style: str = "") -> None:
    _console().print(Text(printable(text), style), soft_wrap=True)


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, indent=2, allow_nan=False, default=lambda moment: moment.isoformat()))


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
    say(result.title, "bold")
    say()
    scores, selected = result.scores, set(result.selected)
    shown = scores[(pd.RangeIndex(len(scores)) < _FEATURES_SHOWN) | scores.index.isin(selected)]
    print_table(
        ["", "feature", *HEADLINE_COLUMNS],
        (["*" if name in selected else "", name, *row] for name, *row in shown[HEADLINE_COLUMNS].itertuples()),
    )
    if len(shown) < len(scores):
        say(f"... and {len(scores) - len(shown):,} more: see `fsops history`, or add --json")
    say()
    for at, line in enumerate(describe_performance(result.performance) if result.performance else ()):
        say(f"  {line}" if at else line, "" if at else "bold")
    _print_selection(result)
    say(f"Open incidents: {len(result.incidents) or 'none'}", "bold")
    for incident in result.incidents:
        say(f"  {incident.id}  {incident.summary}" + " (snoozed)" * (incident.state == "snoozed"))
    say(f"Alerts: {len(result.alerts) or 'none'}", "bold")
    for alert in result.alerts[:_ALERTS_SHOWN]:
        say(f"  {alert.kind:<12}  {alert.message}")
    if len(result.alerts) > _ALERTS_SHOWN:
        say(f"  ... and {len(result.alerts) - _ALERTS_SHOWN:,} more: see `fsops report`")
    for note in result.notes:
        say(f"Note: {note}")
    if result.publication:
        say(f"MLflow run: {result.publication.url or result.publication.run_id}")


def _print_selection(result: Result) -> None:
    if not (selection := result.selection):
        return
    say(f"Selected (*): {', '.join(selection.features) or 'none'}", "bold")
    compared = {
        "selected": (selection.score, selection.margin),
        "all features": (selection.score_all_features, selection.margin_all_features),
        "the previous selection": (selection.score_in_use, selection.margin_in_use),
    }
    measured = [
        f"{score:.4g}{f' ± {margin:.2g}' if margin else ''} with {name}"
        for name, (score, margin) in compared.items()
        if score is not None
    ]
    if measured:
        say(f"  {selection.metric} on unseen rows: {', '.join(measured)}")
