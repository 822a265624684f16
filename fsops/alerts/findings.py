"""A finding is an effect that matters, with more evidence than sampling noise gives over all the tests together."""

from typing import NamedTuple

import numpy as np

from fsops.alerts.change import Change
from fsops.alerts.thresholds import thresholds
from fsops.settings.alerts import AlertSettings
from fsops.stats.significance import discovery_level

TABLE_CHECKS = ("row_count", "label_coverage", "class_mix")
# Of the false alarms allowed. Among thousands of features, the table's few checks would otherwise have no power.
_TABLE_SHARE = 0.2
_LEAST_SEVERITY = {"weakened": 1.5, "strengthened": 1.5, "changed": 2.0}


class Finding(NamedTuple):
    change: Change
    check: str
    at: int  # the position in the check's evidence
    severity: float  # the effect as a multiple of its threshold
    steps: int = 0  # for creep, the number of comparisons that it spans

    @property
    def feature(self) -> str | None:
        return self.change.evidence[self.check].names[self.at]


def find(change: Change, settings: AlertSettings, rate: float) -> list[Finding]:
    """`rate` is the chance, on unchanged data, of finding anything."""
    evidence, findings = change.evidence, []
    for of_table, share in ((True, _TABLE_SHARE), (False, 1 - _TABLE_SHARE)):
        checks = [check for check in evidence if (check in TABLE_CHECKS) == of_table]
        p_values = {check: evidence[check].p / evidence[check].weight for check in checks}
        level = discovery_level(np.concatenate([[], *p_values.values()]), rate * share)
        for check in checks:
            severity = evidence[check].effect / thresholds(check, evidence[check].names, settings)
            found = np.flatnonzero((p_values[check] <= level) & (severity >= 1))
            findings += [Finding(change, check, at, float(severity[at])) for at in found.tolist()]
    return _relations_that_matter(findings)


def _relations_that_matter(findings: list[Finding]) -> list[Finding]:
    """A relation that keeps its direction and much of its strength must change by more to matter.

    Where the feature itself has moved, such a change is no finding at all: new units or an offset also change the
    label's rate at each value.
    """
    moved = {finding.at for finding in findings if finding.check in ("missing", "values")}

    def matters(finding: Finding) -> bool:
        word = finding.change.relation_words[finding.at]
        return finding.severity >= _LEAST_SEVERITY.get(word, 1) and not (word == "changed" and finding.at in moved)

    return [finding for finding in findings if finding.check != "relationship" or matters(finding)]
