"""What the engines that count elsewhere share: bins are fitted here on a sample, and sent to where the rows are."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import Columns
from fsops.data.label import class_names
from fsops.data.rules import Rule, Violation
from fsops.data.sampling import Sample, draw_sample
from fsops.data.spill import MemoryBudget, SpilledRows
from fsops.data.values import Column, as_text
from fsops.engines.base import Segment
from fsops.engines.sql.census import Size, take_census
from fsops.engines.sql.reading import NO_ROWS, Reading, Side
from fsops.engines.sql.rules import count_violations
from fsops.engines.sql.sampling import draw, sampler_shares, strata_of
from fsops.engines.sql.table import SqlTable
from fsops.engines.sql.values import category_type
from fsops.errors import UnavailableError
from fsops.profiles.bins import Bins, NumberBins
from fsops.profiles.classes import Classes, fit_classes
from fsops.profiles.counting import profile_pair
from fsops.profiles.profile import Comparison, Profile
from fsops.settings.scoring import ScoringSettings
from fsops.sources.sql.dialects.standard import Expression
from fsops.sources.sql.rows import to_array
from fsops.windows import Window

# The sample of each side of a comparison. A side with no more rows than this gets the local engine's very bins.
FIT_ROWS = 50_000
_FIT_CELLS = 5_000_000
_FEWEST_FIT_ROWS = 2000
_READINGS = 3


class RowsChangedError(UnavailableError):
    def __init__(self, source: SqlTable) -> None:
        super().__init__(f"The rows of {source.name} kept changing while they were counted. Try again after the load.")


class Part(NamedTuple):
    """How to count all rows, or those of one segment."""

    bins: Bins
    sample: Sequence[pa.RecordBatch] = ()
    """Some of its rows, or none."""
    labels: Sequence[str | None] = ()
    """The label's values among all its rows."""

    @classmethod
    def of(cls, bins: Bins, side: Side) -> "Part":
        return cls(bins, side.drawn, list(side.size.labels))


# All rows come first, under the key None.
Parts = Mapping[Segment | None, Part]


