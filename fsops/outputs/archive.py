"""The stored windows that a report may draw on. Each is read when first asked for, as most never are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fsops.windows import Window

if TYPE_CHECKING:
    from fsops.breaks.summary import Summary
    from fsops.performance.result import Performance
    from fsops.profiles.profile import Comparison
    from fsops.scoring.window import ScoredWindow


@dataclass(frozen=True)
class Archive:
    """Readers of a window, a segment or both. They give None for what history lacks or has pruned."""

    scored: Callable[[Window, str], "ScoredWindow | None"]
    counts: Callable[[Window, str], "Comparison | None"]
    summary: Callable[[Window, str], "Summary | None"]
    performance: Callable[[str], Mapping[Window, "Performance"]]
    reads: Callable[[], int]
    """How many scores, counts and summaries have been read so far."""
    _columns: dict[tuple[Window, str, str], dict[Any, float]] = field(default_factory=dict)

    def column(self, window: Window, segment: str, name: str) -> Mapping[str, float]:
        """One measure, by feature."""
        if (window, segment, name) not in self._columns:
            part = self.scored(window, segment)
            self._columns[window, segment, name] = part.scores[name].to_dict() if part else {}
        return self._columns[window, segment, name]
