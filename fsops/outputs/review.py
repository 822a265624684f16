"""What history knows about one window, for the report and the MLflow run."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from fsops.alerts.description import as_it_was, most_telling
from fsops.alerts.detection import with_verdicts
from fsops.alerts.triage import costs_by_segment
from fsops.alerts.verdict import Verdict
from fsops.monitor import Monitor
from fsops.outputs.answers import Situation
from fsops.outputs.archive import Archive
from fsops.outputs.notes import window_notes
from fsops.performance.sentences import prediction_notes
from fsops.scoring.window import WHOLE
from fsops.text import counted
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
    """Of the window under review. Without counts."""
    alerts_by_window: dict[Window, list[Alert]]
    """Without the windows that were never checked."""
    selections: dict[Window, Selection]
    """Oldest first. The last is the one that stood when the window was reviewed."""
    selection_settings: dict[str, Any] | None
    """The `selection` section that made the window's own selection, where history knows it."""
    performance_by_window: dict[Window, Performance]
    performance_by_segment: dict[str, Performance]
    """Of the window under review."""
    incidents: list[Incident]
    """Those that were open when the window was reviewed."""
    known_incidents: dict[str, Incident]
    """By id, all that the alerts in view belong to, as they are now. Without their alerts."""
    archive: Archive
    is_newest: bool = True
    """False for a look back from a later window's review."""

    @property
    def window(self) -> Window:
        return self.scored.window

    @cached_property
    def calendar(self) -> list[Window]:
        """Every window from the oldest in view, so that one without scores shows as a gap."""
        return self.monitor.windows.calendar.between(self.past[0].window.start, self.window.end)

    @property
    def notes(self) -> list[str]:
        return [*window_notes(self.scored, self.selection), *prediction_notes(self.performance)]

    def at(self, part: ScoredWindow) -> Review:
        """The review of one of the `past` windows, without its segments."""
        if part.window == self.window:
            ordered = [replace(each, alerts=sorted(each.alerts, key=most_telling)) for each in self.incidents]
            return replace(self, incidents=ordered)
        past = [each for each in self.past if each.window <= part.window]
        earlier = replace(
            self,
            scored=part,
            labelled=next((each for each in reversed(past) if each.stage != "early"), part),
            past=past,
            segments=[],
            selections={window: made for window, made in self.selections.items() if window <= part.window},
            performance_by_segment={},
            is_newest=False,
        )
        incidents = [
            replace(known, alerts=own)
            for id_, known in self.known_incidents.items()
            if (own := [alert for alert in earlier.alerts if alert.incident == id_])
            and any(each.reason for each in own)
        ]
        return replace(earlier, incidents=sorted(map(self._as_it_was, incidents), key=lambda each: each.urgency))

    def _as_it_was(self, incident: Incident) -> Incident:
        def recall(window: Window) -> Verdict:
            found = self.performance_by_window.get(window)
            return Verdict(window, costs_by_segment({WHOLE: found} if found else {}))

        incident = replace(incident, alerts=sorted(incident.alerts, key=most_telling))
        return as_it_was(incident, recall, self.labelled.window.end, self.monitor.windows.zone)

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

    @property
    def situation(self) -> Situation:
        return Situation(
            self.monitor,
            self.performance,
            {window: found for window, found in self.performance_by_window.items() if window < self.window},
            self.incidents,
            has_reference=self.scored.reference is not None,
            selection=self.selections.get(self.labelled.window),
            features_before=self.previous_features,
            is_checked=self.window in self.alerts_by_window,
            earlier_alerts=self.alerts_by_window.get(self.labelled.window, ()),
        )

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
        return self.monitor.windows.calendar.name(window)

    @property
    def selection_headline(self) -> str:
        if not (self.selection and self.selection.features):
            return "No features chosen"
        return f"{len(self.selection.features):,} of {counted(len(self.labelled.scores), 'feature')}"

    @property
    def score_headline(self) -> str:
        """How the selection compares with the one in use before it, or else with all features."""
        selection = self.selection
        if not selection or selection.score is None:
            return "Not measured"
        if selection.score_in_use is not None and not selection.changed:
            return "Same features as the selection in use"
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
