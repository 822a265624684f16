"""All that one check of a window found."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from fsops.alerts.alert import Alert
from fsops.alerts.incident import Incident
from fsops.alerts.triage import Costs
from fsops.breaks.signs import Break, Subject
from fsops.data.schema import ColumnKinds
from fsops.windows import Window


@dataclass(frozen=True)
class Verdict:
    window: Window
    costs: Mapping[str, Costs]
    breaks: Mapping[Subject, Break] = field(default_factory=dict)
    broken_since: Mapping[Subject, datetime] = field(default_factory=dict)
    onsets: Mapping[Subject, datetime] = field(default_factory=dict)
    """When each break began within the first of its windows, where that is known."""
    groups: tuple[bool, ...] = ()
    """The checks that were made: those that need labels (True), the others (False), or both."""
    alerts: list[Alert] = field(default_factory=list)
    rhythms: Collection[Subject] = ()
    columns: ColumnKinds | None = None
    """None unless the schema was checked."""
    muted: Collection[str] = ()
    left_out: Collection[str] = ()
    """By the monitor's `features`. Like `muted`, only of those that were in an open incident."""

    def has_dropped(self, incident: Incident) -> bool:
        """Whether the monitor has stopped watching all its features, so that nothing is known to be mended."""
        silent = () if incident.cause in ("rule", "schema") else self.muted
        gone = (name in silent or name in self.left_out for name in incident.features)
        return bool(incident.features) and all(gone)
