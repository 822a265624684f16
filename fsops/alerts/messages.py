"""Findings as lines that a person on call can act on."""

from collections.abc import Callable

import numpy as np

from fsops.alerts.alert import CREEP, Alert, Kind
from fsops.alerts.checks.volume import odds_changes
from fsops.alerts.findings import Finding
from fsops.profiles.bins import MISSING, RARE, CategoryBins, FeatureBins
from fsops.profiles.profile import Comparison, Profile
from fsops.text import printable

_LONGEST_VALUE, _NAMED = 40, 3
# From these sizes on, a figure is worth a mention.
_DEVIATIONS, _SPREAD_FACTOR, _SHARE = 0.2, 1.25, 0.01


def to_alerts(findings: list[Finding]) -> list[Alert]:
    """A feature whose relation and values both changed gets one alert, about the relation."""
    lines = {(finding.feature, finding.check): (finding, _SAY[finding.check][1](finding)) for finding in findings}
    alerts = []
    for (feature, check), (finding, words) in lines.items():
        if check == "values" and (feature, "relationship") in lines:
            continue
        if check == "relationship" and (feature, "values") in lines:
            words += f"; {lines[feature, 'values'][1]}"
        kind = _SAY[check][0]
        if finding.steps:
            check, words = check + CREEP, f"{words}, creeping over {finding.steps} steps"
        message = printable(words if feature is None else f"{feature}: {words}")
        alerts.append(Alert(feature, kind, "", message, check, round(finding.severity, 2)))
    return alerts


def _shares(before: float, after: float) -> str:
    """'2% -> 31%', with decimals where whole percents would mislead."""

    def percent(share: float) -> str:
        edge = min(share, 1 - share)
        digits = 0 if edge <= 0 or edge >= 0.015 else 1 - int(np.floor(np.log10(100 * edge)))
        return f"{round(100 * share, digits):g}%"

    return f"{percent(before)} -> {percent(after)}"


def _numbers(before: float, after: float, scale: float) -> str:
    """'10.2 -> 12.5', to two digits of `scale`."""
    places = 1 - int(np.floor(np.log10(scale)))
    return " -> ".join(f"{round(float(number), places) + 0.0:,.12g}" for number in (before, after))


def _quoted(value: str) -> str:
    return f"'{value[:_LONGEST_VALUE]}{'...' * (len(value) > _LONGEST_VALUE)}'"


def _bin_name(bins: FeatureBins, at: int) -> str:
    if at == MISSING:
        return "missing"
    if isinstance(bins, CategoryBins):
        return "a rare value" if at == RARE else _quoted(bins.levels[at - RARE - 1])
    return bins.names()[at]


def _sides(comparison: Comparison) -> tuple[Profile, Profile]:
    return comparison.reference, comparison.current


def _own(finding: Finding) -> tuple[Comparison, FeatureBins, slice]:
    comparison = finding.change.comparison
    assert finding.feature is not None
    return comparison, comparison.bins.features[finding.feature], comparison.bins.places[finding.feature]


def _missing(finding: Finding) -> str:
    comparison, _, place = _own(finding)
    before, after = (side.marginal[place.start] / side.total_rows for side in _sides(comparison))
    event = "stopped being filled, " if after == 1 else "started being filled, " if before == 1 else ""
    return f"{event}missing {_shares(before, after)}"


def _values(finding: Finding) -> str:
    comparison, bins, place = _own(finding)
    before, after = (side.marginal[place] / side.total_rows for side in _sides(comparison))
    facts = _levels(bins, before, after) if isinstance(bins, CategoryBins) else _moments(finding, before, after)
    if not facts:
        at = 1 + int(np.argmax(np.abs(after - before)[1:]))
        psi = finding.change.evidence["values"].effect[finding.at]
        facts = [f"share of {_bin_name(bins, at)} {_shares(before[at], after[at])}, PSI {psi:.2f}"]
    return ", ".join(facts)


def _levels(bins: CategoryBins, before: np.ndarray, after: np.ndarray) -> list[str]:
    facts = []
    for event, own, other in (("new", after, before), ("gone", before, after)):
        alone = (own * (other == 0))[RARE + 1 :]
        if alone.sum() >= max(_SHARE, np.abs(after - before)[RARE:].max() / 4):
            more = np.count_nonzero(alone) - 1
            names = _bin_name(bins, RARE + 1 + int(alone.argmax())) + f" and {more:,} more" * bool(more)
            shares = (0, alone.sum()) if event == "new" else (alone.sum(), 0)
            facts.append(f"{names} {'are' if more else 'is'} {event} ({_shares(*shares)} of rows)")
    if after[RARE + 1 :].max(initial=0) == 1 > before.max():
        return [f"became constant at {_bin_name(bins, int(after.argmax()))}"]
    return facts


