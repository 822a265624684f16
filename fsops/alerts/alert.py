"""One thing that is worth a person's attention. It imports nothing heavy, so that history and outputs can hold it."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Literal, Self

from fsops.alerts.figures import Figure
from fsops.text import digest, printable
from fsops.windows import Window

Kind = Literal["distribution", "relationship", "schema", "volume", "rule", "performance", "incident"]
State = Literal["new", "worse", "lasting"]
# Why an alert opens an incident. `segment` is a large move in one segment alone, `cost` a move that costs
# `min_cost`, `no_cost` one whose cost cannot be had, and `earlier` one that was sent before there were incidents.
Reason = Literal["break", "rule", "schema", "volume", "score", "segment", "cost", "no_cost", "all", "earlier", ""]
MOVE_REASONS = ("cost", "no_cost")

# The check of the one message that is no finding: it tells a channel that an incident has closed.
CLOSED = "closed"
# The checks of a fall that is only estimated, and of one in fsops's own model, which is fitted anew for each window.
EXPECTED_FALL, OWN_FALL = "expected_fall", "own_model_fall"
# The checks of faulty predictions, and of a model that ranks the rows the wrong way round.
PREDICTIONS, BACKWARDS = "predictions", "backwards"
# The check of a second fault in a feature that is broken already.
FURTHER = "further_break"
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
    """The effect as a multiple of its threshold. For a broken feature, the percentage of rows that it touches."""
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
    sign: str = ""
    """For a break, what shows it: `missing`, `fill`, `scale`, `agreement` and so on."""
    cost: float | None = None
    """What it takes from the model's score, where that is known."""
    reason: Reason = ""
    """Why it keeps an incident open. Empty for a finding that is only recorded."""
    incident: str = ""
    """The id of the incident that it belongs to, also as a mere side effect."""
    figures: list[Figure] = field(default_factory=list, compare=False)
    """The numbers that the message quotes, the most telling first."""

    @cached_property
    def key(self) -> str:
        """The same for the same trouble in any window."""
        subject = self.incident if self.check == CLOSED else self.feature
        return digest([self.segment, subject, self.kind, self.check])

    def in_segment(self, segment: str) -> Self:
        return replace(self, segment=segment, message=f"[{printable(segment)}] {self.message}") if segment else self

    def explains_rows_of(self, other: "Alert") -> bool:
        """Whether this is a break of the column whose segment has gained or lost rows in the other.

        A level that has gone may have taken its rows along, which explains a change in the count of all rows too.
        """
        of_column = (f"{self.feature}=", f"{self.feature} is missing")
        has_rows = other.segment.startswith(of_column) or (self.sign == "lost_level" and not other.segment)
        return bool(self.sign and self.feature) and other.check == "row_count" and has_rows

    @property
    def blamed(self) -> list[str] | None:
        """For a fall whose cause is known, the features that explain it."""
        return next((each["blamed"] for each in self.figures if "blamed" in each), None)

    @property
    def window(self) -> Window:
        return Window(datetime.fromisoformat(self.window_start), datetime.fromisoformat(self.window_end))

    @property
    def is_one_off(self) -> bool:
        """Whether it tells of a step, and not of a state that could be mended. Its incident closes without a word."""
        is_new_segment = bool(self.segment) and self.check == "row_count" and self.direction == "up"
        is_step = self.check.endswith(CREEP) or self.check in ("added", OWN_FALL, FURTHER) or is_new_segment
        return is_step or self.reason == "all"

    @property
    def urgency(self) -> tuple[bool, bool, float, str]:
        """Sorts the selection's features first, then what concerns all the rows, each worst first."""
        return not self.selected, self.feature is not None or bool(self.segment), -self.severity, self.message
