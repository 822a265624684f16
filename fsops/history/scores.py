"""Scored windows: keyed writes and reads."""

import json
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple, get_args

import sqlalchemy as sa

from fsops.history import publications, tables
from fsops.history.database import Database
from fsops.history.monitors import record_run
from fsops.history.packing import pack_counts, pack_scores, plain_columns, unpack_columns, unpack_counts, unpack_scores
from fsops.history.tables import key_values, of_monitor, of_window, window_of, windows
from fsops.monitor import Monitor
from fsops.scoring.window import WHOLE, ScoredWindow, Segments, Stage
from fsops.windows import Window

# A listed score takes about 400 bytes, so a window's segments share this many rows of `fsops_scores`.
MAX_LISTED = 10_000


class StoredWindow(NamedTuple):
    """What history knows of a window without unpacking it."""

    stage: Stage
    rows: int
    labelled_rows: int | None
    reference: Window | None
    reference_rows: int
    has_counts: bool
    revision: int
    is_outdated: bool


def write_windows(
    db: Database,
    monitor: Monitor,
    location: str,
    scored: Mapping[Window, Segments],
    *,
    revised: Collection[Window] = (),
    outdated: Mapping[Window, bool],
) -> None:
    """Replace these windows, each with all its segments, and set the mark of others, in one transaction.

    `revised` are those whose rows differ from what the alerts were checked on.
    """
    stages = get_args(Stage)
    with db.write(monitor.name) as connection:
        if record_run(connection, monitor, location):
            _list_again(connection, monitor)
        for window, segments in sorted(scored.items()):
            here = of_monitor(windows, monitor) & of_window(windows, window)
            query = sa.select(windows.c.stage, windows.c.revision).where(here, windows.c.segment == WHOLE)
            stored = connection.execute(query).first()
            if stored and stages.index(stored.stage) > stages.index(segments[WHOLE].stage):
                continue
            connection.execute(windows.delete().where(here))
            key, revision = key_values(monitor, window), (stored.revision if stored else 0) + (window in revised)
            columns = {name: plain_columns(part.scores) for name, part in segments.items()}
            rows = [key | _row(part, columns[name]) | {"revision": revision} for name, part in segments.items()]
            connection.execute(windows.insert(), rows)
            _list(connection, monitor, window, columns)
        if revised:  # the runs in MLflow were derived from these windows too
            publications.mark_outdated(connection, monitor, [window for window in scored if window >= min(revised)])
        for window, is_outdated in outdated.items():
            here = of_monitor(windows, monitor) & of_window(windows, window) & (windows.c.segment == WHOLE)
            connection.execute(windows.update().where(here).values(outdated=is_outdated))


def _row(scored: ScoredWindow, columns: dict[str, list[Any]]) -> dict[str, Any]:
    return {
        "segment": scored.segment,
        "segment_column": scored.segment_column,
        "stage": scored.stage,
        "reference_start": scored.reference and scored.reference.start,
        "reference_end": scored.reference and scored.reference.end,
        "row_count": scored.rows,
        "labelled_count": scored.labelled_rows,
        "reference_count": scored.reference_rows,
        "scores": pack_scores(columns),
        "counts": scored.comparison and pack_counts(scored.comparison),
        "summary": scored.summary,
        "violations": json.dumps(scored.violations) if scored.violations else None,
        "notes": json.dumps(scored.notes, ensure_ascii=False) if scored.notes else None,
    }


