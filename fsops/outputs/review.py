"""What history knows about one window, and the answers that the report and the MLflow run both lead with."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import time
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from fsops.alerts.detection import with_verdicts
from fsops.monitor import Monitor
from fsops.windows import Window

if TYPE_CHECKING:
    from fsops.alerts.alert import Alert
    from fsops.alerts.incident import Incident
    from fsops.performance.result import Performance
    from fsops.scoring.window import ScoredWindow
    from fsops.selection.result import Selection

# Scores are shown to three decimals, so a smaller difference would read as none.
_LEVEL = 0.0005


@dataclass(frozen=True, eq=False)
class Review:
    monitor: Monitor
    scored: ScoredWindow
    """The window under review, all rows together."""
    labelled: ScoredWindow
    """The newest window whose labels are in, or else `scored`."""
    past: list[ScoredWindow]
    """Oldest first, ending with the window under review. Without counts."""
    segments: list[ScoredWindow]
    """Of the window under review. Only those with an alert have counts."""
    alerts_by_window: dict[Window, list[Alert]]
    """Without the windows that were never checked."""
    selections: dict[Window, Selection]
    """Oldest first. The last is the one that stood when the window was reviewed."""
    notes: list[str]
    selection_settings: dict[str, Any] | None
    """The `selection` section that made the window's own selection, where history knows it."""
    performance_by_window: dict[Window, Performance]
    performance_by_segment: dict[str, Performance]
    """Of the window under review."""
    incidents: list[Incident]
    """Those that were open when the window was reviewed."""

    @property
    def window(self) -> Window:
        return self.scored.window

    @property
    def performance(self) -> Performance | None:
        return self.performance_by_window.get(self.window)

    @property
    def awaits_labels(self) -> bool:
        return self.scored.stage == "early"

    @property
    def own_alerts(self) -> list[Alert]:
        return self.alerts_by_window.get(self.window, [])

    @cached_property
    def alerts(self) -> list[Alert]:
        """Worst first. While its own labels are awaited, what the newest labels showed is this window's news too."""
        earlier = self.alerts_by_window.get(self.labelled.window, []) if self.labelled is not self.scored else []
        news = [*self.own_alerts, *(alert for alert in earlier if alert.needs_labels)]
        return sorted(news, key=lambda alert: alert.urgency)

    @property
    def selection_window(self) -> Window | None:
        return next(reversed(self.selections), None)

    @property
    def selection(self) -> Selection | None:
        return next(reversed(self.selections.values()), None)

    @property
    def own_selection(self) -> Selection | None:
        return self.selections.get(self.window)

    @cached_property
    def previous_features(self) -> tuple[str, ...] | None:
        """The features in use before `selection`. None if it is the first."""
        earlier = [selection.features for selection in list(self.selections.values())[:-1] if selection.features]
        return earlier[-1] if earlier else None

    def table(self) -> pd.DataFrame:
        """The window's scores, with each feature's alert and its place in the window's own selection."""
        table, selection = with_verdicts(self.scored.scores, self.own_alerts), self.own_selection
        if selection:
            table["selected"] = table.index.isin(selection.features)
            table["selection_reason"] = table.index.map(selection.reasons)
        return table.reset_index()

    def describe(self, window: Window) -> str:
        return window.describe(self.monitor.windows.zone)

    def short_name(self, window: Window) -> str:
        """By its start: '2013-06' for a month, '2013-06-03' for days, and with the time for anything shorter."""
        start, end = (moment.astimezone(self.monitor.windows.zone) for moment in (window.start, window.end))
        if not start.time() == end.time() == time():
            return f"{start:%Y-%m-%d %H:%M %Z}"
        return (
            f"{start:%Y-%m}" if self.monitor.windows.calendar.every.months and start.day == 1 else f"{start:%Y-%m-%d}"
        )

    @property
    def alert_headline(self) -> str:
        if self.alerts:
            return count(len(self.alerts), "alert")
        if self.window not in self.alerts_by_window:
            return "Not checked for alerts"
        return "No alerts" if self.scored.reference else "Nothing to compare with yet"

    @property
    def selection_headline(self) -> str:
        if not (self.selection and self.selection.features):
            return "No features chosen"
        return f"{len(self.selection.features):,} of {count(len(self.labelled.scores), 'feature')}"

    @property
    def score_headline(self) -> str:
        """How the selection compares with the one in use before it, or else with all features."""
        selection = self.selection
        if not selection or selection.score is None:
            return "Not measured"
        if selection.score_in_use is not None and not selection.changed:
            return "Same features as before"
        for other, noise, name in (
            (selection.score_in_use, selection.noise_in_use, "before"),
            (selection.score_all_features, selection.noise_all_features, "all features"),
        ):
            if other is not None:
                gain = selection.score - other
                if noise is None:
                    return f"{gain:+,.3f} against {name}, with unknown noise"
                if abs(gain) <= max(noise, _LEVEL):
                    return f"As good as {name}, within noise"
                return f"{abs(gain):,.3f} {'better' if gain > 0 else 'worse'} than {name}"
        return "Nothing to compare with yet"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
