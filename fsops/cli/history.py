"""`fsops history`."""

from typing import TYPE_CHECKING

import click

from fsops.errors import InputError, did_you_mean

if TYPE_CHECKING:
    import pandas as pd

    from fsops.monitor import Monitor

_WINDOWS_SHOWN = 6
_FEATURES_SHOWN = 50


@click.command()
@click.argument("monitor_file", metavar="MONITOR")
@click.option("--feature", metavar="NAME", help="Show every window of one feature.")
@click.option("--score", metavar="COLUMN", default="fges", show_default=True, help="What to show for each window.")
@click.option("--segment", metavar="NAME", default="", help="One segment, such as country=DE.  [default: all rows]")
@click.option("--since", metavar="TIME", help="Only windows that end after this time.")
@click.option("--as-of", metavar="TIME", help="Only windows that end by this time.")
@click.option("--json", "as_json", is_flag=True, help="Print every row and column as JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print every row and column as CSV.")
def history(
    monitor_file: str,
    feature: str | None,
    score: str,
    segment: str,
    since: str | None,
    as_of: str | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Show or export the stored scores."""
    from fsops.cli import terminal
    from fsops.data.columns import find_column
    from fsops.history import History
    from fsops.monitor import Monitor
    from fsops.outputs.spreadsheet import to_csv
    from fsops.windows import to_utc

    monitor = Monitor.from_yaml(monitor_file, history_only=True)
    start, end = (moment and to_utc(moment, monitor.windows.zone) for moment in (since, as_of))
    stored = History(monitor.history.address)
    scores = stored.scores(monitor.name, since=start, as_of=end, segment=segment)
    if scores.empty:
        segments = stored.windows(monitor.name, since=start, as_of=end, segment=None)["segment"].unique()
        if len(segments):
            raise InputError(f"There is no segment {segment!r}. {did_you_mean(segment, segments)}")
        raise InputError(f"History has no scores of {monitor.name!r} in that time. `fsops run` stores some.")
    if feature is not None:
        scores = scores[scores["feature"] == find_column(feature, set(scores["feature"]), "--feature")]

    if as_json:
        terminal.print_json(terminal.records(scores))
    elif as_csv:
        click.echo(to_csv(scores).encode(), nl=False)  # as UTF-8, whatever letters the terminal has
    elif feature is not None:
        _print_feature(scores, monitor)
    else:
        _print_windows(scores, find_column(score, list(scores.columns), "--score"), monitor)


def _window_names(scores: "pd.DataFrame", monitor: "Monitor") -> "pd.Series":
    calendar, starts = monitor.windows.calendar, scores["window_start"]
    return starts.map({start: calendar.name(calendar.containing(start)) for start in starts.unique()})


def _print_feature(scores: "pd.DataFrame", monitor: "Monitor") -> None:
    from fsops.cli import terminal
    from fsops.pipeline.result import HEADLINE_COLUMNS

    rows = scores[HEADLINE_COLUMNS].set_index(_window_names(scores, monitor)).itertuples()
    terminal.print_table(["window from", *HEADLINE_COLUMNS], rows)


def _print_windows(scores: "pd.DataFrame", score: str, monitor: "Monitor") -> None:
    from fsops.cli import terminal

    windows = list(scores.groupby(_window_names(scores, monitor), sort=False))[-_WINDOWS_SHOWN:]
    features = windows[-1][1]["feature"]
    shown = features[:_FEATURES_SHOWN]
    columns = [window.set_index("feature", drop=False)[score].reindex(shown).astype(object) for _, window in windows]
    terminal.say(f"{monitor.name}: {score} by the start of each window, in the order of the newest ranking", "bold")
    terminal.print_table(["feature", *(name for name, _ in windows)], zip(shown, *columns, strict=True))
    if len(shown) < len(features):
        terminal.say(f"... and {len(features) - len(shown):,} more: add --csv or --json")
