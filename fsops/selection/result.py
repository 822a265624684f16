"""What a search found. It imports nothing heavy, so that history and reports can hold it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Step:
    """One subset that the search judged. Its score guided the search, so it is no estimate for new rows."""

    candidate: str
    """The list that the subset was cut from, such as `fges`, `forward` or `in use`."""
    features: tuple[str, ...]
    score: float | None

    @property
    def size(self) -> int:
        return len(self.features)


@dataclass(frozen=True)
class Selection:
    """The chosen features, and why. Larger scores are better. One that was not measured is None, and notes say why."""

    features: tuple[str, ...]
    """Best first. Where nothing could be selected: the selection in use, or else none."""
    reasons: dict[str, str] = field(default_factory=dict)
    """For every feature, why it is in or out."""
    changed: bool = False
    """Whether these are other features than those of the selection in use."""
    metric: str = "roc_auc"
    """The name of the scikit-learn scorer behind the scores."""
    score: float | None = None
    """Of a model of the chosen features, on rows that no stage of the search has seen."""
    score_all_features: float | None = None
    """The same, for a model of every candidate."""
    score_in_use: float | None = None
    """The same, for a model of the selection that was in use before."""
    notes: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    """The search trace, in the order of judging."""
    candidate: str | None = None
    """The list that won. None where nothing could be selected, and then the first note is the reason."""

    @property
    def curve(self) -> list[Step]:
        """The winning list's steps, smallest subset first."""
        return sorted((step for step in self.steps if step.candidate == self.candidate), key=lambda step: step.size)


def no_selection(reason: str, features: Iterable[str], in_use: Sequence[str], metric: str = "roc_auc") -> Selection:
    """The outcome where nothing can be selected."""
    outcome = "The selection in use stays." if in_use else "Nothing is selected."
    reasons = dict.fromkeys(features, "not judged: no new selection could be made")
    reasons |= dict.fromkeys(in_use, "chosen before, and stays until a new selection can be made")
    return Selection(tuple(in_use), reasons, metric=metric, notes=(f"{reason} {outcome}",))
