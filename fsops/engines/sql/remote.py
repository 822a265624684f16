"""What the engines that count elsewhere share: bins are fitted here on a sample, and sent to where the rows are."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import Columns
from fsops.data.label import class_names
from fsops.data.rules import Rule, Violation
from fsops.data.sampling import Sample
from fsops.data.values import Column, as_text
from fsops.engines.base import MAX_SEGMENT_VALUES, Segment, check_segment_values
from fsops.engines.sql.rules import count_violations
from fsops.engines.sql.sampling import count_labels, count_values, draw, sample_windows
from fsops.engines.sql.table import SqlTable
from fsops.engines.sql.values import as_category, category_type, is_level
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
# All values of one segment column together get this many times the rows of the whole.
_SEGMENT_ALLOWANCE = 4
_READINGS = 3
_FEWEST_LABELS = 500


class RowsChangedError(UnavailableError):
    def __init__(self, source: SqlTable) -> None:
        super().__init__(f"The rows of {source.name} kept changing while they were counted. Try again after the load.")


@dataclass(frozen=True)
class _Side:
    """One side of a comparison, or one segment of that."""

    where: Expression | None
    rows: int
    labels: Counter[str | None]  # rows for each value of the label
    sample: list[pa.RecordBatch]

    @property
    def is_sampled_whole(self) -> bool:
        return sum(map(len, self.sample)) == self.rows


_NO_ROWS = _Side(None, 0, Counter(), [])


class RemoteEngine(ABC):
    def __init__(self, source: SqlTable, columns: Columns, settings: ScoringSettings) -> None:
        self._source, self._columns, self._settings = source, columns, settings
        self._fit_rows = min(FIT_ROWS, max(_FIT_CELLS // len(columns.features), _FEWEST_FIT_ROWS))
        # One comparison's reference is the next one's current window.
        self._whole = lru_cache(maxsize=3)(self._sample_whole)

    @abstractmethod
    def count(self, where: Expression, bins: Bins, sample: Sequence[pa.RecordBatch]) -> Profile:
        """The rows that meet a condition, under given bins. `sample` holds some of them, or none.

        Raises `RowsChangedError` on a class that the bins lack, whose rows would pass for unlabelled.
        """

    def compare(self, reference: Sequence[Window], current: Window) -> dict[Segment | None, Comparison]:
        """A reading takes several statements, and rows may change between them. If they disagree, it starts again."""
        for _ in range(_READINGS - 1):
            with suppress(RowsChangedError):
                if _segments_add_up(found := self._read(reference, current), self._columns.segments):
                    return found
            self._whole.cache_clear()
        # Late rows may never stop coming. Each comparison is right by itself, and a later run counts the rest.
        return self._read(reference, current)

    def _read(self, reference: Sequence[Window], current: Window) -> dict[Segment | None, Comparison]:
        after = self._whole((current,))
        if after.where is None:
            return {}
        before = self._whole(tuple(reference))
        found: dict[Segment | None, Comparison] = {None: self._compare(before, after, self._columns)}
        has_classes = found[None].bins.classes.edges is None
        for column in self._columns.segments:
            old, new = (self._sample_segments(side, column, has_classes) for side in (before, after))
            for value, part in new.items():
                segment, earlier = Segment(column, value), old.get(value, _NO_ROWS)
                columns = segment.columns(self._columns)
                if earlier.is_sampled_whole and part.is_sampled_whole:
                    found[segment] = profile_pair(earlier.sample, part.sample, columns, self._settings)
                else:
                    found[segment] = self._compare(earlier, part, columns, has_classes)
        return found

    def sample(
        self,
        windows: Sequence[Window],
        max_rows: int,
        columns: Sequence[str] | None = None,
        *,
        labelled_only: bool = False,
    ) -> Sample:
        return sample_windows(self._source, self._columns, windows, max_rows, columns, labelled_only=labelled_only)

    def count_violations(self, window: Window, rules: Sequence[Rule]) -> list[Violation]:
        return count_violations(self._source, window, rules)

    def close(self) -> None:
        self._whole.cache_clear()

    def _sample_whole(self, windows: tuple[Window, ...]) -> _Side:
        if not windows:
            return _NO_ROWS
        labels, rows = count_labels(self._source, within := self._source.within(windows), self._columns.label)
        if not rows:
            return _NO_ROWS
        return _Side(
            within, rows, labels, list(draw(self._source, within, self._columns.needed, self._fit_rows / rows))
        )

    def _sample_segments(self, whole: _Side, column: str, has_classes: bool) -> dict[str | None, _Side]:
        if whole.where is None:
            return {}
        source, label = self._source, self._columns.label
        names = [column, label] if label and has_classes else [column]
        limit = (MAX_SEGMENT_VALUES + 1) * (len(whole.labels) if len(names) > 1 else 1)
        labels: dict[str | None, Counter[str | None]] = {}
        for (value, *key), rows in count_values(source, whole.where, names, limit).items():
            labels.setdefault(value, Counter())[key[0] if key else None] += rows
        check_segment_values(column, labels)

        quota = min(self._fit_rows, _SEGMENT_ALLOWANCE * self._fit_rows // len(labels))
        shares = {value: quota / counts.total() for value, counts in labels.items() if counts.total() > quota}
        batches = list(draw(source, whole.where, self._columns.needed, 1, column, shares))
        values = [as_text(batch.column(column)) for batch in batches]
        dialect, dtype = source.warehouse.dialect, source.schema.field(column).type
        category = as_category(dialect, source.value(column), dtype)
        return {
            value: _Side(
                whole.where & is_level(dialect, category, dtype, value),
                counts.total(),
                counts,
                [
                    batch.filter(pc.is_in(found, pa.array([value], found.type)))
                    for batch, found in zip(batches, values, strict=True)
                ],
            )
            for value, counts in labels.items()
        }

    def _compare(self, before: _Side, after: _Side, columns: Columns, has_classes: bool = True) -> Comparison:
        # The sample does not know the reference's true range, so the reference is counted first, to find it.
        bins = self._fit_bins(before, after, columns, has_classes)
        reference = Profile.empty(bins) if before.where is None else self.count(before.where, bins, before.sample)
        bins = _with_spans(bins, reference)
        assert after.where is not None
        current = self.count(after.where, bins, after.sample)
        if not current.total_rows:
            raise RowsChangedError(self._source)
        return Comparison(bins, reference, current)

    def _fit_bins(self, before: _Side, after: _Side, columns: Columns, has_classes: bool = True) -> Bins:
        fitted = profile_pair(before.sample, after.sample, replace(columns, label=None), self._settings).bins
        return _with_spans(Bins(fitted.features, self._fit_classes(before, after, has_classes)), Profile.empty(fitted))

    def _fit_classes(self, before: _Side, after: _Side, has_classes: bool) -> Classes:
        """Classes come from all rows, so that none is missed. The quantiles of a numeric label come from a sample."""
        label, settings = self._columns.label, self._settings
        if label is None:
            return Classes()
        if has_classes:
            values = to_array(list(before.labels + after.labels), category_type(self._source.schema.field(label).type))
            classes = fit_classes([[pa.table({label: values})]], label, settings)
            if classes.edges is None:
                return classes
        samples = [self._labels_of(side, label) for side in (before, after)]
        return fit_classes(samples, label, settings.model_copy(update={"label_kind": "numeric"}))

    def _labels_of(self, side: _Side, label: str) -> list[pa.RecordBatch]:
        """The side's sample, or where that holds few labels, one of labelled rows alone."""
        labelled = sum(pc.count(as_text(batch.column(label))).as_py() for batch in side.sample)
        if side.where is None or side.is_sampled_whole or labelled >= _FEWEST_LABELS:
            return side.sample
        where = side.where & self._source.label_or_null(label).is_not(None)
        rows = count_values(self._source, where, [])[()]
        return list(draw(self._source, where, self._columns.needed, self._fit_rows / rows)) if rows else []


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
