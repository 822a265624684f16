"""What each channel is due after a check: the alerts that open or worsen incidents, and word of those that close."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from fsops.alerts.alert import CLOSED, Alert
from fsops.alerts.incident import Incident
from fsops.alerts.life import Delivery, Tracked, due_deliveries, news, revise_deliveries, without_past_peaks
from fsops.alerts.verdict import Verdict
from fsops.scoring.window import WHOLE
from fsops.windows import Window


@dataclass(frozen=True)
class Outcome:
    """What a check has changed."""

    verdict: Verdict
    now: Sequence[Tracked]
    before: Sequence[Tracked]
    """The alerts of an earlier check of the same window."""
    known: Mapping[str, Incident]
    """The incidents as they were."""
    changed: Sequence[Incident]
    accepted: Collection[str]

    @property
    def since(self) -> datetime:
        """No delivery of an earlier window is concerned."""
        return min(
            [
                self.verdict.window.start,
                *(each.since for each in self.now),
                *(each.since for each in self.known.values()),
            ]
        )


def deliveries_after(
    outcome: Outcome, deliveries: Sequence[Delivery], channels: Collection[str], *, only_news: bool
) -> tuple[list[Delivery], list[Delivery]]:
    """Those to keep, and those to add. With `only_news`, what an earlier check of the window found is not added."""
    window, accepted = outcome.verdict.window, outcome.accepted
    kept = revise_deliveries(deliveries, window, outcome.now, outcome.before)
    kept = without_past_peaks(kept, window, outcome.now)
    kept = _without_false_closings(kept, {each.id for each in outcome.changed if each.is_open})
    alerts = news(outcome.now, outcome.before) if only_news else outcome.now
    new = due_deliveries(
        [each for each in kept if each.alert.incident not in accepted],
        window,
        [each for each in alerts if each.alert.incident not in accepted],
        channels,
    )
    for incident in outcome.changed:
        was_open = incident.id in outcome.known and outcome.known[incident.id].is_open
        if was_open and not incident.is_open and not outcome.verdict.has_dropped(incident):
            new += _closings(kept, incident, window)
    return kept, new


def _closings(deliveries: Sequence[Delivery], closed: Incident, window: Window) -> Iterator[Delivery]:
    """For each channel that was told of the incident, or is about to be."""
    own = [each for each in deliveries if each.alert.incident == closed.id]
    told = {each.channel for each in own if not each.alert.is_one_off}
    told -= {each.channel for each in own if each.alert.check == CLOSED}
    start, end = window.start.isoformat(), window.end.isoformat()
    alert = Alert(
        None, "incident", WHOLE, closed.summary, CLOSED, window_start=start, window_end=end, incident=closed.id
    )
    yield from (Delivery(channel, window, alert, closed.since) for channel in sorted(told))


def _without_false_closings(deliveries: Sequence[Delivery], holding: Collection[str]) -> list[Delivery]:
    """Once these incidents hold after all. A channel that heard of their end is to hear of them anew."""
    ends = [each for each in deliveries if each.alert.check == CLOSED and each.alert.incident in holding]
    misled = {(each.channel, each.alert.incident) for each in ends if each.is_sent}
    return [each for each in deliveries if each not in ends and (each.channel, each.alert.incident) not in misled]
