"""Tells a change of population from a fault that looks like one.

When students replace pensioners, age jumps as it would after a fault. But the features that go with age then move as
their correlations foretell, whereas a fault leaves them where they were.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from fsops.breaks.baseline import Baseline, filled, greatest, least, mean, positions
from fsops.breaks.correlations import look_up
from fsops.breaks.signs import Break, Subject

# A normal distribution's standard deviation, in spreads.
_DEVIATION = 1.5
_SIGNS = ("level", "scale", "fill", "lost_level")


def moved_with_population(baseline: Baseline, found: Mapping[Subject, Break]) -> Iterator[str]:
    """Those of the broken features whose values are all known ones, and whose partners have moved along."""
    policy, now, names = baseline.policy, baseline.now, baseline.current.features
    is_outside = (now["lower"] < least(baseline["low"])) | (now["upper"] > greatest(baseline["high"]))
    doubted = [name for name, each in found.items() if name and each.sign in _SIGNS and not each.is_outage]
    if not doubted:
        return
    terms, moves = baseline.current.terms, _moves(baseline)
    # One fault may fill or rescale several columns, so those cannot speak for each other.
    faulty = {name for name, each in found.items() if each.certain and each.sign != "level"}
    is_witness = (np.array([name not in faulty for name in names]) & ~is_outside)[terms["feature"]]
    width = baseline.current.correlations.shape[1]
    for at in (at for at in map(names.index, doubted) if not is_outside[at]):
        (own,) = np.nonzero(terms["feature"] == at)
        if not own.size:
            continue
        term = own[np.argmax(np.abs(moves[own]))]
        block = np.arange(len(moves))[term // width * width :][:width]
        good = [each for each, holds in zip(baseline.past, baseline.has_values[:, at], strict=True) if holds]
        places = ((each, positions(terms["key"][block], each.terms["key"])) for each in good[-policy.steady_windows :])
        usual = mean(np.array([look_up(each.correlations, place)[term % width] for each, place in places]))
        counts = (np.abs(usual) >= policy.firm_correlation) & is_witness[block] & (terms["feature"][block] != at)
        foretold, seen = usual[counts] * moves[term], moves[block][counts]
        is_telling = np.abs(foretold).max(initial=0) >= policy.least_foretold
        if is_telling and foretold @ seen >= policy.foretold_share * (foretold @ foretold):
            yield names[at]


def _moves(baseline: Baseline) -> np.ndarray:
    """(terms,): how far each has moved since its last good window, in standard deviations."""
    terms, shares = baseline.current.terms, baseline.shares
    of_numbers = (baseline.now["level"] - filled(baseline["level"])[-1]) / (_DEVIATION * mean(baseline["spread"]))
    before = filled(shares.listed)[-1]
    of_levels = np.append((shares.now - before) / np.sqrt(before * (1 - before)), 0)
    of_levels = of_levels[positions(terms["key"], baseline.current.values["key"])]
    moves = np.where(baseline.is_number[terms["feature"]], of_numbers[terms["feature"]], of_levels)
    return np.where(np.isfinite(moves), moves, 0)
