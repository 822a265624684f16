"""Features whose relation to the label, as learnt on earlier rows, fails on later ones.

This is the question that FGES asks of a feature alone: does what one stretch of rows teaches carry over to the next?
Real features often fail it merely because others moved. So it is asked again of what a model of the other features
leaves unexplained, and a feature is unstable only if it fails both times.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from fsops.models.label import Label
from fsops.models.model import Model
from fsops.profiles.matrix import blocks
from fsops.scoring.relevance import PSEUDO_ROWS
from fsops.selection.policy import Policy
from fsops.selection.sample import TimedSample
from fsops.selection.wording import Reason, Statement
from fsops.stats.contingency import contingency

# A stretch is two adjacent periods. Stretches overlap, so that a change anywhere has one wholly on either side.
_PERIODS = 16
# Each period is cut into blocks. Their spread gives standard errors that allow for rows being alike in time.
_BLOCKS = 4
_MOST_PERIODS_BETWEEN = 2
_FEWEST_ROWS = 2 * _PERIODS * _BLOCKS
_BINS, _LEVELS = 6, 31
_MOST_CLASSES = 12
_MODEL_FEATURES = 30


class _Transfer(NamedTuple):
    """Per feature, for each earlier stretch and each later one. Shares are of the residuals' variance."""

    expected: np.ndarray
    """The share that the earlier stretch's effects would explain of the later rows, if they still held."""
    explained: np.ndarray
    """The share that they do explain. It is negative where they point the wrong way."""
    error: np.ndarray
    """The standard error of the difference."""
    by_period: np.ndarray
    """(features, stretches, periods): `explained` for single periods."""

    def failures(self, least_share: float, deviations: float, policy: Policy) -> np.ndarray:
        apart = np.arange(_PERIODS - 1) - np.arange(_PERIODS - 1)[:, None] - 2
        lost = self.expected - self.explained
        failed = (self.expected > 0) & (self.explained < policy.failed_to * self.expected)
        certain = (lost > least_share) & (lost > deviations * self.error)
        return failed & certain & (apart >= 0) & (apart <= _MOST_PERIODS_BETWEEN)


def find_unstable(sample: TimedSample, names: Sequence[str], policy: Policy) -> dict[str, Statement]:
    """Those of `names`, which come best first, that are unstable, each with its reason."""
    rows, newest = len(sample.times), sample.newest_rows.start
    if rows < _FEWEST_ROWS or not names:
        return {}
    # The newest rows make the last stretch, so that a change in the newest window shows at once.
    earlier = np.linspace(0, newest, (_PERIODS - 2) * _BLOCKS, endpoint=False)
    starts = np.concatenate([earlier, np.linspace(newest, rows, 2 * _BLOCKS, endpoint=False)]).astype(int)
    block_of = starts.searchsorted(np.arange(rows), "right") - 1
    position = {name: at for at, name in enumerate(sample.names)}
    codes = sample.matrix.take([position[name] for name in names]).codes(_BINS, _LEVELS)
    targets, outputs, weights = _targets(sample.label)

    alone = _transfer(codes, targets, weights, block_of)
    failures = alone.failures(policy.lost_share_alone, policy.deviations_alone, policy)
    suspected = np.asarray(failures.any(axis=(1, 2)))
    if not suspected.any():
        return {}
    if others := list(compress(names, ~suspected))[:_MODEL_FEATURES]:
        label, kinds = sample.label, {name: sample.columns.features[name] for name in others}
        target = targets[0] if label.numeric else label.target
        model = Model(sample.rows, kinds, target, label.class_values, weights, rounds=policy.search_rounds)
        targets = targets - model.predict(model.encode.inputs).reshape(rows, -1).T[outputs]
    beside = _transfer(codes[suspected], targets, weights, block_of)
    confirmed = beside.failures(policy.lost_share_beside, policy.deviations_beside, policy).any(axis=(1, 2))
    severe = beside.failures(policy.severe_share, policy.deviations_beside, policy).any(axis=1)
    repeated = (np.diff(severe.astype(int), prepend=0) > 0).sum(axis=1) >= policy.repeated_breaks

    unstable = {}
    for at, is_repeated in zip(np.flatnonzero(suspected)[confirmed], repeated[confirmed], strict=True):
        later, before = np.argwhere(failures[at].T)[0]
        expected = alone.expected[at, before, later]
        held = alone.by_period[at, before] / expected
        turn = later + (held[later] > 0.5)
        after = held[turn : turn + 2].mean()
        if not _was_a_lapse(held[turn:], policy):
            reason, row = Reason.REVERSED if after < -0.5 else Reason.FAILED, starts[turn * _BLOCKS]
            evidence = {"before": expected, "after": after * expected, "row": row, "repeated": is_repeated}
            unstable[names[at]] = reason(when=sample.describe_time(row), **evidence)
    return unstable


