"""Scored windows: keyed writes and as-of reads."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from typing import Any, Literal, Self

import pandas as pd
import sqlalchemy as sa

from fsops.history import tables
from fsops.history.database import Database
from fsops.history.packing import pack_counts, pack_scores, plain_columns, unpack_counts, unpack_scores
from fsops.history.tables import WHOLE, key_values, of_monitor, of_window
from fsops.monitor import Monitor
from fsops.profiles.profile import Comparison
from fsops.scoring.ranking import rank_scores
from fsops.scoring.scores import withhold_labels
from fsops.windows import Window

# early: scored before its labels were due. supporting: scored for a later window's ranking, and itself ranked on
# its one comparison. ranked: ranked over its own lookback. A window never goes back a stage, so runs can come in
# any order.
Stage = Literal["early", "supporting", "ranked"]
_STAGES: tuple[Stage, ...] = ("early", "supporting", "ranked")


@dataclass(frozen=True, eq=False)
class ScoredWindow:
    """One segment of one window."""

    window: Window
    segment: str
    stage: Stage
    reference: Window | None  # from the start of the first reference period to the end of the last
    rows: int
    labelled_rows: int | None  # None while the labels are not due
    reference_rows: int
    scores: pd.DataFrame  # as `fsops.compare` gives them, without the verdicts on drift
    comparison: Comparison | None  # None if it was not asked for, or has been pruned

    def early(self, monitor: Monitor) -> Self:
        """What could be known of this window before its labels were due."""
        return replace(
            self,
            stage="early",
            labelled_rows=None,
            scores=rank_scores(withhold_labels(self.scores, monitor.scoring)),
            comparison=self.comparison and self.comparison.without_labels(),
        )


def write_windows(db: Database, monitor: Monitor, scored: Sequence[ScoredWindow]) -> None:
    """Replace these windows, each with all its segments, in one transaction."""
    record, listing = tables.windows, tables.scores
    with db.write(monitor.name) as connection:
        connection.execute(tables.monitors.delete().where(of_monitor(tables.monitors, monitor)))
        definition = {"monitor": monitor.name, "settings": monitor.settings_key}
        connection.execute(tables.monitors.insert(), definition | {"definition": json.dumps(monitor.public_settings())})
        for window, group in groupby(sorted(scored, key=lambda part: part.window), key=lambda part: part.window):
            segments = list(group)
            here = of_monitor(record, monitor) & of_window(record, window)
            stored = connection.scalar(sa.select(record.c.stage).where(here, record.c.segment == WHOLE))
            if stored and _STAGES.index(stored) > _STAGES.index(segments[0].stage):
                continue
            connection.execute(record.delete().where(here))
            connection.execute(listing.delete().where(listing.c.monitor == monitor.name, of_window(listing, window)))
            for segment in segments:
                _insert(connection, key_values(monitor, window) | {"segment": segment.segment}, segment)


def _insert(connection: sa.Connection, key: dict[str, Any], scored: ScoredWindow) -> None:
    columns = plain_columns(scored.scores)
    summary = {
        "stage": scored.stage,
        "reference_start": scored.reference and scored.reference.start,
        "reference_end": scored.reference and scored.reference.end,
        "row_count": scored.rows,
        "labelled_count": scored.labelled_rows,
        "reference_count": scored.reference_rows,
        "scores": pack_scores(columns),
        "counts": scored.comparison and pack_counts(scored.comparison),
    }
    connection.execute(tables.windows.insert(), key | summary)
    rows = [key | dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    connection.execute(tables.scores.insert(), rows)


def read_windows(
    db: Database,
    monitor: Monitor,
    as_of: datetime,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    segment: str | None = WHOLE,
    counts: bool = False,
) -> list[ScoredWindow]:
    """The windows that were complete at `as_of`, oldest first, without label scores that were not yet due then.

    `since` and `until` keep those that lie within them. `segment=None` gives all segments, the whole first.
    """
    record = tables.windows
    end = monitor.windows.current(as_of).end
    query = sa.select(*(column for column in record.c if counts or column.name != "counts"))
    query = query.where(of_monitor(record, monitor), record.c.window_end <= min(end, until or end))
    if since:
        query = query.where(record.c.window_end > since, record.c.window_start >= since)
    if segment is not None:
        query = query.where(record.c.segment == segment)
    mature = monitor.windows.mature(as_of)
    found = sorted(map(_scored_window, db.fetch(query)), key=lambda part: (part.window, part.segment))
    return [part.early(monitor) if part.window > mature and part.stage != "early" else part for part in found]


def _scored_window(row: sa.Row[Any]) -> ScoredWindow:
    counts = getattr(row, "counts", None)
    return ScoredWindow(
        window=Window(row.window_start, row.window_end),
        segment=row.segment,
        stage=row.stage,
        reference=row.reference_start and Window(row.reference_start, row.reference_end),
        rows=row.row_count,
        labelled_rows=row.labelled_count,
        reference_rows=row.reference_count,
        scores=unpack_scores(row.scores),
        comparison=counts and unpack_counts(counts),
    )


def stored_stages(db: Database, monitor: Monitor, until: datetime | None = None) -> dict[Window, Stage]:
    """Every stored window that ends by `until`, oldest first, without its scores."""
    record = tables.windows
    query = sa.select(record.c.window_start, record.c.window_end, record.c.stage).order_by(record.c.window_end)
    query = query.where(of_monitor(record, monitor), record.c.segment == WHOLE)
    rows = db.fetch(query.where(record.c.window_end <= until) if until else query)
    return {Window(row.window_start, row.window_end): row.stage for row in rows}


def features_ever_scored(db: Database, monitor: Monitor) -> set[str]:
    query = sa.select(tables.scores.c.feature).where(tables.scores.c.monitor == monitor.name).distinct()
    return {feature for (feature,) in db.fetch(query)}


def prune_counts(db: Database, monitor: str, before: datetime) -> int:
    """Drop the counts of windows that end by `before`, and say how many windows lost them. Scores stay."""
    record = tables.windows
    old = sa.and_(record.c.monitor == monitor, record.c.window_end <= before, record.c.counts.is_not(None))
    pruned = len(db.fetch(sa.select(record.c.window_end).where(old).distinct()))
    if pruned:
        with db.write(monitor) as connection:
            connection.execute(record.update().where(old).values(counts=None))
    return pruned
