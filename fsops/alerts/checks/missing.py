"""Has a feature's share of missing values changed?"""

from fsops.alerts.checks.base import Check, Finding, up_or_down
from fsops.alerts.checks.distribution import moves
from fsops.alerts.figures import Description, figure
from fsops.alerts.wording import share_change
from fsops.profiles.bins import MISSING


def _describe(finding: Finding) -> Description:
    before, after = finding.shares[:, MISSING]
    event = "stopped being filled, " if after == 1 else "started being filled, " if before == 1 else ""
    return Description(f"{event}missing {share_change(before, after)}", [figure("missing", before, after)])


CHECK = Check(
    "missing",
    "distribution",
    lambda change: change.measured(moves).get("missing"),
    threshold=lambda settings: settings.psi,
    describe=_describe,
    direction=lambda finding: up_or_down(*finding.shares[:, MISSING]),
    feature_setting="psi",
    needs_value_bins=False,
)
