"""Each alert with the picture of what it says, and the history of the quantities that it quotes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

from fsops.alerts.alert import Alert
from fsops.alerts.figures import Figure, Quantity, figure
from fsops.alerts.labels import LOST
from fsops.outputs.report.counts import class_mix, count_data, short
from fsops.outputs.report.numbers import rounded
from fsops.outputs.report.quantities import QUANTITIES, Subject, title
from fsops.outputs.report.scores import READING
from fsops.outputs.review import Review
from fsops.profiles.profile import Comparison
from fsops.profiles.rebinning import across
from fsops.windows import Window

# The end of its window, and its key.
AlertId = tuple[str, str]

# These bound the size of the page, and the time to build it.
_MOST_ALERTS = 2_500
_MOST_PICTURES = 400
_MOST_READ = 70_000  # features x windows, counts and summaries
_ALWAYS_PICTURED = 5
_BEFORE, _AFTER = 16, 4  # the windows around an alert that its history has
_MOST_MARKED = 20


def identify(alert: Alert) -> AlertId:
    return alert.window_end, alert.key


def alert_data(review: Review, reviews: Sequence[Review]) -> tuple[list[dict[str, Any]], dict[AlertId, int]]:
    """Of the windows of `reviews`, in that order of importance. Also gives each alert's position in the list."""
    in_view = set(review.calendar)
    unique = {identify(alert): alert for alert in _by_importance(reviews) if alert.window in in_view}
    alerts, artist = list(unique.values())[:_MOST_ALERTS], _Pictures(review)
    entries = []
    for at, alert in enumerate(alerts):
        read = review.archive.reads() * (len(review.scored.scores) + READING)
        has_room = at < _ALWAYS_PICTURED or (at < _MOST_PICTURES and read < _MOST_READ)
        entries.append(_words(review, alert) | (artist.of(alert) if has_room else {}))
    return entries, {identify(alert): at for at, alert in enumerate(alerts)}


def _by_importance(reviews: Sequence[Review]) -> Iterator[Alert]:
    """The newest window's alerts, with each incident's first ahead. Then the same for all earlier ones together."""
    for group in (reviews[:1], reviews[1:]):
        incidents = [incident for each in group for incident in each.incidents]
        yield from (alert for incident in incidents for alert in incident.alerts[:1])
        yield from (alert for incident in incidents for alert in incident.alerts[1:])
        yield from (alert for each in group for alert in each.alerts)


def _words(review: Review, alert: Alert) -> dict[str, Any]:
    named = {name: getattr(alert, name) for name in ("key", "feature", "segment", "kind", "message", "state")}
    return named | {"window": review.short_name(alert.window), "incident": alert.incident}


class _Pictures:
    def __init__(self, review: Review) -> None:
        self._review, self._archive = review, review.archive
        self._comparison = cache(self._compare)

    def of(self, alert: Alert) -> dict[str, Any]:
        figures = alert.figures or [figure(_stand_in(alert), None, None)]
        good = self._last_good(alert) if alert.sign or alert.kind == "rule" or alert.direction == LOST else None
        # The bars are those of the message. A break's own figure leads the list, but may not be in the message.
        reference = next(filter(None, map(_reference, figures)), good)
        subject = Subject(self._review, alert, good)
        return {"figures": [self._figure(subject, each) for each in figures], **self._bars(alert, reference, figures)}

    def _figure(self, subject: Subject, quoted: Figure) -> dict[str, Any]:
        review, quantity, reference = self._review, QUANTITIES[quoted["quantity"]], _reference(quoted)
        measure, span = quantity.reader(subject, quoted), self._span(subject.alert, reference or subject.good)
        history = {window: measure(window) for window in span}
        # Each window has its own ranges and its own rare levels, so only the alert has counted this very bin.
        if is_approximate := "interval" in quoted or quoted.get("values") == ["(rare)"]:
            history |= {subject.alert.window: quoted["after"]} | ({reference: quoted["before"]} if reference else {})
        return {
            "title": title(subject, quoted),
            "isShare": quantity.is_share,
            "values": rounded([quoted["before"], quoted["after"]], 9),
            "limit": quoted.get("limit"),
            "reference": reference and review.describe(reference),
            "history": rounded(map(history.get, review.calendar), 6),
            "isApproximate": is_approximate,
            "span": [review.calendar.index(min(span)), review.calendar.index(max(span))],
        }

    def _span(self, alert: Alert, reference: Window | None) -> set[Window]:
        """The windows around the alert, and back to before its reference and the start of its incident."""
        calendar, incident = self._review.calendar, self._review.known_incidents.get(alert.incident)
        at = calendar.index(alert.window)
        began = min(
            [alert.window.start, *([reference.start] if reference else []), *([incident.since] if incident else [])]
        )
        first = min(at - _BEFORE, sum(window.start < began for window in calendar) - _AFTER)
        return set(calendar[max(first, 0) : at + _AFTER + 1])

    def _last_good(self, alert: Alert) -> Window | None:
        """The newest earlier window in which the alert's feature was not broken."""
        for part in reversed(self._review.past):
            others = self._review.alerts_by_window.get(part.window, ())
            broken = (each for each in others if each.sign or each.key == alert.key)
            if part.window < alert.window and all(each.feature != alert.feature for each in broken):
                return part.window
        return None

    def _bars(self, alert: Alert, reference: Window | None, figures: Sequence[Figure]) -> dict[str, Any]:
        part = self._archive.scored(alert.window, alert.segment)
        reference = reference or (part.reference if part else None)
        if not (comparison := self._comparison(alert.window, alert.segment, reference)):
            return {"counts": "pruned"} if part else {}
        sides = [reference and self._review.describe(reference), self._review.describe(alert.window)]
        if alert.feature is None:
            mix = self._class_mix(alert, comparison, reference) if alert.check.startswith("class_mix") else None
            return {"classMix": mix | {"sides": sides}} if mix else {}
        marked = [short(value) for each in figures for value in each.get("values", ())[:_MOST_MARKED]]
        marked += ["(missing)"] * any(each["quantity"] == "missing" for each in figures)
        return {"counts": count_data(comparison, [alert.feature], figures) | {"sides": sides, "marked": marked}}

    def _class_mix(self, alert: Alert, comparison: Comparison, reference: Window | None) -> dict[str, Any] | None:
        """Two windows that hold different classes have none in their comparison, so each brings its own."""
        if comparison.bins.classes.names:
            return class_mix(comparison)
        now, then = (self._archive.counts(own, alert.segment) if own else None for own in (alert.window, reference))
        return class_mix(now, then) if now and then else None

    def _compare(self, window: Window, segment: str, reference: Window | None) -> Comparison | None:
        """The window against that reference, under the bins that its check used."""
        archive = self._archive
        part, now = archive.scored(window, segment), archive.counts(window, segment)
        if not (part and now and reference) or part.reference == reference:
            return now
        following = next((each.window for each in self._review.past if each.reference == reference), None)
        if following and (older := archive.counts(following, segment)):
            return across(older, now)
        own = archive.counts(reference, segment)
        return own and across(replace(own, reference=own.current, current=own.reference), now)


def _stand_in(alert: Alert) -> Quantity:
    """What shows an alert that quotes no number."""
    if alert.feature is None:
        return "realised" if alert.kind == "performance" else "rows"
    if alert.check == "type_changed":
        return "unreadable"
    return "present" if alert.kind == "schema" else "psi"


def _reference(quoted: Figure) -> Window | None:
    return Window(*map(datetime.fromisoformat, quoted["reference"])) if "reference" in quoted else None
