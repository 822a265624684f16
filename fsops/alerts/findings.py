"""Puts a comparison to every check, and controls false discoveries over all the tests together."""

import numpy as np

from fsops.alerts.alert import CREEP, Alert
from fsops.alerts.checks import CHECKS
from fsops.alerts.checks.base import Change, Finding
from fsops.alerts.figures import joined
from fsops.alerts.thresholds import thresholds
from fsops.settings.alerts import AlertSettings
from fsops.stats.significance import discovery_level
from fsops.text import printable

# Of the false alarms allowed. Among thousands of features, the table's few checks would otherwise have no power.
_TABLE_SHARE = 0.2


def find(change: Change, settings: AlertSettings, rate: float) -> list[Finding]:
    """`rate` is the chance, on unchanged data, of finding anything."""
    findings = []
    for of_table, share in ((True, _TABLE_SHARE), (False, 1 - _TABLE_SHARE)):
        checks = [check for check in CHECKS if (check.feature_setting is None) == of_table]
        made = [(check, evidence) for check in checks if (evidence := change.evidence(check))]
        p_values = [evidence.p / evidence.weight for _, evidence in made]
        level = discovery_level(np.concatenate([[], *p_values]), rate * share)
        for (check, evidence), p in zip(made, p_values, strict=True):
            severity = evidence.effect / thresholds(check, evidence.names, settings)
            found = np.flatnonzero((p <= level) & (severity >= 1))
            findings += [Finding(change, check, evidence, at, float(severity[at])) for at in found.tolist()]
    return [finding for finding in findings if finding.check.matters(finding, findings)]


def to_alerts(findings: list[Finding]) -> list[Alert]:
    by_key = {(finding.feature, finding.check): finding for finding in findings}
    absorbed = {(feature, check.absorbs) for feature, check in by_key}
    alerts = []
    for (feature, check), finding in by_key.items():
        if (feature, check) in absorbed:
            continue
        parts = [finding, by_key.get((feature, check.absorbs))] if check.absorbs else [finding]
        words, figures = joined([part.check.describe(part) for part in parts if part], "; ")
        if reference := finding.change.reference:
            bounds = [reference.start.isoformat(), reference.end.isoformat()]
            figures = [{**each, "reference": bounds} for each in figures]
        if finding.steps:
            words += f", creeping over {finding.steps} steps"
        alerts.append(
            Alert(
                feature,
                check.kind,
                segment="",
                message=printable(words if feature is None else f"{feature}: {words}"),
                check=check.name + CREEP * bool(finding.steps),
                severity=round(finding.severity, 2),
                needs_labels=check.needs_labels,
                direction=printable(check.direction(finding)),
                figures=list(figures),
            )
        )
    return alerts