def _moments(finding: Finding, before: np.ndarray, after: np.ndarray) -> list[str]:
    comparison = finding.change.comparison
    old, new = (side.overall.at(finding.at) for side in _sides(comparison))
    facts = []
    if abs((infinite := after[1] + after[-1]) - (was := before[1] + before[-1])) >= _SHARE:
        facts.append(f"{round(infinite * comparison.current.total_rows):,} infinite values ({_shares(was, infinite)})")
    if not (old.n and new.n):
        return facts
    if old.low == old.high:
        now = f"always {new.low:.12g}" if new.low == new.high else f"from {new.low:.6g} to {new.high:.6g}"
        return (
            facts if (new.low, new.high) == (old.low, old.high) else [*facts, f"was always {old.low:.12g}, now {now}"]
        )
    if new.low == new.high:
        return [*facts, f"became constant at {new.low + 0.0:.12g}"]
    old_spread, spread = np.sqrt(old.m2 / old.n), np.sqrt(new.m2 / new.n)
    if not 0 < old_spread * spread < np.inf:
        return facts
    if abs(move := (new.mean - old.mean) / old_spread) >= _DEVIATIONS:
        facts.append(f"mean {_numbers(float(old.mean), float(new.mean), min(old_spread, spread))} ({move:+,.1f} sd)")
    if max(spread / old_spread, old_spread / spread) >= _SPREAD_FACTOR:
        facts.append(f"sd {_numbers(old_spread, spread, min(old_spread, spread))}")
    if (outside := comparison.current.outside[finding.at] / comparison.current.total_rows) >= 0.25:
        facts.append(f"{outside:.0%} outside the earlier range")
    return facts


def _relationship(finding: Finding) -> str:
    comparison, bins, place = _own(finding)
    event = f"relation to the label {finding.change.relation_words[finding.at]}"
    before, after = finding.change.signed_aucs[:, finding.at]
    if abs(after - before) >= finding.change.evidence["relationship"].effect[finding.at] / 2:
        return f"{event}, AUC {before:.2f} -> {after:.2f}"
    # The class and bin whose rate moved most surely, beyond that class's move overall.
    tables = np.array([side.counts[comparison.shared_classes, place] for side in _sides(comparison)], float)
    rows = tables.sum(axis=1, keepdims=True)
    rates, overall = tables / np.maximum(rows, 1), tables.sum(axis=2, keepdims=True) / rows.sum(axis=2, keepdims=True)
    lift = np.diff(np.arcsin(np.sqrt(rates)) - np.arcsin(np.sqrt(overall)), axis=0)[0]
    sureness = np.abs(lift) * np.sqrt(rows.min(axis=0))
    sureness[0] *= len(sureness) > 2  # of two classes, name the positive one
    group, at = np.unravel_index(sureness.argmax(), sureness.shape)
    name = _quoted(comparison.bins.classes.names[comparison.shared_classes[group]])
    example = f"label {name} {_shares(*rates[:, group, at])} where it is {_bin_name(bins, int(at))}"
    return f"{event}, {example} (overall {_shares(*overall[:, group, 0])})"


def _row_count(finding: Finding) -> str:
    return f"row count {finding.change.expected_rows:,} -> {finding.change.comparison.current.total_rows:,}"


def _label_coverage(finding: Finding) -> str:
    shares = (side.labelled_rows / side.total_rows for side in _sides(finding.change.comparison))
    return f"label coverage {_shares(*shares)}"


def _class_mix(finding: Finding) -> str:
    comparison = finding.change.comparison
    names = comparison.bins.classes.names
    at = 1 if len(names) == 2 else int(np.abs(odds_changes(comparison)).argmax())
    before, after = (side.rows[at] / side.labelled_rows for side in _sides(comparison))
    ratio = f" ({after / before:.2g} times)" if before and after else ""
    words = f"class mix: label {_quoted(names[at])} {_shares(before, after)} of labelled rows{ratio}"
    if moved := finding.change.evidence["values"].explained:
        more = f" and {len(moved) - _NAMED:,} more" if len(moved) > _NAMED else ""
        words += f"; {', '.join(map(str, moved[:_NAMED]))}{more} moved with it"
    return words


_SAY: dict[str, tuple[Kind, Callable[[Finding], str]]] = {
    "missing": ("distribution", _missing),
    "values": ("distribution", _values),
    "relationship": ("relationship", _relationship),
    "row_count": ("volume", _row_count),
    "label_coverage": ("volume", _label_coverage),
    "class_mix": ("volume", _class_mix),
}
