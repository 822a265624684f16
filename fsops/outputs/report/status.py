"""One page over a team's monitors."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from fsops.alerts.incident import Incident
from fsops.outputs.report.page import fill
from fsops.performance.result import Performance
from fsops.performance.sentences import describe_score, figure, metric_title, retraining
from fsops.windows import Window

# Of the line of recent scores, in pixels.
_WIDTH, _HEIGHT = 160, 36


class MonitorStatus(NamedTuple):
    name: str
    error: str | None = None
    """Why it could not be read."""
    window: Window | None = None
    """The newest scored one. None before its first run."""
    dates: str | None = None
    performance: Mapping[Window, Performance] = {}
    """Of the recent windows, oldest first."""
    incidents: Sequence[Incident] = ()
    is_overdue: bool = False
    """Whether a later window should have been scored by now."""
    review_url: str | None = None

    @property
    def judged(self) -> Performance | None:
        return self.performance.get(self.window) if self.window else None


def render_status(monitors: Sequence[MonitorStatus], now: datetime) -> str:
    """Those that need attention come first."""

    def urgency(each: MonitorStatus) -> tuple[bool, bool, bool, str]:
        return not each.error, not any(one.state == "open" for one in each.incidents), not each.is_overdue, each.name

    return fill(
        "status.html",
        monitors=sorted(monitors, key=urgency),
        now=now,
        describe_score=describe_score,
        retraining=retraining,
        trend=_trend,
    )


def _trend(monitor: MonitorStatus) -> dict[str, str] | None:
    """The points of a line through the recent scores, and what it shows."""
    metric = monitor.judged.metric if monitor.judged else None
    judged = (found.score for found in monitor.performance.values() if found.metric == metric)
    scores = [score for score in judged if score is not None]
    if len(scores) < 2:
        return None
    low, high = min(scores), max(scores)
    points = (
        f"{_WIDTH * at / (len(scores) - 1):.1f},{_HEIGHT * (high - score) / (high - low or 1):.1f}"
        for at, score in enumerate(scores)
    )
    return {
        "points": " ".join(points),
        "box": f"-2 -2 {_WIDTH + 4} {_HEIGHT + 4}",
        "about": f"{metric_title(metric)} between {figure(low)} and {figure(high)} in {len(scores)} windows",
    }