def _was_a_lapse(held: np.ndarray, policy: Policy) -> bool:
    """Whether the relation was only absent, once and briefly, and has held since. `held` is its part in each period."""
    length = np.flatnonzero(held <= 0.5).max(initial=0) + 1
    return bool(length <= min(policy.brief_share * _PERIODS, len(held) - 2) and held.min() > -0.5)


def _targets(label: Label) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(outputs, rows) values to explain, their columns in a model's predictions, and the rows' weights.

    Classes weigh the same, so that one set of thresholds serves whatever their shares are.
    """
    if label.numeric:
        values = label.target.clip(*np.quantile(label.target, [0.002, 0.998]))
        return (values / (values.std() or 1))[None], np.zeros(1, int), np.ones(len(values))
    commonest = np.argsort(-label.sizes, kind="stable")[:_MOST_CLASSES]
    outputs = commonest[len(commonest) == 2 :]
    weights = 1 / label.sizes[label.classes]
    return (label.classes == outputs[:, None]).astype(float), outputs, weights / weights.mean()


def _transfer(codes: np.ndarray, residuals: np.ndarray, weights: np.ndarray, block_of: np.ndarray) -> _Transfer:
    """A bin's effect is its mean residual in a period. A change in the period's own mean is no feature's fault."""
    period_of = block_of // _BLOCKS
    sizes = np.bincount(period_of, weights)
    centred = np.array([each - (np.bincount(period_of, weights * each) / sizes)[period_of] for each in residuals])
    variance = _stretches(np.bincount(period_of, weights * (centred**2).sum(axis=0)) / sizes) + 1e-12
    # Of a stretch's mean weighted residual, were the rows independent.
    noise = _stretches(np.bincount(period_of, ((weights * centred) ** 2).sum(axis=0)) / sizes**2) / 2
    noise /= max(len(residuals) - 1, 1)
    shape = (_PERIODS * _BLOCKS, int(codes.max()) + 1)
    block_sizes = np.bincount(block_of, weights).reshape(_PERIODS, _BLOCKS, 1, 1)
    first = np.arange(_PERIODS - 1)

    def measure(codes: np.ndarray) -> _Transfer:
        features = len(codes)
        counts = contingency(codes, period_of, (_PERIODS, shape[1]), weights)
        sums = np.stack([contingency(codes, block_of, shape, weights * each) for each in centred], axis=2)
        sums = sums.reshape(features, _PERIODS, _BLOCKS, len(centred), -1)
        effects = sums.sum(axis=2) / (counts[:, :, None] + PSEUDO_ROWS)
        # (features, period learnt from, period applied to, block): the covariance of effects and residuals.
        covariance = effects.reshape(features, _PERIODS, -1) @ (sums / block_sizes).reshape(features, shape[0], -1).mT
        covariance = covariance.reshape(features, _PERIODS, _PERIODS, _BLOCKS)
        # What holds within a stretch is measured from each of its periods to the other, and so is free of overfitting.
        within = np.concatenate([covariance[:, first, first + 1], covariance[:, first + 1, first]], axis=-1)
        by_period = _stretches(covariance, 1)
        across = np.concatenate([by_period[:, :, :-1], by_period[:, :, 1:]], axis=-1)

        # Less is expected where the telling values are rare, as rain is on a dry day, or where the label varies less.
        learnt, bin_shares = _stretches(effects, 1), _stretches(counts / sizes[:, None], 1)
        means = np.einsum("fiob,fjb->fijo", learnt, bin_shares)
        spread = ((learnt**2).sum(axis=2) @ bin_shares.mT - (means**2).sum(axis=-1)).clip(0)
        own_spread = np.einsum("fii->fi", spread)[:, :, None] + 1e-12
        scale = np.minimum(spread / own_spread, 1) * np.minimum(variance / variance[:, None], 1)

        of_blocks = 2 * within.var(axis=-1, ddof=1)[:, :, None] * scale**2 + across.var(axis=-1, ddof=1)
        of_rows = spread * noise + own_spread * noise[:, None] * scale**2
        error = np.sqrt(np.maximum(of_blocks / (2 * _BLOCKS), of_rows))
        parts = within.mean(axis=-1)[:, :, None] * scale, across.mean(axis=-1), error, by_period.mean(axis=-1)
        return _Transfer(*(part / variance.mean() for part in parts))

    cells = max(len(block_of), shape[0] * shape[1] * len(residuals))
    measured = [measure(codes[block]) for block in blocks(len(codes), cells)]
    return _Transfer(*map(np.concatenate, zip(*measured, strict=True)))


def _stretches(by_period: np.ndarray, axis: int = 0) -> np.ndarray:
    """The mean of each two adjacent periods."""
    return (np.delete(by_period, 0, axis) + np.delete(by_period, -1, axis)) / 2
