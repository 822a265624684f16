"""What history tells of the earlier windows, and of what was broken in them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from fsops.alerts.alert import Alert
from fsops.alerts.incident import Incident
from fsops.breaks.signs import Subject
from fsops.breaks.summary import Summary
from fsops.windows import Window


@dataclass
class Known:
    """What was broken in the earlier windows."""

    signs: dict[Window, dict[Subject, str]] = field(default_factory=dict)
    rhythms: dict[Window, set[Subject]] = field(default_factory=dict)

    def broken(self, window: Window) -> set[Subject]:
        return self.signs_in(window).keys() | self.rhythms.get(window, set())

    def signs_in(self, period: Window) -> dict[Subject, str]:
        """After an edit of their length or zone, windows overlap those that were checked."""
        return {key: sign for own, signs in self.signs.items() if own.overlaps(period) for key, sign in signs.items()}


@dataclass(frozen=True)
class Records:
    """What history holds. Each reader takes the time by which a window must end."""

    settings_keys: Mapping[Window, str]
    """Of the windows that have a summary, oldest first."""
    accepted: Mapping[str, Incident]
    summary: Callable[[Window], Summary]
    incident_alerts: Callable[[datetime], Sequence[Alert]]
    rhythms: Callable[[datetime], Mapping[Window, set[Subject]]]
    checked_until: Callable[[datetime], datetime | None]
    checked: Callable[[], Collection[Window]]
    """The windows that were checked under the present settings."""

    def known_before(self, window: Window) -> Known:
        known = Known(rhythms=dict(self.rhythms(window.start)))
        alerts = list(filter(_spoils_its_window, self.incident_alerts(window.start)))
        # A fault that an outage hides keeps its alert, but was not seen in that window.
        outages = {(alert.window, alert.feature) for alert in alerts if alert.sign == "missing" and not alert.segment}
        for alert in (each for each in alerts if each.incident not in self.accepted):
            if alert.sign not in ("", "missing") and (alert.window, alert.feature) in outages:
                continue
            known.signs.setdefault(alert.window, {})[alert.feature] = (
                alert.check if alert.kind == "schema" else alert.sign
            )
        return known


def _spoils_its_window(alert: Alert) -> bool:
    was_sent_earlier = alert.reason == "earlier" and alert.check in ("missing", "values", "row_count")
    return bool(alert.sign) or was_sent_earlier or (alert.kind == "schema" and alert.check != "added")
