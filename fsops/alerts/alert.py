"""One thing that is worth a person's attention. It imports nothing heavy, so that history and outputs can hold it."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

Kind = Literal["distribution", "relationship", "schema", "volume"]
State = Literal["new", "worse", "lasting"]

# Ends the name of a check that was made against an older window.
CREEP = "_creep"


@dataclass(frozen=True)
class Alert:
    """Every field is plain JSON."""

    feature: str | None
    """None for an alert about the rows or the label."""
    kind: Kind
    segment: str
    """Such as 'country=DE'. Empty for all rows together."""
    message: str
    """One whole line, such as 'wind_speed: missing 2% -> 31%'."""
    check: str = ""
    """What fired, within the kind: `missing`, `values`, `class_mix` and so on."""
    severity: float = 1.0
    """The effect as a multiple of its threshold."""
    state: State = "new"
    """Against the window before. A lasting alert is not sent again."""
    window_start: str = ""
    """In ISO 8601. Under a label delay, findings that need labels are about an earlier window than the rest."""
    window_end: str = ""
    selected: bool = False
    """Whether the feature is in the selection in use."""
    needs_labels: bool = False
    """Whether its check has to wait for the labels."""
    direction: str = ""
    """Such as 'up'. An alert that goes another way than the last is a new event. Empty where there is no clear one."""

    @cached_property
    def key(self) -> str:
        """The same for the same trouble in any window."""
        return hashlib.sha256(json.dumps([self.segment, self.feature, self.kind, self.check]).encode()).hexdigest()[:16]

    @property
    def urgency(self) -> tuple[bool, bool, float, str]:
        """Sorts the selection's features first, then what concerns all the rows, each worst first."""
        return not self.selected, self.feature is not None or bool(self.segment), -self.severity, self.message
