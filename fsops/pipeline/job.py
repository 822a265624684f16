"""What the stages of one run share. Each part opens when a stage first needs it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import pyarrow as pa
import sqlalchemy as sa

from fsops.data.columns import Columns, match_columns, plan_columns
from fsops.data.rules import Rule, check_rules, rules_of
from fsops.databases import parse_url
from fsops.engines import open_engine
from fsops.engines.base import Engine, Segment
from fsops.errors import SettingsError
from fsops.history.database import Database
from fsops.history.performance import read_series
from fsops.history.scores import features_ever_scored, stored_windows
from fsops.models.deployed import ModelError
from fsops.monitor import Monitor
from fsops.pipeline.model import ModelVersions
from fsops.pipeline.samples import WindowSamples
from fsops.profiles.profile import Comparison
from fsops.scoring.window import WHOLE
from fsops.sources import open_source
from fsops.sources.base import Source
from fsops.stores import without_credentials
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
        self._row_counts: dict[Window, tuple[int, int]] = {}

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
            if not (self._history or self.monitor.history.url):
                raise
            if not stored_windows(self.history, self.monitor):  # new settings may still name a column that has gone
                gone = features_ever_scored(self.history, self.monitor) - set(self.source.schema.names)
                self._plan(strict=True, gone=gone)
        return self._plan(strict=False)

    def _plan(self, *, strict: bool, gone: Iterable[str] = ()) -> Columns:
        monitor, schema, primary = self.monitor, self.source.schema, self.source.primary_key
        schema = pa.schema([*schema, *((name, pa.null()) for name in gone)]) if gone else schema
        # Part of a longer key may well be a feature, such as the shop in (shop, day). So may a key that is asked for.
        asked_for = match_columns(monitor.features.include, schema.names, "features.include", strict=False)
        keys = [*monitor.source.key, *(set(primary) - asked_for if len(primary) == 1 else ())]
        source = monitor.source
        # A prediction column that is not there is the model's failure, which must not stop the scores.
        exclude = match_columns(monitor.model.prediction_columns, schema.names, "model.prediction", strict=False)
        return plan_columns(
            schema,
            monitor.features.model_copy(update={"exclude": (*monitor.features.exclude, *exclude)}),
            label=source.label,
            time=source.time,
            keys=keys,
            segments=monitor.segments,
            strict=strict,
        )

    @cached_property
    def model(self) -> ModelVersions:
        return ModelVersions(self.monitor, self.source.schema.names, self.columns)

    def include_model_inputs(self, as_of: datetime) -> None:
        """Have the engine, which must not be open yet, also read the model's columns. This loads the model.

        It also loads the versions that served the windows whose labels were still to come.
        """
        columns, since = self.columns, self.monitor.windows.mature(as_of).start
        waiting = read_series(self.history, self.monitor, since, as_of, WHOLE) if self.monitor.model.uri else {}
        inputs: list[str] = []
        for version in dict.fromkeys([None, *(each.model_version for _, each in waiting.get(WHOLE, ()))]):
            with suppress(ModelError):  # the performance stage reports it
                watched = self.model.watched(version)
                inputs += [*watched.features, *watched.prediction]
        self.columns = replace(columns, model_inputs=tuple(dict.fromkeys(inputs)))

    @cached_property
    def engine(self) -> Engine:
        return self._cleanup.enter_context(closing(open_engine(self.monitor, self.source, self.columns)))

    @cached_property
    def history(self) -> Database:
        return self._cleanup.enter_context(closing(Database(self._history or self.monitor.history.address)))

    @cached_property
    def samples(self) -> WindowSamples:
        return WindowSamples(self.monitor, self.history, self.engine, self.columns)

    @cached_property
    def location(self) -> str:
        """Where the rows are, without credentials."""
        source = self.monitor.source
        if source.path:
            return without_credentials(source.path) if "://" in source.path else str(Path(source.path).resolve())
        if source.is_spark_connect:
            database = f"sc://{urlsplit(source.url or '').hostname}"
        else:
            url = self._warehouse.url if self._warehouse else parse_url(source.url or "", "source.url")
            is_file = url.get_backend_name() in ("sqlite", "duckdb") and url.database
            place = (
                Path(str(url.database)).resolve()
                if is_file
                else f"{url.host or ''}:{url.port or ''}/{url.database or ''}"
            )
            database = f"{url.get_backend_name()}://{place}"
        return f"{source.table or 'a query'} in {database}"

    @cached_property
    def time_range(self) -> tuple[datetime, datetime] | None:
        return self.source.time_range()

    def row_counts(self, window: Window) -> tuple[int, int]:
        """The window's rows, and those with a label. The source is asked once, and not of a window that was counted."""
        self.count_rows([window])
        return self._row_counts[window]

    def count_rows(self, windows: Iterable[Window]) -> None:
        """Ask for the `row_counts` of several windows at once, which a warehouse answers with one query."""
        if unknown := sorted(set(windows) - self._row_counts.keys()):
            self._row_counts.update(zip(unknown, self.source.counts(unknown), strict=True))

    def has_counted(self, window: Window) -> bool:
        return window in self._row_counts

    def compare(self, reference: Sequence[Window], current: Window) -> dict[Segment | None, Comparison]:
        """See `Engine.compare`."""
        found = self.engine.compare(reference, current)
        self._row_counts[current] = (0, 0)
        if whole := found.get(None):
            self._row_counts[current] = whole.current.total_rows, whole.current.labelled_rows
            if len(reference) == 1:
                self._row_counts[reference[0]] = whole.reference.total_rows, whole.reference.labelled_rows
        return found

    @cached_property
    def rules(self) -> list[Rule]:
        """The user's rules. One for a column that has gone since an earlier run is no mistake."""
        settings, features = self.monitor.alerts, self.columns.features
        try:
            check_rules(settings, features)
        except SettingsError:
            gone = features_ever_scored(self.history, self.monitor) - features.keys()
            check_rules(settings, features, gone)
        return rules_of(settings, features)

    def instant(self, moment: Moment | None) -> datetime:
        """A time as users give it: by default now, and without an offset in the monitor's zone."""
        return datetime.now(UTC) if moment is None else to_utc(moment, self.monitor.windows.zone)

    def describe(self, window: Window) -> str:
        return window.describe(self.monitor.windows.zone)
