"""What is known of some windows before they are counted: their sizes, and a sample of each part."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from fsops.data.columns import Columns
from fsops.engines.base import Segment
from fsops.engines.sql.census import Size, take_census
from fsops.engines.sql.sampling import Shares, draw, sampler_shares
from fsops.engines.sql.table import SqlTable
from fsops.sources.sql.dialects.standard import Expression
from fsops.windows import Window

# All values of one segment column together get this many times the rows of the whole.
_SEGMENT_ALLOWANCE = 4


@dataclass(frozen=True)
class Side:
    """One side of a comparison, or one segment of that."""

    size: Size
    sample: list[pa.RecordBatch]
    labels: list[pa.RecordBatch]
    """The label alone. Where few rows have one, it is of more rows than `sample`."""
    drawn: list[pa.RecordBatch]
    """All its rows that were fetched. Rare classes have more than their share of these."""
    share: float

    def is_sampled_whole(self) -> bool:
        return self.share >= 1


NO_ROWS = Side(Size(0, Counter()), [], [], [], 1)


@dataclass(frozen=True)
class Reading:
    where: Expression
    sizes: dict[Segment | None, Size]
    shares: dict[Segment | None, float]
    by_label: Shares
    drawn: list[tuple[pa.RecordBatch, np.ndarray]]

    @classmethod
    def of(cls, source: SqlTable, columns: Columns, windows: Sequence[Window], fit_rows: int) -> Self | None:
        """None where the windows have no rows."""
        where = source.within(windows)
        if not (sizes := take_census(source, where, columns.label, columns.segments)):
            return None
        rows, values = sizes[None].rows, Counter(part.column for part in sizes if part)
        shares: dict[Segment | None, float] = {}
        for part, size in sizes.items():
            quota = _SEGMENT_ALLOWANCE * fit_rows // values[part.column] if part and rows > fit_rows else fit_rows
            shares[part] = min(quota, fit_rows) / size.rows
        by_label = sampler_shares(sizes[None], columns.label, fit_rows)
        wanted = [Shares(shares[None]), by_label]
        for column in columns.segments:
            thinned = {part.value: own for part, own in shares.items() if part and part.column == column and own < 1}
            wanted.append(Shares(1, column, thinned))
        drawn = [(batch, keys) for batch, keys in draw(source, where, columns.needed, wanted) if len(batch)]
        return cls(where, sizes, shares, by_label, drawn)

    def rows(self, shares: Shares) -> list[pa.RecordBatch]:
        return [batch.filter(shares.keeps(batch, keys)) for batch, keys in self.drawn]

    def side(self, part: Segment | None, label: str | None) -> Side:
        if part not in self.sizes:
            return NO_ROWS
        own = Shares(self.shares[part])
        of_labels = Shares(max(own.default, self.by_label.default))
        drawn = self.drawn
        if part:
            drawn = [(batch.filter(inside := part.holds(batch)), keys[inside]) for batch, keys in drawn]
        sample = [batch.filter(own.keeps(batch, keys)) for batch, keys in drawn]
        labels = [batch.select([label]).filter(of_labels.keeps(batch, keys)) for batch, keys in drawn if label]
        return Side(self.sizes[part], sample, labels, [batch for batch, _ in drawn], own.default)
