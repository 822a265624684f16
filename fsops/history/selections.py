"""Selections, each feature's reason and the search trace: plain tables, keyed writes and as-of reads."""

import json
from collections import defaultdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from fsops.data.columns import MAX_NAME_LENGTH
from fsops.history.database import Database
from fsops.history.tables import key_values, metadata, of_monitor, of_window, window_key
from fsops.history.types import Name, Prose
from fsops.monitor import Monitor
from fsops.selection.result import Selection, Step
from fsops.windows import Window

# One row a window. `candidate` is null where nothing could be selected, and the features are then those in use.
selections = sa.Table(
    "fsops_selections",
    metadata,
    *window_key(),
    sa.Column("candidate", Name(32)),
    sa.Column("changed", sa.Boolean, nullable=False),
    sa.Column("metric", Prose, nullable=False),
    sa.Column("score", sa.Double),
    sa.Column("score_all_features", sa.Double),
    sa.Column("score_in_use", sa.Double),
    sa.Column("features", Prose, nullable=False),  # a JSON list, best first
    sa.Column("notes", Prose, nullable=False),  # a JSON list
)

# One row a feature. `position` counts from 1 among the chosen, and is null for the rest.
reasons = sa.Table(
    "fsops_selection_features",
    metadata,
    *window_key(),
    sa.Column("feature", Name(MAX_NAME_LENGTH), primary_key=True),
    sa.Column("position", sa.Integer),
    sa.Column("reason", Prose, nullable=False),
)

steps = sa.Table(
    "fsops_selection_steps",
    metadata,
    *window_key(),
    sa.Column("step", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("candidate", Name(32), nullable=False),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("score", sa.Double),
    sa.Column("features", Prose, nullable=False),  # a JSON list
)

_AS_THEY_ARE = ("candidate", "changed", "metric", "score", "score_all_features", "score_in_use")


def write_selection(db: Database, monitor: Monitor, window: Window, selection: Selection) -> None:
    """Replace this window's selection, in one transaction."""
    position = {name: at for at, name in enumerate(selection.features, 1)}
    summary = {name: getattr(selection, name) for name in _AS_THEY_ARE}
    contents: dict[sa.Table, list[dict[str, Any]]] = {
        selections: [summary | {"features": _json(selection.features), "notes": _json(selection.notes)}],
        reasons: [
            {"feature": name, "position": position.get(name), "reason": reason}
            for name, reason in selection.reasons.items()
        ],
        steps: [
            {"step": at, "candidate": s.candidate, "size": s.size, "score": s.score, "features": _json(s.features)}
            for at, s in enumerate(selection.steps, 1)
        ],
    }
    key = key_values(monitor, window)
    with db.write(monitor.name) as connection:
        for table, rows in contents.items():
            connection.execute(table.delete().where(of_monitor(table, monitor), of_window(table, window)))
            if rows:
                connection.execute(table.insert(), [key | row for row in rows])


def read_selections(
    db: Database, monitor: Monitor, as_of: datetime, *, since: datetime | None = None
) -> dict[Window, Selection]:
    """Those of the windows from `since` on whose labels were due at `as_of`, oldest first."""
    return _read(db, monitor, since, monitor.windows.mature(as_of).end)


def read_selection(db: Database, monitor: Monitor, window: Window) -> Selection | None:
    return _read(db, monitor, window.start, window.end).get(window)


def selection_in_use(db: Database, monitor: Monitor, before: Window) -> Selection | None:
    """The newest selection of an earlier window. Later ones never count, so a rerun finds what the first run did."""
    earlier = [window for window in selected_windows(db, monitor) if window < before]
    return read_selection(db, monitor, earlier[-1]) if earlier else None


def selected_windows(db: Database, monitor: Monitor) -> list[Window]:
    """The windows for which something could be selected, oldest first. The last holds today's selection."""
    query = sa.select(selections.c.window_start, selections.c.window_end).order_by(selections.c.window_end)
    query = query.where(of_monitor(selections, monitor), selections.c.candidate.is_not(None))
    return [Window(row.window_start, row.window_end) for row in db.fetch(query)]


def _read(db: Database, monitor: Monitor, since: datetime | None, until: datetime) -> dict[Window, Selection]:
    def by_window(table: sa.Table) -> defaultdict[Window, list[sa.Row[Any]]]:
        query = table.select().where(of_monitor(table, monitor), table.c.window_end <= until)
        if since:
            query = query.where(table.c.window_end > since, table.c.window_start >= since)
        found = defaultdict(list)
        for row in db.fetch(query.order_by(*table.primary_key)):
            found[Window(row.window_start, row.window_end)].append(row)
        return found

    summaries, features, trace = map(by_window, (selections, reasons, steps))
    return {
        window: Selection(
            features=tuple(json.loads(summary.features)),
            reasons={row.feature: row.reason for row in features[window]},
            notes=tuple(json.loads(summary.notes)),
            steps=tuple(Step(row.candidate, tuple(json.loads(row.features)), row.score) for row in trace[window]),
            **{name: getattr(summary, name) for name in _AS_THEY_ARE},
        )
        for window, (summary,) in summaries.items()
    }


def _json(texts: tuple[str, ...]) -> str:
    return json.dumps(texts, ensure_ascii=False)
