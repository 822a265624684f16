"""Holds a window against the good windows before it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fsops.breaks import categories, copies, factors, fills, missing, precision, rows, stretches, values
from fsops.breaks.agreement import agreement
from fsops.breaks.baseline import Baseline, Excluded, least
from fsops.breaks.exchanges import exchanged_levels
from fsops.breaks.policy import POLICY, Policy
from fsops.breaks.population import may_be_one_party, moved_with_population
from fsops.breaks.signs import ALMOST, Break, Subject
from fsops.breaks.summary import Summary
from fsops.breaks.swaps import swaps, swaps_of_alike

# A feature is named by the first rule that is certain of it, so the more specific causes come first.
RULES = {
    "duplicates": rows.duplicates,
    "gap": rows.gap,
    "row_count": rows.row_count,
    "missing": missing.missing,
    "copied": copies.copied,
    "stale": copies.stale,
    "sentinel": values.sentinel,
    "categories": categories.new_levels,
    "scale": values.scale,
    "fill": fills.fill,
    "run": stretches.run,
    "lost_level": categories.lost_level,
    "level": values.level,
    "decimals": precision.decimals,
    "spacing": precision.spacing,
    "rescaled": factors.rescaled,
    "outliers": values.outliers,
    "smoothed": stretches.smoothed,
}
_OF_NEW_VALUES = ("sentinel", "categories", "scale", "fill", "lost_level", "level", "decimals", "spacing", "rescaled")
# Within this factor, new levels have the share of those that have gone.
_RENAMED = 2
_RULES_OF_CAUSES = {
    "units": ("scale", "level", "decimals", "spacing", "rescaled", "outliers"),
    "fill": ("sentinel", "fill", "run"),
    "categories": ("categories", "fill", "lost_level"),
    "agreement": ("smoothed",),
}


def only_for(cause: str, policy: Policy) -> Policy | None:
    """The policy that looks for no other cause. None for a cause that its rules do not find by themselves."""
    others = {*RULES, "swapped", "agreement"} - {cause, *_RULES_OF_CAUSES.get(cause, ())}
    return replace(policy, off=policy.off | others) if cause in _RULES_OF_CAUSES else None


def find_breaks(
    current: Summary, past: Sequence[Summary], policy: Policy = POLICY, excluded: Sequence[Excluded] | None = None
) -> list[Break]:
    """At most one break for each feature and one for the table, the most severe first.

    `past` is in time order, and may be a single reference. `excluded` has, for each of its windows, the features
    that were broken in it.
    """
    if not past or not current.sampled:
        return []
    with np.errstate(all="ignore"):  # what cannot be measured is NaN, which passes no limit
        baseline = Baseline(current, past, excluded or [()] * len(past), policy)
        found, is_other_population = _in_values(baseline, RULES)
        if "late start" not in policy.off and len(past) > policy.steady_windows + 1:
            found |= _begun_in_last_window(baseline, found)
        for each in _begun_in_last_rows(baseline) if "ending" not in policy.off and len(current.ending) else ():
            if not (each.feature in found and found[each.feature].certain):
                _keep(found, each)
            elif each.is_new_unit:  # old and new values together hide how far the unit has changed
                found[each.feature] = replace(found[each.feature], stretch=each.stretch)
        for each in () if "agreement" in policy.off else _unaligned(baseline, found, is_other_population):
            # Rows that are paired wrongly keep their values, so a sign in the values names the cause better.
            own = found.get(each.feature, each)
            _keep(found, each if own.sign in ("agreement", "missing") else replace(own, severity=each.severity))
    return sorted(found.values(), key=lambda each: (-each.severity, each.feature or ""))


def _begun_in_last_window(baseline: Baseline, found: Mapping[Subject, Break]) -> dict[Subject, Break]:
    """A fault that began late in the last window may have passed there, and would now make itself look usual."""
    # New decimals that the last window lacked have been judged already, and so have lost ones.
    judged = {name for name, each in found.items() if each.certain or each.sign == "decimals"}
    return {
        name: replace(each, began_earlier=True)
        for name, each in _in_values(baseline.without_last_windows(), _OF_NEW_VALUES)[0].items()
        if each.severity >= baseline.policy.late_start and name not in judged and not each.is_rounded
    }


def _begun_in_last_rows(baseline: Baseline) -> Iterator[Break]:
    """Among all of a window's rows, the values of a fault that began late are a mere tail."""
    endings, policy = baseline.of_endings(), baseline.policy
    # A few days may hold a storm or a price spike, and so must be unlike all that whole windows have held.
    is_judged = baseline.are_unheard_of(endings.now) & (endings.now["distinct"] > 2)
    is_judged &= (endings.good_windows >= policy.steady_windows) & ~(baseline.is_sparse | baseline.follows_clock)
    judged = {baseline.current.features[at] for at in np.flatnonzero(is_judged)}
    for each in _by_rules(endings, ("scale", "level") if judged else ()):
        if each.feature in judged and (severity := each.severity / policy.late_start) >= policy.suspect:
            yield replace(each, severity=severity, began_late=True)


