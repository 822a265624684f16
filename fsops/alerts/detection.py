"""The rules that turn counts into alerts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fsops.alerts.alert import Alert
from fsops.alerts.checks.base import Change
from fsops.alerts.findings import find, to_alerts
from fsops.alerts.past import after_last_move, creep, unusual
from fsops.alerts.rules import rule_alert
from fsops.alerts.schema import changed_columns, with_schema
from fsops.alerts.thresholds import SETTING
from fsops.data.columns import match_columns
from fsops.data.rules import Violation
from fsops.profiles.profile import Comparison
from fsops.settings.alerts import AlertSettings

# Of the false alarms allowed.
_CREEP_SHARE = 0.2
_PRECEDENCE = ("distribution", "relationship", "rule", "schema")


def detect(
    change: Change, settings: AlertSettings, rate: float, past: Sequence[Change] = (), chain: Sequence[Change] = ()
) -> list[Alert]:
    """The alerts of one comparison. `rate` is the chance, on unchanged data, that there is any.

    `past` holds earlier comparisons, to show what is usual. `chain` holds the one whose current window is this one's
    reference, then the one before that, and so on.
    """
    findings = unusual(find(change, settings, rate * (1 - _CREEP_SHARE)), past)
    if chain:
        findings = after_last_move(findings, chain, settings)
        sudden = {finding.feature for finding in findings}
        crept = creep(change, chain, settings, rate * _CREEP_SHARE)
        findings += [finding for finding in crept if finding.feature not in sudden]
    return to_alerts(findings)


def mark_drift(
    scores: pd.DataFrame, comparison: Comparison, settings: AlertSettings, violations: Sequence[Violation]
) -> pd.DataFrame:
    """The scores with `drifted`, `drift_kind` and `drift_message`. Alerts on the label go in attrs["label_alerts"]."""
    match_columns(settings.features, scores.index, SETTING)
    found = detect(Change(comparison), settings, settings.false_alarm_rate)
    alerts = with_schema(found, changed_columns(scores), settings)
    alerts += [rule_alert(violation, comparison.current.total_rows) for violation in violations]
    marked = with_verdicts(scores, alerts)
    marked.attrs["label_alerts"] = [alert.message for alert in alerts if alert.feature is None]
    return marked


def with_verdicts(scores: pd.DataFrame, alerts: Sequence[Alert]) -> pd.DataFrame:
    """The scores with what these alerts say of each feature over all rows."""
    own = [alert for alert in alerts if alert.feature is not None and not alert.segment]
    verdicts: dict[str | None, Alert] = {
        alert.feature: alert for alert in sorted(own, key=lambda alert: (_PRECEDENCE.index(alert.kind), alert.severity))
    }
    found = [verdicts.get(name) for name in scores.index.tolist()]
    return scores.assign(
        drifted=np.array([alert is not None for alert in found]),
        drift_kind=pd.Series([alert and alert.kind for alert in found], scores.index, object),
        drift_message=pd.Series([alert and alert.message for alert in found], scores.index, object),
    )
