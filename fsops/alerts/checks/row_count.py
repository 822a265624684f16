"""Has the number of rows changed?"""

import numpy as np

from fsops.alerts.checks.base import Change, Check, Finding, up_or_down
from fsops.alerts.checks.evidence import Evidence
from fsops.alerts.figures import Description, figure
from fsops.stats.significance import chi_square, p_value


def _measure(change: Change) -> Evidence | None:
    """The effect is the logarithm of the factor."""
    if change.expected_rows is None:
        return None
    counts = np.array([change.expected_rows, change.comparison.current.total_rows], float)
    p = p_value(chi_square(counts, np.full(2, counts.mean())))
    return Evidence.of_table(p, abs(np.log((counts[1] + 0.5) / (counts[0] + 0.5))))


def _counts(finding: Finding) -> tuple[int, int]:
    return finding.change.expected_rows or 0, finding.comparison.current.total_rows


def _describe(finding: Finding) -> Description:
    before, after = _counts(finding)
    return Description(f"row count {before:,} -> {after:,}", [figure("rows", before, after)])


CHECK = Check(
    "row_count",
    "volume",
    _measure,
    threshold=lambda settings: np.log(settings.row_count),
    describe=_describe,
    direction=lambda finding: up_or_down(*_counts(finding)),
)
