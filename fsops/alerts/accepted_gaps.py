"""Gaps and fill values that were accepted, and so are expected to come again.

Once one has gone, its windows stay out of the feature's past, where it would hide a new unit or a far larger gap.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from fsops.alerts.alert import Alert
from fsops.alerts.breaks import break_alert, value_text
from fsops.alerts.incident import Incident
from fsops.alerts.life import is_worse
from fsops.breaks.signs import GAPS, Break
from fsops.breaks.summary import Summary
from fsops.settings.alerts import AlertSettings
from fsops.windows import Window

# A gap has gone once less than this share of it is left.
_GONE = 0.25


@dataclass(frozen=True)
class AcceptedGap:
    worst: Alert
    windows: Collection[Window]
    has_gone: bool
    """Otherwise it is the feature's new normal."""

    def covers(self, found: Break, settings: AlertSettings) -> bool:
        """Whether the break is the same, and would not have made the accepted incident worse."""
        alert = break_alert(found, settings)
        return _kind(alert) == _kind(self.worst) and not is_worse(alert, self.worst, self.worst.severity)


def accepted_gaps(
    alerts: Iterable[Alert],
    accepted: Mapping[str, Incident],
    later_windows: Callable[[Window], Sequence[Window]],
    summary: Callable[[Window], Summary],
) -> Iterator[AcceptedGap]:
    """One for each feature of each accepted incident. `alerts` are oldest first."""
    runs = defaultdict[object, list[Alert]](list)
    for alert in alerts:
        if alert.sign in GAPS and alert.incident in accepted and alert.figures:
            runs[alert.incident, alert.segment, _kind(alert)].append(alert)
    for run in runs.values():
        worst, last, windows = max(run, key=lambda alert: alert.severity), run[-1], {alert.window for alert in run}
        has_gone = not accepted[last.incident].is_new_normal
        for window in () if has_gone else later_windows(last.window):
            if has_gone := not _shows(summary(window), last):
                break
            windows.add(window)
        yield AcceptedGap(worst, windows, has_gone)


def _kind(alert: Alert) -> tuple[object, ...]:
    return alert.feature, alert.sign, *(alert.figures[0].get("values", ()) if alert.figures else ())


def _shows(summary: Summary, alert: Alert) -> bool:
    if alert.feature not in summary.features:
        return True
    at, figure = summary.features.index(alert.feature), alert.figures[0]
    share = summary.statistics["missing"][at]
    if alert.sign == "fill":
        read = float if at < summary.numbers else str
        values = zip(summary.values, summary.value_texts, strict=True)
        shares = {value_text(read(text)): each["share"] for each, text in values if each["feature"] == at}
        share = shares.get(figure["values"][0], 0)
    usual, accepted = figure["before"] or 0, figure["after"] or 0
    return bool(share - usual >= _GONE * (accepted - usual))
