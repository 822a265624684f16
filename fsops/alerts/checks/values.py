"""Have the values of a feature moved, apart from those that are missing?"""

import numpy as np

from fsops.alerts.checks.base import Change, Check, Finding, up_or_down
from fsops.alerts.checks.distribution import frozen, moves
from fsops.alerts.figures import Description, figure, joined
from fsops.alerts.wording import bin_name, number_change, share_change
from fsops.profiles.bins import RARE, CategoryBins

# The sizes from which a symptom is of interest.
_JUMP_DEVIATIONS, _JUMP_SPREAD_FACTOR, _UNSEEN_SHARE = 3.0, 3.0, 0.25
# The sizes from which a figure is worth a mention.
_DEVIATIONS, _SPREAD_FACTOR, _SHARE = 0.2, 1.25, 0.01


def _symptoms(change: Change) -> dict[str, np.ndarray]:
    """PSI levels off once two windows hardly overlap. These still tell a change of unit from a change of season."""
    comparison = change.comparison
    bins, reference, current = comparison.bins, comparison.reference, comparison.current
    (old_mean, old_variance), (mean, variance) = (side.overall.mean_and_variance() for side in (reference, current))
    new_levels = bins.total(current.marginal * ((reference.marginal == 0) & bins.is_present))
    symptoms = {
        "frozen": frozen(comparison),
        "mean": np.abs(mean - old_mean) / np.sqrt(old_variance) / _JUMP_DEVIATIONS,
        "spread": np.abs(np.log(variance / old_variance)) / 2 / np.log(_JUMP_SPREAD_FACTOR),
        "unseen": np.where(bins.is_number, 0, new_levels) / current.total_rows / _UNSEEN_SHARE,
    }
    return {name: np.where(np.isfinite(size), size, 0.0) for name, size in symptoms.items()}


def _direction(finding: Finding) -> str:
    """Which way a number's mean went, or the level that gained far more than any other."""
    if isinstance(bins := finding.bins, CategoryBins):
        gains = np.diff(finding.shares, axis=0)[0]
        second, first = np.argsort(gains)[-2:]
        level = bin_name(bins, first) if finding.shares[0, first] else "a new level"
        return level if gains[first] > 3 * gains[second] else ""
    old, new = (side.overall.at(finding.at) for side in finding.comparison.sides)
    is_clear = old.n and new.n and abs(new.mean - old.mean) > _DEVIATIONS * np.sqrt(old.m2 / old.n)
    return up_or_down(float(old.mean), float(new.mean)) if is_clear else ""


def _describe(finding: Finding) -> Description:
    bins, (before, after) = finding.bins, finding.shares
    facts = (
        _level_facts(bins, before, after) if isinstance(bins, CategoryBins) else _number_facts(finding, before, after)
    )
    if not facts:
        at = 1 + int(np.argmax(np.abs(after - before)[1:]))
        psi = finding.evidence.effect[finding.at]
        words = f"share of {bin_name(bins, at)} {share_change(before[at], after[at])}, PSI {psi:.2f}"
        facts = [Description(words, [figure("share", before[at], after[at], **finding.of_bin(at))])]
    return joined(facts, ", ")


def _level_facts(bins: CategoryBins, before: np.ndarray, after: np.ndarray) -> list[Description]:
    facts = []
    for event, own, other in (("new", after, before), ("gone", before, after)):
        alone = (own * (other == 0))[RARE + 1 :]
        if alone.sum() >= max(_SHARE, np.abs(after - before)[RARE:].max() / 4):
            more = np.count_nonzero(alone) - 1
            names = bin_name(bins, RARE + 1 + int(alone.argmax())) + f" and {more:,} more" * bool(more)
            shares = (0, alone.sum()) if event == "new" else (alone.sum(), 0)
            words = f"{names} {'are' if more else 'is'} {event} ({share_change(*shares)} of rows)"
            levels = [bins.levels[at] for at in np.argsort(-alone, kind="stable")[: more + 1]]
            facts.append(Description(words, [figure("share", *shares, values=levels)]))
    if after[RARE + 1 :].max(initial=0) == 1 > before.max():
        at = int(after.argmax())
        share = figure("share", before[at], 1, values=[bins.names()[at]])
        return [Description(f"became constant at {bin_name(bins, at)}", [share])]
    return facts


def _number_facts(finding: Finding, before: np.ndarray, after: np.ndarray) -> list[Description]:
    comparison = finding.comparison
    old, new = (side.overall.at(finding.at) for side in comparison.sides)
    facts = []
    if abs((infinite := after[1] + after[-1]) - (was := before[1] + before[-1])) >= _SHARE:
        words = f"{round(infinite * comparison.current.total_rows):,} infinite values ({share_change(was, infinite)})"
        facts.append(Description(words, [figure("share", was, infinite, values=["-inf", "+inf"])]))
    if not (old.n and new.n):
        return facts
    extremes = [figure("greatest", float(old.high), float(new.high)), figure("least", float(old.low), float(new.low))]
    if old.low == old.high:
        now = f"always {new.low:.12g}" if new.low == new.high else f"from {new.low:.6g} to {new.high:.6g}"
        changed = Description(f"was always {old.low:.12g}, now {now}", extremes)
        return facts if (new.low, new.high) == (old.low, old.high) else [*facts, changed]
    if new.low == new.high:
        return [*facts, Description(f"became constant at {new.low + 0.0:.12g}", extremes)]
    old_spread, spread = np.sqrt(old.m2 / old.n), np.sqrt(new.m2 / new.n)
    if not 0 < old_spread * spread < np.inf:
        return facts
    if abs(move := (new.mean - old.mean) / old_spread) >= _DEVIATIONS:
        means = float(old.mean), float(new.mean)
        words = f"mean {number_change(*means, min(old_spread, spread))} ({move:+,.1f} sd)"
        facts.append(Description(words, [figure("mean", *means)]))
    if max(spread / old_spread, old_spread / spread) >= _SPREAD_FACTOR:
        words = f"sd {number_change(old_spread, spread, min(old_spread, spread))}"
        facts.append(Description(words, [figure("sd", old_spread, spread)]))
    if (outside := comparison.current.outside[finding.at] / comparison.current.total_rows) >= 0.25:
        facts.append(Description(f"{outside:.0%} outside the earlier range", [] if facts else extremes))
    return facts


CHECK = Check(
    "values",
    "distribution",
    lambda change: change.measured(moves).get("values"),
    threshold=lambda settings: settings.psi,
    describe=_describe,
    direction=_direction,
    symptoms=_symptoms,
    feature_setting="psi",
)
