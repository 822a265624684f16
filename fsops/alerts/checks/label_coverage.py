"""Has the share of labelled rows fallen?"""

import numpy as np

from fsops.alerts.checks.base import Change, Check, Finding
from fsops.alerts.checks.evidence import Evidence
from fsops.alerts.figures import Description, figure
from fsops.alerts.wording import share_change
from fsops.stats.significance import p_value, split_chi_square


def _measure(change: Change) -> Evidence | None:
    """The effect is the fall in that share, so a rise has none."""
    if not (change.is_comparable and change.comparison.reference.labelled_rows):
        return None
    labelled, rows = np.array([(side.labelled_rows, side.total_rows) for side in change.comparison.sides], float).T
    return Evidence.of_table(p_value(split_chi_square(labelled, rows)), -np.diff(labelled / rows)[0])


def _describe(finding: Finding) -> Description:
    before, after = (side.labelled_rows / side.total_rows for side in finding.comparison.sides)
    return Description(f"label coverage {share_change(before, after)}", [figure("coverage", before, after)])


CHECK = Check(
    "label_coverage",
    "volume",
    _measure,
    threshold=lambda settings: settings.label_coverage,
    describe=_describe,
    needs_labels=True,
)
