"""The engine that streams rows into this process and counts them here."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack

import numpy as np

from fsops.data.columns import Columns
from fsops.data.rules import Rule, Violation, count_violations
from fsops.data.sampling import Sample, draw_sample
from fsops.data.spill import MemoryBudget, SpilledRows
from fsops.data.values import as_text, encode
from fsops.engines.base import Segment, check_segment_values
from fsops.profiles.counting import profile_pair
from fsops.profiles.profile import Comparison
from fsops.settings.scoring import ScoringSettings
from fsops.sources.base import Source
from fsops.windows import Window


class LocalEngine:
    def __init__(self, source: Source, columns: Columns, settings: ScoringSettings) -> None:
        self._source, self._columns, self._settings = source, columns, settings
        self._budget = MemoryBudget()
        self._kept: dict[Window, SpilledRows] = {}
        self._compared: set[Window] = set()

    def compare(self, reference: Sequence[Window], current: Window) -> dict[Segment | None, Comparison]:
        self._compared = {*reference, current}
        self._make_room()
        after = self._rows(current)
        if not after.chunks:
            return {}
        before = [self._rows(window) for window in reference]
        rows = [chunk for stored in before for chunk in stored.chunks]
        found: dict[Segment | None, Comparison] = {
            None: profile_pair(rows, after.chunks, self._columns, self._settings)
        }
        for column in self._columns.segments:
            with ExitStack() as cleanup:
                new, old = self._split([after], column, cleanup), self._split(before, column, cleanup)
                for value, stored in new.items():
                    segment = Segment(column, value)
                    columns = segment.columns(self._columns)
                    found[segment] = profile_pair(old[value].chunks, stored.chunks, columns, self._settings)
        return found

    def samples(self, windows: Sequence[Window], max_rows: int, *, labelled_only: bool = False) -> list[Sample]:
        """Each is drawn on a thread while the next window is read, so that the source never waits."""
        drawn: list[Future[Sample]] = []
        with ThreadPoolExecutor(1) as pool:
            for window in windows:
                rows = self._rows(window).chunks
                wait(drawn)
                self._make_room(window)
                drawn.append(pool.submit(draw_sample, rows, self._columns, max_rows, labelled_only=labelled_only))
        self._make_room()
        return [sample.result() for sample in drawn]

    def count_violations(self, window: Window, rules: Sequence[Rule]) -> list[Violation]:
        return [count_violations(self._rows(window).chunks, rule) for rule in rules]

    def close(self) -> None:
        while self._kept:
            self._kept.popitem()[1].close()

    def _rows(self, window: Window) -> SpilledRows:
        if window not in self._kept:
            with ExitStack() as on_failure:
                stored = on_failure.enter_context(SpilledRows(self._budget))
                for batch in self._source.read(window, self._columns.needed):
                    stored.append(batch)
                on_failure.pop_all()
            self._kept[window] = stored
        return self._kept[window]

    def _make_room(self, *in_use: Window) -> None:
        """Drop windows, oldest reading first, but small ones stay for a lookback or a sample.

        Those just compared are needed again in a backfill. If large, they wait on disk, to leave room for the search.
        """
        for window in [window for window in self._kept if window not in in_use]:
            is_large = self._kept[window].size > 0
            if window not in self._compared and (is_large or self._budget.is_tight):
                self._kept.pop(window).close()
            elif is_large:
                self._kept[window].move_to_disk()

    def _split(
        self, windows: list[SpilledRows], column: str, cleanup: ExitStack
    ) -> defaultdict[str | None, SpilledRows]:
        """The rows by their value in a column."""
        parts: defaultdict[str | None, SpilledRows] = defaultdict(
            lambda: cleanup.enter_context(SpilledRows(self._budget))
        )
        for stored in windows:
            seen: set[str | None] = set()
            for batch in stored.batches():
                codes, levels = encode(as_text(batch.column(column)))
                seen.update(values := levels.to_pylist())
                check_segment_values(column, seen)
                for code, value in enumerate(values):
                    parts[value].append(batch.take(np.flatnonzero(codes == code)))
        return parts
