"""What the stages of one run share. Each part opens when a stage first needs it."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import cached_property
from typing import Self

import sqlalchemy as sa

from fsops.data.columns import Columns, match_columns, plan_columns
from fsops.engines import open_engine
from fsops.engines.base import Engine
from fsops.errors import SettingsError
from fsops.history.database import Database
from fsops.history.scores import stored_stages
from fsops.monitor import Monitor
from fsops.sources import open_source
from fsops.sources.base import Source
from fsops.windows import Moment, Window, to_utc


class Job:
    """A monitor with its connections. `warehouse` and `history` are ready engines to use in place of its URLs."""

    def __init__(
        self,
        monitor: Monitor,
        *,
        warehouse: sa.Engine | None = None,
        history: sa.Engine | None = None,
        progress: Callable[[str], None] = lambda step: None,
    ) -> None:
        self.monitor = monitor
        self.progress = progress
        self._warehouse, self._history = warehouse, history
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @cached_property
    def source(self) -> Source:
        return self._cleanup.enter_context(closing(open_source(self.monitor, self._warehouse)))

    @cached_property
    def columns(self) -> Columns:
        try:
            return self._plan(strict=True)
        except SettingsError:
            # If these settings have worked before, no name is misspelt. A column has gone, which is for an alert.
            if not ((self._history or self.monitor.history.url) and stored_stages(self.history, self.monitor)):
                raise
        return self._plan(strict=False)

    def _plan(self, *, strict: bool) -> Columns:
        monitor, schema, primary = self.monitor, self.source.schema, self.source.primary_key
        # Part of a longer key may well be a feature, such as the shop in (shop, day). So may a key that is asked for.
        asked_for = match_columns(monitor.features.include, schema.names, "features.include", strict=False)
        keys = [*monitor.source.key, *(set(primary) - asked_for if len(primary) == 1 else ())]
        source = monitor.source
        return plan_columns(
            schema,
            monitor.features,
            label=source.label,
            time=source.time,
            keys=keys,
            segments=monitor.segments,
            strict=strict,
        )

    @cached_property
    def engine(self) -> Engine:
        return self._cleanup.enter_context(closing(open_engine(self.monitor, self.source, self.columns)))

    @cached_property
    def history(self) -> Database:
        return self._cleanup.enter_context(closing(Database(self._history or self.monitor.history.address)))

    def instant(self, moment: Moment | None) -> datetime:
        """A time as users give it: by default now, and without an offset in the monitor's zone."""
        return datetime.now(UTC) if moment is None else to_utc(moment, self.monitor.windows.zone)

    def describe(self, window: Window) -> str:
        return window.describe(self.monitor.windows.zone)
