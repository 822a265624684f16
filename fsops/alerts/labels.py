"""A label that has broken: it is no longer filled, is stuck at one value, or has been recoded."""

from dataclasses import replace

import numpy as np

from fsops.alerts.alert import Alert
from fsops.alerts.figures import figure
from fsops.alerts.wording import quoted, share_change
from fsops.profiles.profile import Comparison
from fsops.scoring.window import WHOLE
from fsops.settings.alerts import AlertSettings
from fsops.text import listed, printable

# The direction of an alert on the class mix whose classes have gone.
LOST = "lost"
# The rows that the lost classes should have had, and the share of the earlier labels that a new code book replaces.
_EXPECTED_ROWS, _RECODED_SHARE = 15, 0.9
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
