"""Features whose relation to the label, as learnt on earlier rows, fails on later ones.

A table of the label's mean in each of a feature's bins is learnt on one stretch of rows, and applied to the
others. The feature's harm there is how much worse the table predicts than no table would. One measure thus covers
a relation that ends, reverses or changes shape, and values that move without the label following them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsops.models.label import Label
from fsops.profiles.matrix import blocks
from fsops.scoring.relevance import PSEUDO_ROWS
from fsops.selection.policy import POLICY
from fsops.selection.sample import TimedSample
from fsops.selection.wording import Reason, Statement
from fsops.stats.contingency import contingency

# A stretch is two adjacent periods. Stretches overlap, so that a change anywhere has one wholly on either side.
_PERIODS = 16
# Each period is cut into blocks. Their spread gives standard errors that allow for rows being alike in time.
_BLOCKS = 4
_FEWEST_ROWS = 2 * _PERIODS * _BLOCKS
_BINS, _LEVELS = 10, 31
_NEIGHBOUR_WEIGHT = 0.25


class Failure(NamedTuple):
    reason: Statement
    row: int
    """Where in the sample the relation first failed."""
    severe: bool
    """A milder failure may be one that a model makes up for with other features, as it can for a season."""


class _Transfer(NamedTuple):
    """What a stretch's table does on other rows. All are shares of the label's variance."""

    learnt: np.ndarray
    """(features, stretches): what it explains within its own stretch."""
    expected: np.ndarray
    """(features, stretches, periods): what it would explain in that period, if it still held."""
    lost: np.ndarray
    """(features, stretches, periods): how far it falls short of that."""
    error: np.ndarray
    """(features, stretches, stretches): the standard error of `lost`."""


def find_failures(sample: TimedSample, names: Sequence[str]) -> dict[str, Failure]:
    """For those of `names` whose relation has failed beyond noise, the most harmful first."""
    rows, newest = len(sample.times), sample.newest_rows.start
    if rows < _FEWEST_ROWS or not names:
        return {}
    # The newest rows make the last stretch, so that a change in the newest window shows at once.
    earlier = np.linspace(0, newest, (_PERIODS - 2) * _BLOCKS, endpoint=False)
    starts = np.concatenate([earlier, np.linspace(newest, rows, 2 * _BLOCKS, endpoint=False)]).astype(int)
    matrix = sample.matrix_of(names)
    block_of = starts.searchsorted(np.arange(rows), "right") - 1
    transfer = _transfer(matrix.codes(_BINS, _LEVELS), matrix.is_category, sample.label, block_of)

    ahead = np.arange(_PERIODS - 1) - np.arange(_PERIODS - 1)[:, None]
    expected, learnt = _stretches(transfer.expected, 2), transfer.learnt[..., None]
    # Real relations change slowly, so more is forgiven the further apart two stretches are.
    lost = _stretches(transfer.lost, 2) - POLICY.drift * (np.abs(ahead) - 2)
    # Squared error with the table, less that without. A table that half holds does neither good nor harm.
    harm = 2 * lost - expected
    failed = (harm > POLICY.least_harm) & (lost > POLICY.deviations_to_fail * transfer.error) & (learnt > 0)
    # A relation may be new, so on earlier rows a table fails only by pointing the wrong way.
    failed &= (ahead >= 2) | ((ahead <= -2) & (lost - expected > POLICY.misleading * learnt))
    surely_lost = np.where(failed, lost - POLICY.deviations_off_loss * transfer.error, -np.inf).max(axis=(1, 2))
    large = (np.triu(failed) & (lost > POLICY.severe_loss)).any(axis=1)
    repeated = (np.diff(large.astype(int), prepend=0) > 0).sum(axis=1) >= POLICY.repeated_breaks

    failures = {}
    for at in sorted(np.flatnonzero(failed.any(axis=(1, 2))).tolist(), key=lambda at: -surely_lost[at]):
        if turn := _turn(_Transfer(*(part[at] for part in transfer)), failed[at]):
            code, period, before, after = turn
            row = int(starts[period * _BLOCKS])
            reason = code(when=sample.describe_time(row), before=before, after=after)
            failures[names[at]] = Failure(reason, row, bool(surely_lost[at] > POLICY.severe_loss or repeated[at]))
    return failures


def _turn(transfer: _Transfer, failed: np.ndarray) -> tuple[Reason, int, float, float] | None:
    """How and in which period one feature's relation turned, and what a table explained on either side of that."""
    explained = transfer.expected - transfer.lost
    if not (forward := np.triu(failed)).any():
        earlier, source = np.argwhere(failed.T)[-1]
        return Reason.CHANGED, earlier + 2, explained[source, earlier : earlier + 2].mean(), transfer.learnt[source]
    later = int(forward.any(axis=0).argmax())
    source = np.where(forward[:, later], transfer.learnt, 0).argmax()
    learnt = transfer.learnt[source]
    turn = later + int(explained[source, later] > learnt / 2)
    held, expected = explained[source, turn:] / learnt, transfer.expected[source, turn:] / learnt
    if _was_a_lapse(held, expected):
        return None
    after = held[:2].mean()
    return Reason.REVERSED if after < -0.5 and expected[0] > 0.5 else Reason.FAILED, turn, learnt, after * learnt


