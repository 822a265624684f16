"""A model's score in each window and segment. These rows belong to the monitor, so they outlive its settings."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, fields
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from fsops.history.database import Database
from fsops.history.tables import MAX_SEGMENT_LENGTH, key_values, metadata, of_window, window_key, window_of, windows
from fsops.history.types import Name, Prose
from fsops.monitor import Monitor
from fsops.performance.advice import with_standing_advice
from fsops.performance.result import ESTIMATED, FROM_LABELS, Gap, Performance, PredictionFault
from fsops.performance.revision import revised
from fsops.redaction import redact
from fsops.scoring.window import WHOLE
from fsops.windows import Window

performance = sa.Table(
    "fsops_performance",
    metadata,
    *window_key(settings_in_key=False),
    sa.Column("segment", Name(MAX_SEGMENT_LENGTH), primary_key=True),
    sa.Column("label", Prose),
    sa.Column("model", Prose),  # its URI, or else the columns of its predictions. Null for fsops's own
    sa.Column("model_version", Prose),
    sa.Column("metric", Prose),
    *(
        sa.Column(name, sa.Double)
        for name in (*FROM_LABELS, *ESTIMATED, "prediction_psi", "cost_of_breaks", "min_cost")
    ),
    sa.Column("why_not_realised", Name(16)),
    sa.Column("why_not_estimated", Name(16)),
    sa.Column("costs", Prose, nullable=False),  # a JSON object
    sa.Column("broken", Prose, nullable=False),  # a JSON list
    sa.Column("missing_predictions", sa.BigInteger, nullable=False),
    sa.Column("invalid_predictions", sa.BigInteger, nullable=False),
    sa.Column("prediction_fault", Name(16)),
    sa.Column("prediction_fault_size", sa.Double),
    sa.Column("error", Prose),  # why the model failed, the last time that the window was run
)

_NOT_COUNTED = (Gap.MODEL_FAILED.value, Gap.TRAINED_ON.value)


class Judged(NamedTuple):
    window: Window
    performance: Performance


def write_performance(db: Database, monitor: Monitor, window: Window, segments: Mapping[str, Performance]) -> None:
    """In place of any window that overlaps it."""
    overlap = (performance.c.window_end > window.start) & (performance.c.window_start < window.end)
    with db.write(monitor.name) as connection:
        query = sa.select(performance).where(_of_model(monitor), of_window(performance, window))
        stored = {row.segment: _performance(row) for row in connection.execute(query)}
        connection.execute(performance.delete().where(performance.c.monitor == monitor.name, overlap))
        rows = [_row(monitor, window, name, revised(new, stored.get(name))) for name, new in segments.items()]
        connection.execute(performance.insert(), rows)


def write_failure(db: Database, monitor: Monitor, window: Window, error: str) -> None:
    """Whatever scores the window has stay."""
    here = (performance.c.monitor == monitor.name) & of_window(performance, window) & (performance.c.segment == WHOLE)
    gap = Gap.MODEL_FAILED
    with db.write(monitor.name) as connection:
        if not connection.execute(sa.select(performance.c.segment).where(here)).first():
            empty = Performance(None, why_not_realised=gap, why_not_estimated=gap)
            connection.execute(performance.insert(), _row(monitor, window, WHOLE, empty))
        connection.execute(performance.update().where(here).values(error=error))


def read_failure(db: Database, monitor: Monitor, window: Window) -> str | None:
    query = sa.select(performance.c.error).where(performance.c.monitor == monitor.name, of_window(performance, window))
    return next((error for (error,) in db.fetch(query.where(performance.c.segment == WHOLE))), None)


def read_performance(db: Database, monitor: Monitor, window: Window) -> dict[str, Performance]:
    """By segment. Empty if the model that the monitor now names was not judged on this window."""
    query = sa.select(performance).where(_of_model(monitor), of_window(performance, window))
    return {row.segment: _performance(row) for row in db.fetch(query)}


def read_series(
    db: Database,
    monitor: Monitor,
    since: datetime | None,
    until: datetime | None,
    segment: str | None = None,
    keys: Collection[str] | None = None,
) -> dict[str, list[Judged]]:
    """Each segment's windows within these times, oldest first, of the model that the monitor now names.

    `keys` keeps those that were judged under these settings.
    """
    query = sa.select(performance).where(_of_model(monitor)).order_by(performance.c.window_end)
    query = query.where(performance.c.window_end > since) if since else query
    query = query.where(performance.c.window_end <= until) if until else query
    query = query if keys is None else query.where(performance.c.settings.in_(keys))
    by_segment: dict[str, list[sa.Row[Any]]] = {}
    for row in db.fetch(query if segment is None else query.where(performance.c.segment == segment)):
        by_segment.setdefault(row.segment, []).append(row)
    return {
        name: list(map(Judged, map(window_of, rows), with_standing_advice(map(_performance, rows))))
        for name, rows in by_segment.items()
    }


def read_missing_shares(
    db: Database, monitor: Monitor, since: datetime, until: datetime, segment: str | None
) -> dict[str, dict[Window, tuple[float, int]]]:
    """By segment, oldest first: the share of rows without a usable prediction, and the number of rows."""
    own = performance.c
    same = sa.and_(*(own[name] == windows.c[name] for name in ("monitor", "settings", "window_end", "segment")))
    lacking = (own.missing_predictions + own.invalid_predictions).label("lacking")
    query = sa.select(own.segment, own.window_start, own.window_end, lacking, windows.c.row_count).join(windows, same)
    # Where the model failed, or had been trained on the rows, none were counted.
    query = query.where(_of_model(monitor), sa.func.coalesce(own.why_not_realised, "").not_in(_NOT_COUNTED))
    query = query.where(own.window_end > since, own.window_end <= until, windows.c.row_count > 0)
    shares: dict[str, dict[Window, tuple[float, int]]] = {}
    for row in db.fetch((query if segment is None else query.where(own.segment == segment)).order_by(own.window_end)):
        shares.setdefault(row.segment, {})[window_of(row)] = min(row.lacking / row.row_count, 1), row.row_count
    return shares


def read_advice(db: Database, monitor: str, segment: str | None, until: datetime) -> set[tuple[datetime, str]]:
    """The end of each window and the segment, where retraining was advised."""
    # Advice stands until its gain has gone, so it may date from any earlier window.
    query = sa.select(performance).where(performance.c.monitor == monitor, performance.c.window_end <= until)
    query = query if segment is None else query.where(performance.c.segment == segment)
    by_model: dict[tuple[str, ...], list[sa.Row[Any]]] = {}
    for row in db.fetch(query.order_by(performance.c.window_end)):
        by_model.setdefault((row.segment, row.model, row.label), []).append(row)
    return {
        (row.window_end, row.segment)
        for rows in by_model.values()
        for row, found in zip(rows, with_standing_advice(map(_performance, rows)), strict=True)
        if found.worth_retraining
    }


def _model(monitor: Monitor) -> str | None:
    settings = monitor.model
    return redact(settings.uri) if settings.uri else ", ".join(settings.prediction_columns) or None


def _of_model(monitor: Monitor) -> sa.ColumnElement[bool]:
    same_model = (performance.c.model == _model(monitor)) & (performance.c.label == monitor.source.label)
    return (performance.c.monitor == monitor.name) & same_model


def _row(monitor: Monitor, window: Window, segment: str, found: Performance) -> dict[str, Any]:
    values = {name: value for name, value in asdict(found).items() if name in performance.c}
    lists = {name: json.dumps(values[name], ensure_ascii=False) for name in ("costs", "broken")}
    about = {"segment": segment, "label": monitor.source.label, "model": _model(monitor)}
    return key_values(monitor, window) | about | values | lists


def _performance(row: sa.Row[Any]) -> Performance:
    values = {field.name: getattr(row, field.name) for field in fields(Performance) if field.name in performance.c}
    values |= {name: values[name] and Gap(values[name]) for name in ("why_not_realised", "why_not_estimated")}
    values |= {"costs": json.loads(row.costs), "broken": tuple(json.loads(row.broken))}
    values["own_model"] = row.model is None or (row.why_not_estimated == Gap.MODEL_FAILED and row.metric is not None)
    values["prediction_fault"] = row.prediction_fault and PredictionFault(row.prediction_fault)
    return Performance(**values)
