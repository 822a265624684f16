"""A finding is an effect that matters, with more evidence than sampling noise gives over all the tests together."""

from typing import NamedTuple

import numpy as np

from fsops.scoring.drift.change import Change
from fsops.scoring.drift.significance import discovery_level
from fsops.scoring.drift.thresholds import thresholds
from fsops.settings.alerts import AlertSettings

TABLE_CHECKS = ("row_count", "label_coverage", "class_mix")
# Of the false alarms allowed. Among thousands of features, the table's few checks would otherwise have no power.
_TABLE_SHARE = 0.2


class Finding(NamedTuple):
    change: Change
    check: str
    at: int  # the position in the check's evidence
    severity: float  # the effect as a multiple of its threshold
    windows_back: int = 0  # for creep, how far back the older side is

    @property
    def feature(self) -> str | None:
        return self.change.evidence[self.check].names[self.at]


def find(change: Change, settings: AlertSettings, rate: float) -> list[Finding]:
    """`rate` is the chance, on unchanged data, of finding anything."""
    evidence, findings = change.evidence, []
    for of_table, share in ((True, _TABLE_SHARE), (False, 1 - _TABLE_SHARE)):
        checks = [check for check in evidence if (check in TABLE_CHECKS) == of_table]
        level = discovery_level(np.concatenate([[], *(evidence[check].p for check in checks)]), rate * share)
        for check in checks:
            severity = evidence[check].effect / thresholds(check, evidence[check].names, settings)
            found = np.flatnonzero((evidence[check].p <= level) & (severity >= 1))
            findings += [Finding(change, check, at, float(severity[at])) for at in found.tolist()]
    return _without_side_effects(findings)


def _without_side_effects(findings: list[Finding]) -> list[Finding]:
    """New units or an offset change the label rate at each value too, but leave the relation as strong as it was."""
    moved = {finding.at for finding in findings if finding.check in ("missing", "values")}
    return [
        finding
        for finding in findings
        if finding.check != "relationship"
        or finding.at not in moved
        or finding.change.relation_words[finding.at] != "changed"
    ]
