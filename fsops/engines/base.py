"""What every engine offers. Engines only count; the statistics are in `fsops.scoring`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsops.data.columns import Columns
from fsops.data.rules import Rule, Violation
from fsops.data.sampling import Sample
from fsops.data.spill import Chunk
from fsops.data.values import as_text
from fsops.errors import InputError
from fsops.profiles.profile import Comparison
from fsops.windows import Window

MAX_SEGMENT_VALUES = 300


class Segment(NamedTuple):
    """The rows in which a column has one value, given as `fsops.data.values.as_text` spells it."""

    column: str
    value: str | None

    def columns(self, columns: Columns) -> Columns:
        """Within a segment its own column is constant, so it is no feature there, unless it is the only one."""
        features = {name: kind for name, kind in columns.features.items() if name != self.column}
        return replace(columns, features=features or columns.features)

    def holds(self, rows: Chunk) -> np.ndarray:
        values = as_text(rows.column(self.column))
        return pc.is_in(values, pa.array([self.value], values.type)).to_numpy(zero_copy_only=False)

    def within(self, sample: Sample) -> Sample:
        return sample.filter(self.holds(sample.rows))


class Engine(Protocol):
    def compare(self, reference: Sequence[Window], current: Window) -> dict[Segment | None, Comparison]:
        """The counts of all rows, under the key None, and of each segment that has rows in the current window.

        Each has bins of its own. Where the current window has no rows, the result is empty.
        """

    def samples(self, windows: Sequence[Window], max_rows: int, *, labelled_only: bool = False) -> list[Sample]:
        """Of each window, at most `max_rows` rows with their weights, and the same ones every time."""

    def count_violations(self, window: Window, rules: Sequence[Rule]) -> list[Violation]:
        """For each rule in turn, over all the window's rows."""

    def close(self) -> None: ...


def check_segment_values(column: str, values: Collection[object]) -> None:
    if len(values) > MAX_SEGMENT_VALUES:
        raise InputError(
            f"segments: {column!r} has over {MAX_SEGMENT_VALUES} values in one window. "
            "Group them in a query, or segment by a coarser column."
        )