def _list(connection: sa.Connection, monitor: Monitor, window: Window, segments: Mapping[str, dict[str, Any]]) -> None:
    """Put a window in `fsops_scores`, in place of any that overlap it, so that no time is listed twice."""
    listing = tables.scores
    overlap = (listing.c.window_end > window.start) & (listing.c.window_start < window.end)
    connection.execute(listing.delete().where(listing.c.monitor == monitor.name, overlap))
    share = max(MAX_LISTED // max(len(segments) - 1, 1), 1)
    for segment, columns in segments.items():
        key = key_values(monitor, window) | {"segment": segment}
        rows = [key | dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
        connection.execute(listing.insert(), rows if segment == WHOLE else rows[:share])


def _list_again(connection: sa.Connection, monitor: Monitor) -> None:
    """On a return to earlier settings, list their windows that other settings have taken the place of."""

    def held(table: sa.Table) -> set[Window]:
        query = sa.select(table.c.window_start, table.c.window_end).where(of_monitor(table, monitor)).distinct()
        return set(map(window_of, connection.execute(query)))

    for window in held(windows) - held(tables.scores):
        query = sa.select(windows.c.segment, windows.c.scores)
        parts = connection.execute(query.where(of_monitor(windows, monitor), of_window(windows, window))).all()
        _list(connection, monitor, window, {part.segment: unpack_columns(part.scores) for part in parts})


def read_windows(
    db: Database,
    monitor: Monitor,
    as_of: datetime,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    segment: str | None = WHOLE,
    counts: bool = False,
    key: str | None = None,
) -> list[ScoredWindow]:
    """The windows that were complete at `as_of`, oldest first, as they are stored.

    `since` and `until` keep those that lie within them. `segment=None` gives all segments, the whole first. `key`
    reads other settings than the monitor's present ones.
    """
    end = monitor.windows.current(as_of).end
    query = sa.select(*(column for column in windows.c if column.name not in ("summary", "" if counts else "counts")))
    query = query.where(of_monitor(windows, monitor, key), windows.c.window_end <= min(end, until or end))
    if since:
        query = query.where(windows.c.window_end > since, windows.c.window_start >= since)
    if segment is not None:
        query = query.where(windows.c.segment == segment)
    return sorted(map(_scored_window, db.fetch(query)), key=lambda part: (part.window, part.segment))


def _scored_window(row: sa.Row[Any]) -> ScoredWindow:
    counts = getattr(row, "counts", None)
    return ScoredWindow(
        window=window_of(row),
        segment=row.segment,
        segment_column=row.segment_column,
        stage=row.stage,
        reference=_reference(row),
        rows=row.row_count,
        labelled_rows=row.labelled_count,
        reference_rows=row.reference_count,
        scores=unpack_scores(row.scores),
        comparison=counts and unpack_counts(counts),
        notes=tuple(json.loads(row.notes or "[]")),
    )


def _reference(row: sa.Row[Any]) -> Window | None:
    return Window(row.reference_start, row.reference_end) if row.reference_start else None


def mark_outdated(db: Database, monitor: Monitor, which: Collection[Window]) -> None:
    """Have the next run count these windows again."""
    if which:
        with db.write(monitor.name) as connection:
            here = of_monitor(windows, monitor) & windows.c.window_end.in_([window.end for window in which])
            connection.execute(windows.update().where(here).values(outdated=True))


def stored_windows(
    db: Database, monitor: Monitor, until: datetime | None = None, *, key: str | None = None
) -> dict[Window, StoredWindow]:
    """Every stored window that ends by `until`, oldest first."""
    light = (
        column for column in windows.c if column.name not in ("scores", "counts", "summary", "violations", "notes")
    )
    has_counts = windows.c.counts.is_not(None) & windows.c.summary.is_not(None)
    query = sa.select(*light, has_counts.label("has_counts")).order_by(windows.c.window_end)
    query = query.where(of_monitor(windows, monitor, key), windows.c.segment == WHOLE)
    return {
        window_of(row): StoredWindow(
            stage=row.stage,
            rows=row.row_count,
            labelled_rows=row.labelled_count,
            reference=_reference(row),
            reference_rows=row.reference_count,
            has_counts=bool(row.has_counts),
            revision=row.revision,
            is_outdated=row.outdated,
        )
        for row in db.fetch(query.where(windows.c.window_end <= until) if until else query)
    }


def features_ever_scored(db: Database, monitor: Monitor) -> set[str]:
    query = sa.select(tables.scores.c.feature).where(tables.scores.c.monitor == monitor.name).distinct()
    return {feature for (feature,) in db.fetch(query)}
