"""What the engines that count elsewhere share: bins are fitted here on a sample, and sent to where the rows are."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from fsops.data.columns import Columns
from fsops.data.sampling import TOO_MANY_CLASSES, UNLABELLED, Sample, Sampler, Strata, least_rows, stratum_sizes
from fsops.data.spill import MemoryBudget, SpilledRows
from fsops.data.values import as_text
from fsops.engines.base import MAX_SEGMENT_VALUES, Segment, check_segment_values
from fsops.engines.sql.sampling import draw, take_census
from fsops.engines.sql.values import as_category, category_type, is_level
from fsops.profiles.bins import Bins, NumberBins
from fsops.profiles.classes import Classes, fit_classes
from fsops.profiles.counting import profile_pair
from fsops.profiles.profile import Comparison, Profile
from fsops.settings.scoring import ScoringSettings
from fsops.sources.sql.dialects.standard import Expression
from fsops.sources.sql.rows import to_array
from fsops.sources.sql.source import SqlSource
from fsops.sources.sql.warehouse import by_position
from fsops.windows import Window

# The sample of each side of a comparison. A side with no more rows than this gets the local engine's very bins.
FIT_ROWS = 50_000
_FIT_CELLS = 5_000_000
_FEWEST_FIT_ROWS = 2000
# All values of one segment column together get this many times the rows of the whole.
_SEGMENT_ALLOWANCE = 4
# More than there may be classes, even if each has several spellings.
_MOST_LABELS = 2000


@dataclass(frozen=True)
class _Part:
    """One side of a comparison, or one segment of that."""

    where: Expression | None
    labels: Counter[str | None]  # rows for each value of the label
    sample: list[pa.RecordBatch]


_NO_ROWS = _Part(None, Counter(), [])


class RemoteEngine(ABC):
    def __init__(self, source: SqlSource, columns: Columns, settings: ScoringSettings) -> None:
        self._source, self._columns, self._settings = source, columns, settings
        self._fit_rows = min(FIT_ROWS, max(_FIT_CELLS // len(columns.features), _FEWEST_FIT_ROWS))
        # One comparison's reference is the next one's current window.
        self._whole = lru_cache(maxsize=3)(self._sample_whole)

    @abstractmethod
    def count(self, where: Expression, bins: Bins, sample: Sequence[pa.RecordBatch]) -> Profile:
        """The rows that meet a condition, under given bins. `sample` holds some of them, or none."""

    def compare(self, reference: Sequence[Window], current: Window) -> dict[Segment | None, Comparison]:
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
                if all(sum(map(len, side.sample)) == side.labels.total() for side in (earlier, part)):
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
        source, label, strata = self._source, self._columns.label, Strata()
        if not windows:
            return Sampler(self._columns, max_rows, columns).finish()
        labels, rows = self._census(within := source.within(windows))
        codes = strata.of(pa.array(list(labels), pa.large_string()))
        sizes = stratum_sizes(codes, list(labels.values()))
        sizes[TOO_MANY_CLASSES] += rows - labels.total()
        if labelled_only:
            sizes[UNLABELLED] = 0
        sampler = Sampler(self._columns, max_rows, columns, labelled_only=labelled_only, known=(strata, sizes))
        if sizes.any():
            share, shares = _shares_to_fetch(sizes, max_rows)
            by_label = {value: shares[code] for value, code in zip(labels, codes, strict=True) if shares[code] != share}
            by_label[None] = shares[UNLABELLED]
            share = share if label else shares[UNLABELLED]
            with SpilledRows(MemoryBudget()) as fetched:
                for batch in draw(source, within, self._columns.needed, share, label, by_label):
                    fetched.append(batch)
                sampler.add(fetched.chunks)
        return sampler.finish()

    def close(self) -> None:
        self._whole.cache_clear()

    def _census(self, where: Expression) -> tuple[Counter[str | None], int]:
        """The rows for each value of the label, and the rows in all. Of too many values, only some are listed."""
        source, label = self._source, self._columns.label
        census = take_census(source, where, [label] if label else [], _MOST_LABELS)
        labels = Counter({key[0] if key else None: rows for key, rows in census.items()})
        if label is None or len(labels) < _MOST_LABELS:
            return labels, labels.total()
        counts = by_position([sa.func.count(), sa.func.count(source.label_or_null(label))])
        rows, labelled = map(int, source.warehouse.rows(source.rows_where(where).add_columns(*counts))[0])
        labels[None] = rows - labelled
        return labels, rows

    def _sample_whole(self, windows: tuple[Window, ...]) -> _Part:
        if not windows:
            return _NO_ROWS
        labels, rows = self._census(within := self._source.within(windows))
        if not rows:
            return _NO_ROWS
        return _Part(within, labels, list(draw(self._source, within, self._columns.needed, self._fit_rows / rows)))

    def _sample_segments(self, whole: _Part, column: str, has_classes: bool) -> dict[str | None, _Part]:
        if whole.where is None:
            return {}
        source, label = self._source, self._columns.label
        names = [column, label] if label and has_classes else [column]
        limit = (MAX_SEGMENT_VALUES + 1) * (len(whole.labels) if len(names) > 1 else 1)
        labels: dict[str | None, Counter[str | None]] = {}
        for (value, *key), rows in take_census(source, whole.where, names, limit).items():
            labels.setdefault(value, Counter())[key[0] if key else None] += rows
        check_segment_values(column, labels)

        quota = min(self._fit_rows, _SEGMENT_ALLOWANCE * self._fit_rows // len(labels))
        shares = {value: quota / counts.total() for value, counts in labels.items() if counts.total() > quota}
        batches = list(draw(source, whole.where, self._columns.needed, 1, column, shares))
        values = [as_text(batch.column(column)) for batch in batches]
        dialect, dtype = source.warehouse.dialect, source.schema.field(column).type
        category = as_category(dialect, source.value(column), dtype)
        return {
            value: _Part(
                whole.where & is_level(dialect, category, dtype, value),
                counts,
                [
                    batch.filter(pc.is_in(found, pa.array([value], found.type)))
                    for batch, found in zip(batches, values, strict=True)
                ],
            )
            for value, counts in labels.items()
        }

    def _compare(self, before: _Part, after: _Part, columns: Columns, has_classes: bool = True) -> Comparison:
        # The sample does not know the reference's true range, so the reference is counted first, to find it.
        bins = self._fit_bins(before, after, columns, has_classes)
        reference = Profile.empty(bins) if before.where is None else self.count(before.where, bins, before.sample)
        bins = _with_spans(bins, reference)
        assert after.where is not None
        return Comparison(bins, reference, self.count(after.where, bins, after.sample))

    def _fit_bins(self, before: _Part, after: _Part, columns: Columns, has_classes: bool = True) -> Bins:
        fitted = profile_pair(before.sample, after.sample, replace(columns, label=None), self._settings).bins
        return _with_spans(Bins(fitted.features, self._fit_classes(before, after, has_classes)), Profile.empty(fitted))

    def _fit_classes(self, before: _Part, after: _Part, has_classes: bool) -> Classes:
        """From the census, so that no class is missed. The quantiles of a numeric label come from the sample."""
        label, settings = self._columns.label, self._settings
        if label is None:
            return Classes()
        if has_classes:
            values = to_array(list(before.labels + after.labels), category_type(self._source.schema.field(label).type))
            classes = fit_classes([[pa.table({label: values})]], label, settings)
            if classes.edges is None:
                return classes
        return fit_classes([before.sample, after.sample], label, settings.model_copy(update={"label_kind": "numeric"}))


def _shares_to_fetch(sizes: np.ndarray, max_rows: int) -> tuple[float, list[float]]:
    """The share of the labelled rows, and of each stratum's, that leaves the sampler enough to choose from."""
    labelled, needed = sizes[1:].sum(), least_rows(sizes, max_rows)
    needed[UNLABELLED] = max(needed[UNLABELLED], max_rows - labelled)
    # Five standard deviations more than is needed, so that chance all but never leaves too few.
    wanted, rows = np.append(needed, max_rows), np.append(sizes, labelled)
    *shares, common = np.minimum((wanted + 5 * np.sqrt(wanted) + 25) / rows.clip(1), 1).tolist()
    unlabelled = shares[UNLABELLED] if sizes[UNLABELLED] else 0
    return common, [
        unlabelled,
        *(max(share, common) if least else common for share, least in zip(shares[1:], needed[1:], strict=True)),
    ]


def _with_spans(bins: Bins, reference: Profile) -> Bins:
    spans = zip(reference.overall.low.tolist(), reference.overall.high.tolist(), strict=True)
    features = {
        name: NumberBins.within(feature.edges, span) if isinstance(feature, NumberBins) else feature
        for (name, feature), span in zip(bins.features.items(), spans, strict=True)
    }
    return Bins(features, bins.classes)
