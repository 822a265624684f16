"""`fsops.History`: the stored tables as data frames."""

import json
import weakref
from collections.abc import Collection
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd
import sqlalchemy as sa

from fsops.alerts.incident import Incident
from fsops.errors import InputError, did_you_mean
from fsops.history import tables
from fsops.history.alerts import alerts
from fsops.history.counts import prune_counts
from fsops.history.database import Database
from fsops.history.decisions import accept_incident, snooze_incident
from fsops.history.incidents import incidents
from fsops.history.monitors import monitors, read_definitions
from fsops.history.packing import unpack_columns
from fsops.history.performance import performance, read_advice
from fsops.history.selections import key_in_use, reasons, selections
from fsops.history.types import Blob, Instant
from fsops.scoring.window import WHOLE
from fsops.windows import Moment, to_utc

_FIRST = ["monitor", "segment", "window_start", "window_end"]
_BEST_FIRST = ["window_end", "segment", "rank", "feature"]


class History:
    """Reads a history database. A time without an offset is in UTC.

    Every method takes a monitor's name. `since` keeps the windows that end after it, and `as_of` those that end by it.
    Each gives the rows of one set of settings: those that ran last, unless `settings` gives another key.
    """

    def __init__(self, url: str | sa.URL | sa.Engine) -> None:
        self._db = Database(url)
        weakref.finalize(self, self._db.close)

    def monitors(self) -> list[str]:
        return sorted(name for (name,) in self._db.fetch(sa.select(monitors.c.monitor).distinct()))

    def settings(self, monitor: str) -> dict[str, dict[str, Any]]:
        """What each settings key stands for. The one that ran last comes first."""
        return {each.key: each.settings for each in read_definitions(self._db, monitor)}

    def scores(
        self,
        monitor: str,
        *,
        since: Moment | None = None,
        as_of: Moment | None = None,
        segment: str | None = WHOLE,
        settings: str | None = None,
    ) -> pd.DataFrame:
        """A row for each window and feature, oldest window first, then best first. `segment=None` gives them all."""
        columns = _shown(tables.scores)
        keys = [tables.windows.c[name] for name in (*_FIRST, "settings")]
        query = self._query(tables.windows, [*keys, tables.windows.c.scores], monitor, settings, since, as_of, segment)
        values: dict[str, list[Any]] = {column.name: [] for column in columns}
        for row in self._db.fetch(query):
            own = unpack_columns(row.scores)
            for name, column in values.items():
                column += own[name] if name in own else [getattr(row, name)] * len(own["feature"])
        return _typed(pd.DataFrame(values), columns).sort_values(_BEST_FIRST, ignore_index=True)

    def scores_under(self, monitor: str, settings: str) -> pd.DataFrame:
        """The scores of all segments that were made under one settings key."""
        if settings not in (known := self.settings(monitor)):
            raise InputError(f"{monitor!r} has no scores under the key {settings!r}. {did_you_mean(settings, known)}")
        return self.scores(monitor, segment=None, settings=settings)

    def windows(
        self,
        monitor: str,
        *,
        since: Moment | None = None,
        as_of: Moment | None = None,
        segment: str | None = WHOLE,
        settings: str | None = None,
    ) -> pd.DataFrame:
        """A row for each window, with its reference and its numbers of rows."""
        return self._frame(tables.windows, monitor, settings, since, as_of, segment)

    def alerts(
        self, monitor: str, *, since: Moment | None = None, as_of: Moment | None = None, settings: str | None = None
    ) -> pd.DataFrame:
        """A row for each alert of each window, whether or not it was sent."""
        return self._frame(alerts, monitor, settings, since, as_of)

    def selections(
        self, monitor: str, *, since: Moment | None = None, as_of: Moment | None = None, settings: str | None = None
    ) -> pd.DataFrame:
        """A row for each window, with its `features` and their scores. The last holds the selection in use."""
        table = self._frame(selections, monitor, settings or self._key_in_use(monitor), since, as_of)
        return table.assign(features=table["features"].map(json.loads), notes=table["notes"].map(json.loads))

    def reasons(
        self, monitor: str, *, since: Moment | None = None, as_of: Moment | None = None, settings: str | None = None
    ) -> pd.DataFrame:
        """A row for each window and feature, saying why it was selected or not."""
        return self._frame(reasons, monitor, settings or self._key_in_use(monitor), since, as_of)

    def incidents(self, monitor: str, *, since: Moment | None = None, as_of: Moment | None = None) -> pd.DataFrame:
        """A row for each incident, under any settings. `window_end` is that of the last window in which it held."""
        table = self._frame(incidents, monitor, None, since, None)
        table = table if as_of is None else table[table["since"] < _utc(as_of)].reset_index(drop=True)
        return table.assign(features=table["features"].map(json.loads))

    def accept(self, monitor: str, incident: str, *, features: Collection[str] = ()) -> Incident:
        """Take what an incident found as the new normal: all of it, or only that in some `features`."""
        return accept_incident(self._db, monitor, incident, features)

    def snooze(self, monitor: str, incident: str, until: Moment) -> Incident:
        """Send nothing of an open incident before that time. It still fails `fail_on_drift`."""
        return snooze_incident(self._db, monitor, incident, _utc(until))

    def performance(
        self, monitor: str, *, since: Moment | None = None, as_of: Moment | None = None, segment: str | None = WHOLE
    ) -> pd.DataFrame:
        """A row for each window, with the model's realised and estimated score, whichever settings made it."""
        table = self._frame(performance, monitor, None, since, as_of, segment)
        advised = read_advice(self._db, monitor, segment, max(table["window_end"])) if len(table) else set()
        keys = zip(table["window_end"], table["segment"], strict=True)
        table["worth_retraining"] = pd.Series([key in advised for key in keys], table.index, bool)
        return table.assign(costs=table["costs"].map(json.loads), broken=table["broken"].map(json.loads))

    def prune(self, monitor: str, before: Moment) -> int:
        """Drop the counts of windows that end by `before`, unless alerts need them. Returns how many lost them."""
        return prune_counts(self._db, monitor, _utc(before))

    def _key_in_use(self, monitor: str) -> str | None:
        """A selection outlives an edit, so it may date from earlier settings than the last."""
        return next((key_in_use(self._db, monitor, last.label) for last in read_definitions(self._db, monitor)), None)

    def _frame(
        self,
        table: sa.Table,
        monitor: str,
        settings: str | None,
        since: Moment | None,
        as_of: Moment | None,
        segment: str | None = None,
    ) -> pd.DataFrame:
        columns = _shown(table)
        rows = self._db.fetch(self._query(table, columns, monitor, settings, since, as_of, segment))
        return _typed(pd.DataFrame(rows, columns=[column.name for column in columns]), columns)

    def _query(
        self,
        table: sa.Table,
        columns: list[sa.Column[Any]],
        monitor: str,
        settings: str | None,
        since: Moment | None,
        as_of: Moment | None,
        segment: str | None,
    ) -> sa.Select[Any]:
        query = sa.select(*columns).where(table.c.monitor == monitor).order_by(table.c.window_end, *table.primary_key)
        if "settings" in table.c and table is not performance:
            query = query.where(table.c.settings == (settings or next(iter(self.settings(monitor)), None)))
        if since is not None:
            query = query.where(table.c.window_end > _utc(since))
        if as_of is not None:
            query = query.where(table.c.window_end <= _utc(as_of))
        if segment is not None:
            query = query.where(table.c.segment == segment)
        return query


def _shown(table: sa.Table) -> list[sa.Column[Any]]:
    names = dict.fromkeys([*(name for name in _FIRST if name in table.c), *table.c.keys()])
    return [table.c[name] for name in names if not isinstance(table.c[name].type, Blob)]


def _typed(frame: pd.DataFrame, columns: list[sa.Column[Any]]) -> pd.DataFrame:
    """Without this, a column's type would depend on whether it happens to hold a null."""
    dtypes = {Instant: "datetime64[us, UTC]", sa.Double: "float64", sa.Integer: "Int64"}
    return frame.astype(
        {own.name: dtype for own in columns for kind, dtype in dtypes.items() if isinstance(own.type, kind)}
    )


def _utc(moment: Moment) -> datetime:
    return to_utc(moment, ZoneInfo("UTC"))
