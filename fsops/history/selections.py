"""Selections, each feature's reason and the search trace: plain tables, keyed writes and as-of reads."""

import json
from collections import defaultdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from fsops.data.columns import MAX_NAME_LENGTH
from fsops.history.database import Database
from fsops.history.monitors import read_definitions
from fsops.history.tables import key_values, metadata, of_monitor, of_window, window_key, window_of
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
    sa.Column("selection_settings", Prose),  # JSON of the `selection` section that made it
    # Half the width of the 95% interval of each score, and of the first score less each of the others.
    sa.Column("margin", sa.Double),
    sa.Column("margin_all_features", sa.Double),
    sa.Column("margin_in_use", sa.Double),
    sa.Column("noise_all_features", sa.Double),
    sa.Column("noise_in_use", sa.Double),
    sa.Column("no_worse", sa.Boolean, nullable=False, server_default=sa.true()),
    sa.Column("note_codes", Prose),  # a JSON list
)

# One row a feature. `position` counts from 1 among the chosen, and is null for the rest.
reasons = sa.Table(
    "fsops_selection_features",
    metadata,
    *window_key(),
    sa.Column("feature", Name(MAX_NAME_LENGTH), primary_key=True),
    sa.Column("position", sa.Integer),
    sa.Column("reason", Prose, nullable=False),
    sa.Column("code", Name(32)),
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

_AS_THEY_ARE = (
    *("candidate", "changed", "no_worse", "metric", "score", "score_all_features", "score_in_use"),
    *("margin", "margin_all_features", "margin_in_use", "noise_all_features", "noise_in_use"),
)
_LISTS = ("features", "notes", "note_codes")


def write_selection(db: Database, monitor: Monitor, window: Window, selection: Selection) -> None:
    """Replace this window's selection, in one transaction."""
    position = {name: at for at, name in enumerate(selection.features, 1)}
    summary = {name: getattr(selection, name) for name in _AS_THEY_ARE}
    summary["selection_settings"] = json.dumps(monitor.public_settings()["selection"])
    contents: dict[sa.Table, list[dict[str, Any]]] = {
        selections: [summary | {name: _json(getattr(selection, name)) for name in _LISTS}],
        reasons: [
            {
                "feature": name,
                "position": position.get(name),
                "reason": reason,
                "code": selection.reason_codes.get(name),
            }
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


def read_selection(db: Database, monitor: Monitor, window: Window, key: str | None = None) -> Selection | None:
    """`key` reads other settings than the monitor's present ones."""
    return _read(db, monitor, window.start, window.end, key).get(window)


def selection_settings(db: Database, monitor: Monitor, window: Window) -> dict[str, Any] | None:
    own = of_monitor(selections, monitor) & of_window(selections, window)
    rows = db.fetch(sa.select(selections.c.selection_settings).where(own))
    return next((json.loads(text) for (text,) in rows if text), None)


def selection_in_use(db: Database, monitor: Monitor, before: Window) -> Selection | None:
    """The newest selection of an earlier window, or one that other settings made while this window was the newest.

    Later ones never count, so a rerun finds what the first run did.
    """
    own_key, next_due = monitor.settings_key, monitor.windows.calendar.containing(before.end).end
    for window, key in reversed(_selected(db, monitor.name, monitor.source.label, own_key)):
        if window.end < (before.end if key == own_key else next_due):
            return read_selection(db, monitor, window, key)
    return None


def selected_windows(db: Database, monitor: Monitor) -> dict[Window, str]:
    """The windows whose selection came into use, each with its settings key. The last holds today's list."""
    return dict(_selected(db, monitor.name, monitor.source.label, monitor.settings_key))


def key_in_use(db: Database, name: str, label: str | None) -> str | None:
    """The settings that made today's selection."""
    return next((key for _, key in reversed(_selected(db, name, label, None))), None)


def _selected(db: Database, name: str, label: str | None, own_key: str | None) -> list[tuple[Window, str]]:
    """Under any settings with this label, oldest first. Within a window, the settings that ran last come last."""
    keys = [each.key for each in read_definitions(db, name) if each.label == (label or "").casefold()]
    keys += [own_key] if own_key else []
    column = selections.c
    query = sa.select(column.window_start, column.window_end, column.settings).where(column.monitor == name)
    rows = db.fetch(query.where(column.settings.in_(keys), column.candidate.is_not(None), column.no_worse))
    return sorted(
        ((window_of(row), row.settings) for row in rows), key=lambda made: (made[0].end, -keys.index(made[1]))
    )


def _read(
    db: Database, monitor: Monitor, since: datetime | None, until: datetime, key: str | None = None
) -> dict[Window, Selection]:
    def by_window(table: sa.Table) -> defaultdict[Window, list[sa.Row[Any]]]:
        query = table.select().where(of_monitor(table, monitor, key), table.c.window_end <= until)
        if since:
            query = query.where(table.c.window_end > since, table.c.window_start >= since)
        found = defaultdict(list)
        for row in db.fetch(query.order_by(*table.primary_key)):
            found[window_of(row)].append(row)
        return found

    summaries, features, trace = map(by_window, (selections, reasons, steps))
    return {
        window: Selection(
            reasons={row.feature: row.reason for row in features[window]},
            reason_codes={row.feature: row.code for row in features[window] if row.code},
            steps=tuple(Step(row.candidate, tuple(json.loads(row.features)), row.score) for row in trace[window]),
            **{name: getattr(summary, name) for name in _AS_THEY_ARE},
            **{name: tuple(json.loads(getattr(summary, name) or "[]")) for name in _LISTS},  # type: ignore[arg-type]
        )
        for window, (summary,) in summaries.items()
    }


def _json(texts: tuple[str, ...]) -> str:
    return json.dumps(texts, ensure_ascii=False)
