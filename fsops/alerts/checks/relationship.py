"""Has the label, given a feature, changed?"""

from collections.abc import Sequence

import numpy as np

from fsops.alerts.checks import missing, values
from fsops.alerts.checks.base import Change, Check, Finding
from fsops.alerts.checks.evidence import Evidence
from fsops.alerts.figures import Description, figure
from fsops.alerts.wording import bin_name, quoted, share_change
from fsops.scoring.interaction import interaction_test, name_changes
from fsops.scoring.relevance import signed_auc

# The effects from which these events are of interest even in a relation that often changes.
_STRIKING = {"vanished": 0.1, "reversed": 0.15, "appeared": 0.2}
# A relation that keeps its direction and much of its strength must change by more to matter.
_LEAST_SEVERITY = {"weakened": 1.5, "strengthened": 1.5, "changed": 2.0}
_DIRECTIONS = {"vanished": "down", "weakened": "down", "reversed": "down", "appeared": "up", "strengthened": "up"}


def _measure(change: Change) -> Evidence | None:
    if not change.is_comparable or len(change.comparison.shared_classes) < 2:
        return None
    p, effect, weight = interaction_test(change.comparison)
    return Evidence(list(change.comparison.bins.features), p, effect, effect, weight)


def _events(change: Change) -> np.ndarray:
    return name_changes(change.comparison)


def _event(finding: Finding) -> str:
    return str(finding.change.measured(_events)[finding.at])


def _signed_aucs(change: Change) -> np.ndarray:
    """(2, features), NaN for a category and for other than two classes."""
    return np.array([signed_auc(table, change.comparison.bins) for table in change.comparison.shared_tables])


def _symptoms(change: Change) -> dict[str, np.ndarray]:
    """A relation whose strength or shape varies may still never have vanished or reversed before."""
    evidence, events = change.measured(_measure), change.measured(_events)
    assert evidence
    return {event: evidence.sure_distance * (events == event) / least for event, least in _STRIKING.items()}


def _matters(finding: Finding, others: Sequence[Finding]) -> bool:
    """New units or an offset also change the label's rate at each value, which is no news about the relation."""
    event = _event(finding)
    has_moved = (other.at == finding.at and other.check in (missing.CHECK, values.CHECK) for other in others)
    return finding.severity >= _LEAST_SEVERITY.get(event, 1) and not (event == "changed" and any(has_moved))


def _describe(finding: Finding) -> Description:
    comparison, bins = finding.comparison, finding.bins
    place = comparison.bins.places[str(finding.feature)]
    event = f"relation to the label {_event(finding)}"
    before, after = finding.change.measured(_signed_aucs)[:, finding.at]
    if abs(after - before) >= finding.evidence.effect[finding.at] / 2:
        return Description(f"{event}, AUC {before:.2f} -> {after:.2f}", [figure("auc", before, after)])
    # The class and bin whose rate moved most surely, both by itself and beyond that class's move overall.
    tables = np.array([side.counts[comparison.shared_classes, place] for side in comparison.sides], float)
    rows = tables.sum(axis=1, keepdims=True)
    rates, overall = tables / np.maximum(rows, 1), tables.sum(axis=2, keepdims=True) / rows.sum(axis=2, keepdims=True)
    lift = np.diff(np.arcsin(np.sqrt(rates)) - np.arcsin(np.sqrt(overall)), axis=0)[0]
    own = np.diff(np.arcsin(np.sqrt(rates)), axis=0)[0]
    z_scores = np.sqrt(np.abs(lift * own) * rows.min(axis=0))
    z_scores[0] *= len(z_scores) > 2  # of two classes, name the positive one
    group, at = np.unravel_index(z_scores.argmax(), z_scores.shape)
    name = quoted(comparison.bins.classes.names[comparison.shared_classes[group]])
    example = f"label {name} {share_change(*rates[:, group, at])} where it is {bin_name(bins, int(at))}"
    of_class = finding.of_class(int(comparison.shared_classes[group]))
    if len(comparison.shared_classes) < len(classes := comparison.bins.classes.names):
        of_class["among"] = [classes[shared] for shared in comparison.shared_classes]
    figures = [
        figure("rate", *rates[:, group, at], **(of_class | finding.of_bin(int(at)))),
        figure("overall_rate", *overall[:, group, 0], **of_class),
    ]
    return Description(f"{event}, {example} (overall {share_change(*overall[:, group, 0])})", figures)


CHECK = Check(
    "relationship",
    "relationship",
    _measure,
    threshold=lambda settings: settings.relationship,
    describe=_describe,
    direction=lambda finding: _DIRECTIONS.get(_event(finding), ""),
    symptoms=_symptoms,
    matters=_matters,
    absorbs=values.CHECK,
    feature_setting="relationship",
    needs_labels=True,
)
