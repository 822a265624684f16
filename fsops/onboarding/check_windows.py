"""How the rows of a source fall into windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median

import pyarrow as pa

from fsops.pipeline.job import Job
from fsops.settings.windows import WindowSettings
from fsops.sources.base import Source
from fsops.windows import Window

_SAMPLE_CELLS = 1_000_000
# Below this, sampling noise hides all but the largest drift.
FEW_ROWS = 200
_NEARLY_ALL = 0.95
_LOW_COVERAGE = 0.9


@dataclass(frozen=True)
class WindowCount:
    window: Window
    rows: int
    labelled_rows: int

    @property
    def label_coverage(self) -> float | None:
        return self.labelled_rows / self.rows if self.rows else None


def present(settings: WindowSettings, span: tuple[datetime, datetime]) -> datetime:
    """Now, unless no window of these rows is complete yet: then when the last will be."""
    now = datetime.now(UTC)
    return now if span[0] < settings.current(now).end else settings.due(settings.calendar.containing(span[1]))


def count_windows(
    source: Source, settings: WindowSettings, span: tuple[datetime, datetime], as_of: datetime, most: int
) -> list[WindowCount]:
    """Oldest first, the newest windows that lie within the source's span and are complete at `as_of`."""
    last = min(settings.current(as_of), settings.calendar.containing(min(span[1], as_of)))
    windows = [window for window in settings.calendar.ending_with(last, most) if window.end > span[0]]
    return [WindowCount(window, *count) for window, count in zip(windows, source.counts(windows), strict=True)]


def best_window(counts: Sequence[WindowCount], span: tuple[datetime, datetime]) -> Window | None:
    """For a first run: the newest with rows, passing over one that the data ends in the middle of."""
    filled = [count for count in counts if count.rows]
    if len(filled) > 2:
        before, last = filled[-2:]
        covered = (span[1] - last.window.start) / (last.window.end - last.window.start)
        # A few stray rows may reach the end of a window that is mostly empty.
        if last.rows < before.rows * (_NEARLY_ALL if covered < _NEARLY_ALL else 0.5):
            filled.pop()
    return filled[-1].window if filled else None


def sample_of(source: Source, windows: Sequence[Window], columns: Sequence[str]) -> dict[str, list[pa.Array]]:
    """Each column's first values in each window: enough to tell what it holds, and not for statistics."""
    found: dict[str, list[pa.Array]] = {name: [] for name in columns}
    for window in windows if columns else ():
        room = max(_SAMPLE_CELLS // len(columns), 100)
        for batch in source.read(window, columns):
            for name, values in zip(columns, batch[:room].columns, strict=True):
                found[name].append(values)
            if (room := room - len(batch)) <= 0:
                break
    return found


def window_warnings(
    job: Job, counts: Sequence[WindowCount], span: tuple[datetime, datetime], as_of: datetime
) -> Iterator[str]:
    settings = job.monitor.windows
    filled = [count for count in counts if count.rows]
    if span[1] < settings.current(as_of).start:
        yield (
            f"The rows end on {span[1].astimezone(settings.zone):%Y-%m-%d}, so the current window, "
            f"{job.describe(settings.current(as_of))}, is empty. Give `fsops run` an --as-of."
        )
    if gaps := len(counts) - len(filled):
        yield (
            f"{gaps} of these {len(counts)} windows are empty. A run for one of them fails, and the window after a "
            "gap is compared with the last one before it. Lengthen windows.every if such gaps are usual."
        )
    if filled and (usual := median(count.rows for count in filled)) < FEW_ROWS:
        yield f"A window has about {usual:.0f} rows, too few to show any but large drift. Lengthen windows.every."
    due = [count for count in filled if count.window <= settings.mature(as_of)]
    if job.columns.label and due and (coverage := due[-1].label_coverage or 0) < _LOW_COVERAGE:
        yield (
            f"Only {coverage:.0%} of the rows of {job.describe(due[-1].window)} have a label. "
            f"If labels arrive late, {'set' if settings.label_delay == '0' else 'lengthen'} windows.label_delay."
        )
