"""A label that has broken: it is no longer filled, is stuck at one value, or has been recoded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from fsops.alerts.alert import Alert
from fsops.alerts.figures import figure
from fsops.alerts.wording import number_change, percent, quoted, share_change
from fsops.profiles.profile import Comparison
from fsops.scoring.window import WHOLE
from fsops.settings.alerts import AlertSettings
from fsops.text import listed, printable
from fsops.windows import Window

# The direction of an alert on the class mix whose classes have gone, or whose unit has changed.
LOST = "lost"
# The rows that the lost classes should have had, and the share of the earlier labels that a new code book replaces.
_EXPECTED_ROWS, _RECODED_SHARE = 15, 0.9
# The factor on a numeric label's standard deviation that no change of season explains.
_NEW_UNIT = 4
# A stretch of one label must be this many times the longest earlier one, and this share of the rows more.
_LONGER_RUN, _RUN_MARGIN = 2, 0.15
_CLASSES_NAMED, _SEVERITY = 3, 100.0


def lost_classes(good: Comparison, now: Comparison) -> list[Alert]:
    """From the reference of `good` to the current window of `now`, which may be the same comparison."""
    before, after = (
        {name: rows for name, rows in zip(side.bins.classes.names, profile.rows[:-1].tolist(), strict=True) if rows}
        for side, profile in ((good, good.reference), (now, now.current))
    )
    if len(before) < 2 or not after:
        return []
    shares = np.array(list(before.values())) / sum(before.values())
    is_number = good.bins.classes.edges is not None
    if len(after) == 1 and (1 - shares.max()) * sum(after.values()) >= _EXPECTED_ROWS:
        words = "has one value in all rows" if is_number else f"is {quoted(next(iter(after)))} in all labelled rows"
    elif not is_number and shares[[name not in after for name in before]].sum() >= _RECODED_SHARE:
        if sum(after.values()) < _EXPECTED_ROWS:
            return []
        old, new = (listed([quoted(name) for name in side], _CLASSES_NAMED) for side in (before, after))
        words = f"holds {new} in place of {old}, as if it had been recoded"
    else:
        return []
    message = printable(f"The label {words}")
    alert = Alert(None, "volume", WHOLE, message, "class_mix", _SEVERITY, needs_labels=True, direction=LOST)
    gone = max(before, key=lambda name: (name not in after, before[name]))
    share = figure("class_share", before[gone] / sum(before.values()), 0, label=gone)
    return [alert if is_number else replace(alert, figures=[share])]


def stuck_label(run: Mapping[str, Any], earlier_shares: Sequence[float]) -> list[Alert]:
    """One label fills a far longer stretch of a window than ever before. `run` is as in `Summary.label_run`."""
    if run["expected"] < _EXPECTED_ROWS or run["share"] < _LONGER_RUN * max(earlier_shares) + _RUN_MARGIN:
        return []
    words = f"The label is {quoted(run['label'])} in {percent(run['share'])} of rows, one after the other"
    alert = Alert(None, "volume", WHOLE, printable(words), "class_mix", _SEVERITY, needs_labels=True, direction=LOST)
    return [replace(alert, reason="volume")]


def with_stuck_label(alerts: Sequence[Alert], stuck: Sequence[Alert]) -> list[Alert]:
    """It takes the place of a finding on the class mix, and keeps that one's figures."""
    merged = {alert.key: alert for alert in alerts}
    merged |= {each.key: replace(each, figures=merged.get(each.key, each).figures) for each in stuck}
    return list(merged.values())


def with_label_moments(alert: Alert, window: Window, moments: Callable[[Window], np.ndarray | None]) -> Alert:
    """Tells a numeric label's move by its mean, in place of the share of a quantile class.

    `moments` gives the label's mean and standard deviation in a period, where they are known.
    """
    share = alert.figures[0] if alert.figures else None
    if not (share and share["quantity"] == "class_share" and "quantile" in share and "reference" in share):
        return alert
    before, after = moments(Window(*map(datetime.fromisoformat, share["reference"]))), moments(window)
    if before is None or after is None or not before[1] * after[1] > 0:
        return alert
    means, deviations = zip(before, after, strict=True)
    words = (
        f"The label's mean {number_change(*means, min(deviations))}, sd {number_change(*deviations, min(deviations))}"
    )
    if max(deviations) >= _NEW_UNIT * min(deviations):
        words, alert = f"{words}, as if its unit had changed", replace(alert, direction=LOST)
    figures = [figure("label_mean", *means, reference=share["reference"])]
    return replace(alert, message=words, figures=figures).in_segment(alert.segment)


def lost_coverage(good: Comparison, now: Comparison, settings: AlertSettings) -> list[Alert]:
    """Likewise. Two windows that both lack labels show no change, so this looks further back."""
    before, after = (side.labelled_rows / side.total_rows for side in (good.reference, now.current))
    if before - after < settings.label_coverage:
        return []
    message, severity = f"label coverage {share_change(before, after)}", (before - after) / settings.label_coverage
    figures = [figure("coverage", before, after)]
    return [
        Alert(None, "volume", WHOLE, message, "label_coverage", round(severity, 2), needs_labels=True, figures=figures)
    ]
