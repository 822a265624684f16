"""Each window's one sample: from memory, from `history.samples`, or else from the source."""

import logging
from collections.abc import Collection, Sequence
from functools import cached_property

import pyarrow as pa

from fsops.data.columns import Columns
from fsops.data.sampling import Sample, thin
from fsops.engines.base import Engine
from fsops.errors import FsopsError
from fsops.history.database import Database
from fsops.history.samples import KeptSample, SampleStore
from fsops.history.scores import StoredWindow, stored_windows
from fsops.monitor import Monitor
from fsops.selection.sample import rows_to_sample
from fsops.text import digest
from fsops.windows import Window

_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2_000_000, 1000, 20_000
_IN_MEMORY = 12
# These decide which rows a window has, and what their values are.
_READING = {"table", "query", "where", "time", "label", "timezone", "time_format", "time_parts", "csv", "files"}

_log = logging.getLogger(__name__)


class WindowSamples:
    def __init__(self, monitor: Monitor, db: Database, engine: Engine, columns: Columns) -> None:
        self._monitor, self._db, self._engine, self._columns = monitor, db, engine, columns
        self._in_memory: dict[Window, Sample] = {}
        self.rows_seen: dict[Window, int] = {}
        """How many rows each window had when its sample was drawn."""
        reading = monitor.source.model_dump(mode="json", include=_READING, exclude_defaults=True)
        self._origin = digest(reading)
        # Twice a window's share of the selection's rows, since windows differ in size and some rows have no label.
        share = rows_to_sample(monitor.selection.max_rows, len(columns.features)) // (monitor.windows.lookback + 1)
        self._size = max(min(max(_CELLS // len(columns.features), _FEWEST_ROWS), _MOST_ROWS), 2 * share)

    def of(self, window: Window) -> Sample:
        """Of labelled and unlabelled rows."""
        return self._of_all([window])[0]

    def at_hand(self, window: Window) -> Sample | None:
        """Its sample, if that takes no read."""
        return self._in_memory.get(window)

    def labelled(self, windows: Sequence[Window], max_rows: int, *, anew: bool = False) -> Sample:
        """At most `max_rows` labelled rows from across the windows. With `anew`, they all come from the source."""
        label = self._columns.label
        assert label is not None
        # Newest first, as those may still be in the engine's memory.
        parts = (self._from_source if anew else self._of_all)(sorted(windows, reverse=True))
        # Models work in NumPy's memory, which cannot use what Arrow has kept from reading.
        pa.default_memory_pool().release_unused()
        return thin(Sample.merge([part.labelled(label) for part in parts[::-1]], self._columns.time), label, max_rows)

    def draw(self, window: Window) -> None:
        """Take the sample anew from the source, for a window that is being counted."""
        self._remember(window, *self._from_source([window]))

    def follow(self, counted: Collection[Window], written: Collection[Window]) -> list[str]:
        """Keep the samples of the windows just written that later runs need, and expire the rest.

        Samples can be drawn again, so a store that fails stops no run. The result is a note to that effect, or none.
        """
        for window in set(counted) - set(written):
            self._in_memory.pop(window, None)
        if not self._monitor.history.samples:
            return []
        stored = stored_windows(self._db, self._monitor)
        labelled = [window for window, known in stored.items() if known.stage != "early"]
        # A replay of the past needs its own, beside those of the newest window.
        ends = [*labelled[-1:], *[window for window in labelled if window in written][-1:]]
        needed = {window for last in ends for window in self._monitor.windows.model_windows(last)}
        try:
            for window in needed & set(written):
                if self._is_as_stored(sample := self.of(window), stored[window]):
                    self._store.write(window, KeptSample(sample, self._origin, self._version(stored[window])))
            self._store.expire(needed)
        except FsopsError as error:
            return [f"No samples were kept, so later runs read the source instead. {error}"]
        return []

    @cached_property
    def _store(self) -> SampleStore:
        return SampleStore(self._monitor.history.samples or "", self._monitor.name)

    def _from_source(self, windows: Sequence[Window]) -> list[Sample]:
        return self._engine.samples(windows, self._size)

    def _of_all(self, windows: Sequence[Window]) -> list[Sample]:
        found = {window: self._in_memory[window] for window in windows if window in self._in_memory}
        lacking = [window for window in windows if window not in found]
        loaded = map(self._load, lacking) if self._monitor.history.samples else self._from_source(lacking)
        for window, sample in zip(lacking, loaded, strict=True):
            self._remember(window, found.setdefault(window, sample))
        return [found[window] for window in windows]

    def _load(self, window: Window) -> Sample:
        """From `history.samples`, where that is up to date."""
        stored, kept = stored_windows(self._db, self._monitor, window.end).get(window), self._read(window)
        has_all_columns = kept and set(self._columns.needed) <= set(kept.sample.rows.column_names)
        if kept and stored and has_all_columns and kept.version == self._version(stored):
            return self._with_needed_columns(kept.sample)
        (sample,) = self._from_source([window])
        if stored and self._is_as_stored(sample, stored):
            try:
                self._store.write(window, KeptSample(sample, self._origin, self._version(stored)))
            except FsopsError as error:
                _log.warning("A sample was not kept. %s", error)
        elif kept and kept.origin == self._origin and kept.sample.weights.sum() > sample.weights.sum() + 0.5:
            return self._with_needed_columns(kept.sample)  # the source has dropped rows that the sample still has
        return sample

    def _read(self, window: Window) -> KeptSample | None:
        try:
            return self._store.read(window)
        except FsopsError as error:
            _log.warning("A sample is read from the source instead. %s", error)
            return None

    def _with_needed_columns(self, sample: Sample) -> Sample:
        rows, names = sample.rows, set(sample.rows.column_names)
        columns = {name: rows[name] if name in names else pa.nulls(len(rows)) for name in self._columns.needed}
        return Sample(pa.table(columns), sample.weights)

    def _version(self, stored: StoredWindow) -> str:
        settings = [self._monitor.settings_key, self._monitor.segments, self._size, self._columns.features]
        return digest([*settings, stored.rows, stored.labelled_rows, stored.revision])

    @staticmethod
    def _is_as_stored(sample: Sample, stored: StoredWindow) -> bool:
        return stored.stage != "early" and round(sample.weights.sum()) == stored.rows

    def _remember(self, window: Window, sample: Sample) -> None:
        self._in_memory.pop(window, None)
        self._in_memory[window] = sample
        self.rows_seen[window] = round(sample.weights.sum())
        if len(self._in_memory) > _IN_MEMORY:
            del self._in_memory[next(iter(self._in_memory))]
