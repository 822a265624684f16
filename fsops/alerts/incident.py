"""Alerts that share a cause. It imports nothing heavy, so that history and outputs can hold it."""

from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, Literal

from fsops.alerts.alert import Alert

IncidentState = Literal["open", "snoozed", "accepted", "closed", "withdrawn"]


@dataclass(frozen=True)
class Incident:
    id: str
    summary: str
    """A sentence or two on what to look at, since when, and what it costs."""
    features: list[str]
    """Empty where it concerns the rows, the label or the model as a whole."""
    cost: float | None
    """What it takes from the model's score, in the metric's unit. None where that cannot be had."""
    since: datetime
    """The start of its first window."""
    until: datetime
    """The end of the last window in which it held."""
    state: IncidentState = "open"
    """`withdrawn` if its window was checked again on other rows, and it was gone."""
    cause: str = ""
    """What its alerts share: `missing`, `fill`, `units`, `rows`, `schema`, `moves` and so on."""
    needs_labels: bool = False
    """Whether it is judged on windows whose labels are due."""
    snoozed_until: datetime | None = None
    is_new_normal: bool = False
    """It was accepted while open, so its features are no longer held against the windows before it."""
    alerts: list[Alert] = field(default_factory=list)
    """Those of its last window."""

    @property
    def is_open(self) -> bool:
        return self.state in ("open", "snoozed")

    @property
    def urgency(self) -> tuple[float, bool, bool, datetime, str]:
        """Sorts the costliest first. An unknown cost comes before none, and a fault before a move."""
        return -max(self.cost or 0, 0), self.cost is not None, self.cause == "moves", self.since, self.id

    def repeats(self, earlier: "Incident") -> bool:
        """Whether that one had the same cause in most of the same features, and had ended before this one began."""
        own, others = set(self.features), set(earlier.features)
        is_alike = earlier.cause == self.cause and 2 * len(own & others) > max(len(own), len(others))
        is_alike &= not (self._fills and earlier._fills) or bool(self._fills & earlier._fills)
        return is_alike and earlier.state in ("closed", "accepted") and earlier.until <= self.since

    @property
    def _fills(self) -> set[str]:
        figures = (each for alert in self.alerts if alert.sign == "fill" for each in alert.figures)
        return {value for each in figures for value in each.get("values", ())}

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        return {name: item.isoformat() if isinstance(item, datetime) else item for name, item in asdict(self).items()}
