"""Tells a change of population from a fault that looks like one.

When students replace pensioners, age jumps as it would after a fault. But the features that go with age then move as
their correlations foretell, whereas a fault leaves them where they were.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from fsops.breaks.baseline import Baseline, filled, greatest, least, mean, positions
from fsops.breaks.correlations import look_up
from fsops.breaks.fills import NINES, is_placeholder_text
from fsops.breaks.signs import Break, Subject

# A normal distribution's standard deviation, in spreads.
_DEVIATION = 1.5
_ONE_LEVEL = 0.8
_SIGNS = ("level", "scale", "fill", "lost_level", "agreement")


def moved_with_population(baseline: Baseline, found: Mapping[Subject, Break]) -> Iterator[str]:
    """Those of the broken features whose values are all known ones, and whose partners have moved along."""
    policy, now, names = baseline.policy, baseline.now, baseline.current.features
    is_outside = (now["lower"] < least(baseline["low"])) | (now["upper"] > greatest(baseline["high"]))
    doubted = [name for name, each in found.items() if name and each.sign in _SIGNS and not each.is_outage]
    if not doubted:
        return
    terms, (moves, usual_moves) = baseline.current.terms, _moves(baseline)
    # One fault may fill or rescale several columns, so those cannot speak for each other.
    faulty = {name for name, each in found.items() if each.certain and each.sign != "level"}
    is_witness = (np.array([name not in faulty for name in names]) & ~is_outside)[terms["feature"]]
    is_witness &= ~baseline.is_grouping  # which moves in no direction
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
        # A partner that was broken already has not moved along.
        counts &= baseline.has_values[-1 - np.argmax(baseline.has_values[::-1, at])][terms["feature"][block]]
        foretold, seen = usual[counts] * moves[term], moves[block][counts]
        # How much likelier each partner's move is after a change of population than after a fault, as a logarithm.
        variance = usual_moves[block][counts] ** 2 + policy.least_foretold**2
        widened = variance + (foretold / 2) ** 2
        evidence = (seen**2 / variance - (seen - foretold) ** 2 / widened - np.log(widened / variance)) / 2
        # Partners go with each other too, so their evidence does not add up in full.
        if evidence.sum() > policy.population_evidence * np.sqrt(len(evidence)):
            yield names[at]


def may_be_one_party(baseline: Baseline, found: Break) -> bool:
    """Where rows come in bunches, as bookings do, one large party brings its own value to many of them."""
    repeated = [each.duplicates for each in baseline.tables if not each.keyed]
    if found.sign not in ("fill", "categories") or not repeated or np.median(repeated) < baseline.policy.bunched:
        return False
    value = found.value
    is_ordinary = value > 0 and value not in NINES if isinstance(value, float) else not is_placeholder_text(str(value))
    if found.sign == "categories":  # a new code book brings several levels
        owner, texts, shares, _, _ = baseline.shares
        own = (owner == baseline.current.features.index(str(found.feature))) & (texts == value)
        is_ordinary &= bool(shares[own].sum() > _ONE_LEVEL * found.after)
    return is_ordinary and found.share < baseline.policy.bunch


def _moves(baseline: Baseline) -> tuple[np.ndarray, np.ndarray]:
    """(terms,): how far each has moved since its last good window, and how far it usually does, in deviations."""
    terms, shares = baseline.current.terms, baseline.shares
    of_numbers = np.vstack([baseline["level"], baseline.now["level"]]) / (_DEVIATION * mean(baseline["spread"]))
    before = filled(shares.listed)[-1]
    of_levels = np.vstack([shares.listed, shares.now]) / np.sqrt(before * (1 - before))
    of_levels = np.pad(of_levels, [(0, 0), (0, 1)])[:, positions(terms["key"], baseline.current.values["key"])]
    steps = np.diff(
        filled(np.where(baseline.is_number[terms["feature"]], of_numbers[:, terms["feature"]], of_levels)), axis=0
    )
    moves, usual = (np.where(np.isfinite(each), each, 0) for each in (steps[-1], np.sqrt(mean(steps[:-1] ** 2))))
    return moves, usual