class RemoteEngine(ABC):
    def __init__(self, source: SqlTable, columns: Columns, settings: ScoringSettings) -> None:
        self._source, self._columns, self._settings = source, columns, settings
        self._fit_rows = min(FIT_ROWS, max(_FIT_CELLS // len(columns.features), _FEWEST_FIT_ROWS))
        # One comparison's reference is the next one's current window.
        self._reading = lru_cache(maxsize=3)(self._take_reading)

    @abstractmethod
    def count(self, where: Expression, parts: Parts) -> dict[Segment | None, Profile]:
        """The rows that meet a condition, for all parts in one pass, and for each under its own bins.

        Raises `RowsChangedError` on a class that the bins lack, whose rows would pass for unlabelled.
        """

    def compare(self, reference: Sequence[Window], current: Window) -> dict[Segment | None, Comparison]:
        """A reading takes several statements, and rows may change between them. If they disagree, it starts again."""
        for _ in range(_READINGS - 1):
            with suppress(RowsChangedError):
                if _segments_add_up(found := self._read(reference, current), self._columns.segments):
                    return found
            self._reading.cache_clear()
        # Late rows may never stop coming. Each comparison is right by itself, and a later run counts the rest.
        return self._read(reference, current)

    def samples(self, windows: Sequence[Window], max_rows: int, *, labelled_only: bool = False) -> list[Sample]:
        return [self._sample(window, max_rows, labelled_only) for window in windows]

    def count_violations(self, window: Window, rules: Sequence[Rule]) -> list[Violation]:
        return count_violations(self._source, window, rules)

    def close(self) -> None:
        self._reading.cache_clear()

    def _sample(self, window: Window, max_rows: int, labelled_only: bool) -> Sample:
        """The database thins each stratum to a little more than is needed, and the sampler draws from that."""
        source, label = self._source, self._columns.label
        size: Size | None = None
        batches: Iterable[pa.RecordBatch] = ()
        if max_rows <= self._fit_rows:  # the rows on which its bins are fitted are enough
            if reading := self._reading((window,)):
                size, batches = reading.sizes[None], reading.rows(reading.by_label)
        elif size := take_census(source, within := source.within([window]), label).get(None):
            shares = sampler_shares(size, label, max_rows, labelled_only=labelled_only)
            batches = (batch for batch, _ in draw(source, within, self._columns.needed, [shares]))
        known = size and strata_of(size, labelled_only=labelled_only)
        with SpilledRows(MemoryBudget()) as fetched:
            for batch in filter(len, batches):
                fetched.append(batch)
            return draw_sample(fetched.chunks, self._columns, max_rows, labelled_only=labelled_only, known=known)

    def _take_reading(self, windows: tuple[Window, ...]) -> Reading | None:
        return Reading.of(self._source, self._columns, windows, self._fit_rows) if windows else None

    def _read(self, reference: Sequence[Window], current: Window) -> dict[Segment | None, Comparison]:
        if not (new := self._reading((current,))):
            return {}
        old, label = self._reading(tuple(reference)), self._columns.label
        found: dict[Segment | None, Comparison] = {}
        earlier: dict[Segment | None, Part] = {}
        later: dict[Segment | None, Part] = {}
        for segment in new.sizes:
            before, after = old.side(segment, label) if old else NO_ROWS, new.side(segment, label)
            columns = segment.columns(self._columns) if segment else self._columns
            if not (before.is_sampled_whole() and after.is_sampled_whole()):
                bins = self._fit_bins(before, after, columns, later[None].bins.classes if segment else None)
                earlier[segment], later[segment] = Part.of(bins, before), Part.of(bins, after)
            elif any(map(len, after.sample)):
                found[segment] = profile_pair(before.sample, after.sample, columns, self._settings)
        if later:
            # The sample does not know the reference's true range, so the reference is counted first, to find it.
            references = self.count(old.where, earlier) if old else {}
            references = {key: references.get(key) or Profile.empty(part.bins) for key, part in earlier.items()}
            later = {key: part._replace(bins=_with_spans(part.bins, references[key])) for key, part in later.items()}
            for key, counted in self.count(new.where, later).items():
                if counted.total_rows:
                    found[key] = Comparison(later[key].bins, references[key], counted)
        if found.keys() != new.sizes.keys():
            raise RowsChangedError(self._source)
        return {segment: found[segment] for segment in new.sizes}

    def _fit_bins(self, before: Side, after: Side, columns: Columns, of_whole: Classes | None = None) -> Bins:
        fitted = profile_pair(before.sample, after.sample, replace(columns, label=None), self._settings).bins
        return _with_spans(Bins(fitted.features, self._fit_classes(before, after, of_whole)), Profile.empty(fitted))

    def _fit_classes(self, before: Side, after: Side, of_whole: Classes | None) -> Classes:
        """Classes come from all rows, so that none is missed. The quantiles of a numeric label come from a sample."""
        label, settings = self._columns.label, self._settings
        if label is None:
            return Classes()
        if of_whole is None or of_whole.edges is None:
            dtype = category_type(self._source.schema.field(label).type)
            values = to_array(list(before.size.labels + after.size.labels), dtype)
            classes = fit_classes([[pa.table({label: values})]], label, settings)
            if classes.edges is None:
                return classes
        numeric = settings.model_copy(update={"label_kind": "numeric"})
        classes = fit_classes([before.labels, after.labels], label, numeric)
        return of_whole if of_whole and not classes.names else classes  # a segment's sample may have no label


def has_new_class(labels: Column, classes: Classes) -> bool:
    if classes.edges is not None:
        return False
    return not set(class_names(as_text(pc.unique(labels))).drop_null().to_pylist()) <= set(classes.names)


def _segments_add_up(found: dict[Segment | None, Comparison], columns: Sequence[str]) -> bool:
    totals: dict[str | None, np.ndarray] = defaultdict(lambda: np.zeros(2, np.int64))
    for segment, comparison in found.items():
        totals[segment.column if segment else None] += comparison.current.total_rows, comparison.current.labelled_rows
    return all(np.array_equal(totals[column], totals[None]) for column in columns)


def _with_spans(bins: Bins, reference: Profile) -> Bins:
    spans = zip(reference.overall.low.tolist(), reference.overall.high.tolist(), strict=True)
    features = {
        name: NumberBins.within(feature.edges, span) if isinstance(feature, NumberBins) else feature
        for (name, feature), span in zip(bins.features.items(), spans, strict=True)
    }
    return Bins(features, bins.classes)