def _was_a_lapse(held: np.ndarray, expected: np.ndarray) -> bool:
    """Whether the relation was only absent, once and briefly, and has held since. Both are its parts in each period."""
    length = np.flatnonzero(held <= 0.5).max(initial=0) + 1
    return bool(
        length <= min(POLICY.lapse_periods, len(held) - 2) and held.min() > -0.5 and expected[:length].min() > 0.5
    )


def _transfer(codes: np.ndarray, is_category: np.ndarray, label: Label, block_of: np.ndarray) -> _Transfer:
    """A bin's effect is its mean label in a period, less the period's. A change in that is no feature's fault."""
    period_of, first = block_of // _BLOCKS, np.arange(_PERIODS - 1)
    # Classes weigh the same, so that one set of thresholds serves whatever their shares are.
    weights = np.ones(len(block_of)) if label.numeric else 1 / label.sizes[label.classes]
    weights /= weights.mean()
    sizes, targets = np.bincount(period_of, weights), label.outputs()[0]
    targets = targets / (targets.std() or 1)

    def period_means(values: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(period_of, weights * each) / sizes for each in values])

    # These are (outputs, periods), or (outputs, stretch learnt from, period applied to).
    means = period_means(targets)
    centred = targets - means[:, period_of]
    variance = period_means(centred**2) + 1e-12
    mean_moved = means[:, None] - _stretches(means, 1)[:, :, None]
    variance_left = np.minimum(variance[:, None] / _stretches(variance, 1)[:, :, None], 1)
    # The variance of a stretch's mean, were the rows independent. The outputs of several classes err together.
    noise = _stretches(period_means(weights * centred**2) / sizes, 1) / 2 * min(len(targets), 2)
    shape = (_PERIODS * _BLOCKS, int(codes.max()) + 1)
    block_sizes = np.bincount(block_of, weights)[:, None]

    def measure(block: slice) -> _Transfer:
        counts = contingency(codes[block], period_of, (_PERIODS, shape[1]), weights)[:, None]
        sums = np.stack([contingency(codes[block], block_of, shape, weights * each) for each in centred], axis=1)
        by_period = (*sums.shape[:2], _PERIODS, _BLOCKS, -1)
        effects = _effects(sums.reshape(by_period).sum(axis=3), counts, is_category[block])
        # (features, outputs, period learnt from, period applied to, block): the covariance of effects and label.
        covariance = (effects @ (sums / block_sizes).mT).reshape(*effects.shape[:3], _PERIODS, _BLOCKS)
        # What holds within a stretch is measured from each of its periods to the other, and so is free of overfitting.
        within = np.concatenate([covariance[:, :, first, first + 1], covariance[:, :, first + 1, first]], axis=-1)
        explained = _stretches(covariance, 2).sum(axis=1)

        # The mean and the variance of each stretch's predictions in each period.
        table, bin_shares = _stretches(effects, 2), (counts / sizes[:, None]).mT
        level = table @ bin_shares
        spread = (table**2 @ bin_shares - level**2).clip(0)
        own_level, own_spread = (_stretches(each, 3)[..., first, first, None] for each in (level, spread + 1e-12))
        # Less is expected where the telling values are rare, as rain is on a dry day, or where the label varies less.
        expected = np.minimum(spread / own_spread, 1) * variance_left
        # Values that have moved predict a move of the label's mean, and as far as that fails to come, they mislead.
        bias = level - own_level - np.clip(level - own_level, np.minimum(mean_moved, 0), np.maximum(mean_moved, 0))
        is_sparse = counts.sum(axis=2).max(axis=2) >= POLICY.sparse_share * sizes.sum()
        at_stake = expected + np.where(is_sparse[..., None, None], 0, bias**2 / own_spread / 2 * variance_left)
        promised = np.einsum("fosp,fosb->fspb", at_stake, within)

        in_stretch = np.concatenate([explained[:, :, :-1], explained[:, :, 1:]], axis=-1)
        of_blocks = (2 * _stretches(promised, 2).var(axis=-1, ddof=1) + in_stretch.var(axis=-1, ddof=1)) / (2 * _BLOCKS)
        of_rows = _stretches(spread, 3) * noise[:, None] + own_spread * noise[..., None] * _stretches(at_stake, 3) ** 2
        learnt = within.mean(axis=-1)
        parts = (
            learnt.sum(axis=1),
            (learnt[..., None] * expected).sum(axis=1).clip(0),
            promised.mean(axis=-1) - explained.mean(axis=-1),
            np.sqrt(np.maximum(of_blocks, of_rows.sum(axis=1))),
        )
        return _Transfer(*(part / variance.sum(axis=0).mean() for part in parts))

    cells = max(len(block_of), shape[0] * shape[1] * len(targets))
    return _Transfer(*map(np.concatenate, zip(*map(measure, blocks(len(codes), cells)), strict=True)))


def _effects(sums: np.ndarray, counts: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """Means by bin. A number's bin with few rows takes after its neighbours, as in a tree. Code 0 means missing."""
    bins = np.arange(sums.shape[-1])
    nearness = _NEIGHBOUR_WEIGHT ** np.abs(bins - bins[:, None]) * np.outer(bins > 0, bins > 0)
    prior = np.where(is_category[:, None, None, None], 0, sums @ nearness / (counts @ nearness + 1e-9))
    return (sums + PSEUDO_ROWS * prior) / (counts + PSEUDO_ROWS)


def _stretches(by_period: np.ndarray, axis: int) -> np.ndarray:
    """The mean of each two adjacent periods."""
    return (np.delete(by_period, 0, axis) + np.delete(by_period, -1, axis)) / 2
