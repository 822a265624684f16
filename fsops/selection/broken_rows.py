"""Windows in which a feature's values were broken, or merely quiet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pyarrow as pa

from fsops.breaks.detection import find_breaks
from fsops.breaks.policy import Policy as BreakPolicy
from fsops.breaks.signs import Break
from fsops.breaks.summary import summarise
from fsops.profiles.matrix import Matrix
from fsops.selection.policy import POLICY
from fsops.selection.sample import TimedSample, equal_starts

_MOST_WINDOWS = 16
_ROWS_A_WINDOW = 2000
# Where two features stop agreeing, either may be at fault. The test of stability has the label to tell which.
_OF_OWN_VALUES = BreakPolicy(off=frozenset({"agreement", "smoothed"}))


@dataclass(frozen=True)
class Episode:
    """Consecutive windows in which a feature was broken. `last` is the time of their last row."""

    first: float
    last: float
    sign: str
    share: float
    """Of all the sample's rows, those that the break touched."""


def find_episodes(sample: TimedSample, names: Sequence[str]) -> dict[str, list[Episode]]:
    """Each window is held against those before it. A change that lasts is the feature's new state, and no episode."""
    starts = np.array([window.start for window in sample.windows])
    if len(starts) > _MOST_WINDOWS:
        starts = np.union1d(equal_starts(starts, _MOST_WINDOWS - 1), starts[-1:])
    windows = list(map(slice, starts, [*starts[1:], len(sample.times)]))
    kinds, time = {name: sample.columns.features[name] for name in names}, max(names, key=len) + " time"
    rows = sample.rows.select(names).append_column(time, pa.array(sample.times))
    drawn = (sample.thinned(np.arange(window.start, window.stop), _ROWS_A_WINDOW) for window in windows)
    summaries = [summarise(rows.take(at), kinds, weights=weights, time=time) for at, weights in drawn]
    breaks: list[dict[str, Break]] = []
    for at, summary in enumerate(summaries):
        found = find_breaks(summary, summaries[:at], _OF_OWN_VALUES, list(breaks))
        certain = {each.feature: each for each in found if each.certain and each.feature is not None}
        breaks.append({name: certain[name] for name in certain if not _is_calm(sample, name, windows[at])})

    episodes: dict[str, list[Episode]] = {}
    for name in sorted({name for broken in breaks for name in broken}):
        for is_broken, group in groupby(range(len(windows)), [name in broken for broken in breaks].__getitem__):
            run = list(group)
            if is_broken and len(run) <= max(POLICY.brief_share * len(windows), 1):
                first, last = sample.times[[windows[run[0]].start, windows[run[-1]].stop - 1]]
                touched = sum(min(breaks[at][name].share, 1) * (windows[at].stop - windows[at].start) for at in run)
                episode = Episode(first, last, breaks[run[0]][name].sign, touched / len(sample.times))
                episodes.setdefault(name, []).append(episode)
    return episodes


def _is_calm(sample: TimedSample, name: str, window: slice) -> bool:
    """Whether a sparse feature merely rests on its usual value more than it usually does, as rain on a dry day."""
    values = Matrix.of_table(sample.rows, {name: sample.columns.features[name]}).values[0]
    distinct, counts = np.unique(values, return_counts=True)
    usual = values == distinct[counts.argmax()]
    return bool(POLICY.sparse_share <= usual.mean() < usual[window].mean())


def without_broken_rows(sample: TimedSample, episodes: Mapping[str, Iterable[Episode]]) -> TimedSample:
    """With a missing value in place of each broken one."""
    rows = sample.rows
    for name, broken in episodes.items():
        mask = np.any([(each.first <= sample.times) & (sample.times <= each.last) for each in broken], axis=0)
        blanked = rows[name].take(pa.array(np.arange(len(mask)), mask=mask))
        rows = rows.set_column(rows.schema.get_field_index(name), name, blanked)
    return replace(sample, rows=rows) if episodes else sample


def is_quiet(sample: TimedSample, name: str) -> bool:
    """Whether one value throughout the newest window is this feature's nature, as with rain or a season."""
    values = np.nan_to_num(sample.matrix.values[sample.position[name]], nan=-np.inf)
    resting = values == values[-1]
    varies = np.concatenate([np.full(w.stop - w.start, (values[w] != values[w.start]).any()) for w in sample.windows])
    rested_elsewhere = (~varies & ~resting[-len(varies) :]).any()
    return bool(rested_elsewhere or not varies.any() or resting[-len(varies) :][varies].mean() >= POLICY.sparse_share)