def _unaligned(baseline: Baseline, found: dict[Subject, Break], is_other_population: bool) -> list[Break]:
    broken = {name for name, each in found.items() if each.certain}
    exchanged = [] if "exchanged" in baseline.policy.off else list(exchanged_levels(baseline, broken))
    broken |= {each.feature for each in exchanged if each.certain}
    unaligned = [*agreement(baseline, broken, is_other_population=is_other_population), *exchanged]
    # Another population has other correlations. Shuffled rows move neither the feature nor its partners.
    explained = list(moved_with_population(baseline, found | {each.feature: each for each in unaligned}))
    if "population" in baseline.policy.off or not explained:
        return unaligned
    # But a restless feature moves with its partners in any window. Only a narrower population accounts for any loss.
    is_as_wide = baseline.now["spread"] >= least(baseline["spread"])
    factor = baseline.policy.weak_evidence * is_as_wide[list(map(baseline.current.features.index, explained))].all()
    weakened = (replace(each, severity=factor * each.severity) if each.partners else each for each in unaligned)
    return [each for each in weakened if each.severity >= baseline.policy.suspect]


def _in_values(baseline: Baseline, rules: Iterable[str]) -> tuple[dict[Subject, Break], bool]:
    """The breaks by those rules, and whether a change of population explained any."""
    off, signs, found = baseline.policy.off, _by_rules(baseline, rules), dict[Subject, Break]()
    for each in signs:
        _keep(found, each)
    if "swapped" not in off and rules is RULES:
        found |= {each.feature: each for each in (*swaps_of_alike(baseline, found), *swaps(baseline, found))}
    if "population" in off:
        return found, False
    explained = set(moved_with_population(baseline, found))
    others = {name: each for name, each in found.items() if name not in explained}
    # One party makes no level vanish. Neither it nor another population brings gaps, or finer or coarser values.
    lost = {each.feature for each in signs if each.sign == "lost_level"}
    parties = {name for name, each in others.items() if name not in lost and may_be_one_party(baseline, each)}
    others |= {name: replace(others[name], severity=min(others[name].severity, ALMOST)) for name in parties}
    for each in signs:
        if each.sign in ("decimals", "spacing", "missing") and each.feature in parties | explained:
            _keep(others, each)
    return others, any(found[name].certain for name in explained - others.keys())


def _by_rules(baseline: Baseline, rules: Iterable[str]) -> list[Break]:
    return [each for name in rules if name not in baseline.policy.off for each in RULES[name](baseline)]


def _keep(found: dict[Subject, Break], new: Break) -> None:
    old = found.get(new.feature)
    if old and (old.sign, new.sign) == ("categories", "lost_level"):  # one level has taken another's place
        is_alike = max(old.after, new.before) < _RENAMED * min(old.after, new.before)
        severity = float((np.hypot if is_alike else max)(old.severity, new.severity))
        found[new.feature] = replace(old, severity=severity)
    elif old and _explains(new, old):
        found[new.feature] = new if new.certain else replace(new, severity=max(old.severity, new.severity))
    elif old is None or (not old.certain and new.severity > old.severity):
        found[new.feature] = new


def _explains(new: Break, old: Break) -> bool:
    """The spread also changes when a known value takes over many rows, or when values jump far. It is then no cause.

    A partial outage may move the other values too, but not that far. Those then have a fault of their own.
    """
    if old.sign == "missing":
        return new.severity >= POLICY.beyond_doubt and new.sign in ("scale", "level", "categories", "copied")
    if new.is_rounded:  # which makes the values that are left commoner
        return new.certain and old.sign == "fill" and old.after < POLICY.outage
    is_default = new.sign == "fill" and new.before > 0
    is_far = new.sign == "level" and abs(new.after - new.before) > max(old.before, old.after)
    return old.sign == "scale" and new.severity >= ALMOST and (is_default or is_far)
