"""What a search found. It imports nothing heavy, so that history and reports can hold it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from fsops.selection.wording import Note, Reason, Statement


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
    """The same, for a model of the selection that was in use before, less any features that are now ruled out."""
    notes: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    """The search trace, in the order of judging."""
    candidate: str | None = None
    """The list that won. None where nothing could be selected, and then the first note is the reason."""
    margin: float | None = None
    """Half the width of the 95% interval of `score`."""
    margin_all_features: float | None = None
    margin_in_use: float | None = None
    noise_all_features: float | None = None
    """The same for `score - score_all_features`. A smaller difference than this is no evidence."""
    noise_in_use: float | None = None
    no_worse: bool = True
    """False for features that score worse than those in use. They are not announced, and do not come into use."""
    reason_codes: dict[str, str] = field(default_factory=dict)
    """For every feature, the kind of its reason, such as `leak` or `redundant`."""
    note_codes: tuple[str, ...] = ()
    """The kind of each note, such as `stays`."""

    def explained(self, reasons: Mapping[str, Statement], notes: Sequence[Statement]) -> Self:
        return replace(
            self,
            reasons={name: str(reason) for name, reason in reasons.items()},
            reason_codes={name: reason.code.name.lower() for name, reason in reasons.items()},
            notes=tuple(map(str, notes)),
            note_codes=tuple(note.code.name.lower() for note in notes),
        )

    @property
    def curve(self) -> list[Step]:
        """The winning list's steps, smallest subset first."""
        return sorted((step for step in self.steps if step.candidate == self.candidate), key=lambda step: step.size)


def no_selection(
    cause: Statement,
    features: Iterable[str] | Mapping[str, Statement],
    in_use: Sequence[str],
    metric: str = "roc_auc",
    notes: Sequence[Statement] = (),
) -> Selection:
    """The outcome where nothing can be selected. `features` may come with their reasons."""
    reasons = dict(features) if isinstance(features, Mapping) else dict.fromkeys(features, Reason.NOT_JUDGED())
    outcome = (Note.NOTHING_NEW if in_use else Note.NOTHING_SELECTED)(cause=cause)
    return Selection(tuple(in_use), metric=metric).explained(
        reasons | dict.fromkeys(in_use, Reason.STILL_IN_USE()), [outcome, *notes]
    )
