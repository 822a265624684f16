"""What earlier windows add: which moves are usual, which undo or deepen the last one, and which crept up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from fsops.alerts.checks.base import Change, Check, Finding
from fsops.alerts.findings import find
from fsops.alerts.thresholds import thresholds
from fsops.profiles.rebinning import across, blind_to
from fsops.settings.alerts import AlertSettings

# A fault that comes and goes makes two moves. It takes a third to make moving usual.
HABIT = 3
# Past moves beyond this many times the third largest were faults themselves, and are left out.
_OUTLIER = 4.0
# A move is undone once less than this share of its effect is left.
_UNDONE = 0.25
# Creep is a distance that the largest single step on the way falls well short of.
_STEPS = 2.5
# It must also be this many times the threshold, as any real feature wanders a little over many windows.
_CREEP_SEVERITY = 2.0


def unusual(findings: list[Finding], past: Sequence[Change]) -> list[Finding]:
    """Those that go beyond what the feature has done before, by their distance or by any one symptom."""
    if len(past) < 2:
        return findings
    kept = []
    for check, found in _by_check(findings):
        now, at = found[0].evidence, [finding.at for finding in found]
        names = [finding.feature for finding in found]
        earlier = [(then, change.measured(check.symptoms)) for change in past if (then := change.evidence(check))]
        beyond = now.distance[at] >= _usual_limit([then.align(then.sure_distance, names) for then, _ in earlier])
        for symptom, size in found[0].change.measured(check.symptoms).items():
            limit = _usual_limit([then.align(sizes[symptom], names) for then, sizes in earlier])
            beyond |= size[at] >= np.maximum(limit, 1)
        kept += [finding for finding, holds in zip(found, beyond, strict=True) if holds]
    return kept


def _usual_limit(sizes: list[np.ndarray]) -> np.ndarray:
    """Per feature, the size from which a move is unusual. Sizes are NaN for windows that did not measure it."""
    if len(sizes) < 2:
        return np.zeros(1)
    known = np.isfinite(sizes).sum(axis=0)
    ordered = -np.sort(-np.nan_to_num(sizes), axis=0)
    habit = np.take_along_axis(ordered, np.clip(known, 2, HABIT)[None] - 1, axis=0)[0]
    # The fewer the windows, the likelier it is that the next ordinary move is larger than all of them.
    return np.where(ordered <= _OUTLIER * habit, ordered, 0).max(axis=0) * (1.5 + 3 / np.maximum(known, 1))


def after_last_move(findings: list[Finding], chain: Sequence[Change], settings: AlertSettings) -> list[Finding]:
    """Where the reference had itself just moved: a move back is no alert, and a move on counts both steps."""
    kept = []
    for check, found in _by_check(findings):
        back, both_steps = _moves_back(
            [found[0].change, *chain], check, [finding.feature for finding in found], settings
        )
        severity = np.fmax([finding.severity for finding in found], both_steps)
        kept += [finding._replace(severity=float(severity[at])) for at, finding in enumerate(found) if not back[at]]
    return kept


def _moves_back(
    chain: Sequence[Change], check: Check, names: list[str | None], settings: AlertSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Per name: whether the first comparison undoes the second, and the severity of the two together."""
    least = thresholds(check, names, settings)
    moved = chain[1].effects(check, names) >= least if len(chain) > 1 else np.zeros(len(names), bool)
    if not moved.any():
        return moved, np.zeros(len(names))
    two_steps = Change(across(chain[1].comparison, chain[0].comparison), chain[1].expected_rows)
    left = two_steps.effects(check, names)
    blind = blind_to(two_steps.comparison) if check.needs_value_bins else set()
    back = moved & (left < _UNDONE * chain[0].effects(check, names)) & [name not in blind for name in names]
    if back.any():  # to undo a recovery is to bring the fault back
        back &= ~_moves_back(chain[1:], check, names, settings)[0]
    return back, np.where(moved, left / least, 0)


def creep(change: Change, chain: Sequence[Change], settings: AlertSettings, rate: float) -> list[Finding]:
    """Moves that add up over `chain`: the comparison of this one's reference, that of its reference, and so on."""
    ages = [age for age in sorted({len(chain) // 4, len(chain) // 2, len(chain)}) if age + 1 >= _STEPS]
    worst: dict[tuple[Check, str | None], Finding] = {}
    for age in ages:
        whole_way = Change(across(chain[age - 1].comparison, change.comparison), reference=chain[age - 1].reference)
        for check, found in _by_check(find(whole_way, settings, rate / len(ages))):
            names = [finding.feature for finding in found]
            steps = [evidence for step in (change, *chain[:age]) if (evidence := step.evidence(check))]
            # A step that was too small to be sure of counts for half, as noise may have made the rest.
            sizes = [step.align((step.distance + step.sure_distance) / 2, names) for step in steps]
            largest = np.nan_to_num(sizes).max(axis=0, initial=0)
            distances = found[0].evidence.distance[[finding.at for finding in found]]
            for finding, crept in zip(found, distances >= _STEPS * largest, strict=True):
                known = worst.get((check, finding.feature))
                if crept and finding.severity > (known.severity if known else _CREEP_SEVERITY):
                    worst[check, finding.feature] = finding._replace(steps=age + 1)
    return list(worst.values())


def _by_check(findings: list[Finding]) -> Iterator[tuple[Check, list[Finding]]]:
    groups = defaultdict(list)
    for finding in findings:
        groups[finding.check].append(finding)
    return iter(groups.items())
