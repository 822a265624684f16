"""Reasons and notes as codes with evidence, and the one place where they become sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

_NAMES_LISTED = 10


@dataclass(frozen=True)
class Statement:
    code: "Reason | Note"
    evidence: dict[str, Any]

    def __str__(self) -> str:
        return self.code.value.format_map(self.evidence)


class Reason(Enum):
    """Why a feature is in or out. The name, in lower case, is what history stores as its code."""

    CHOSEN = "chosen"
    CHOSEN_FOR_SCORE = "chosen: shuffling it changes {metric} by {change:+.3g} (±{margin:.2g}) on unseen rows"
    CHOSEN_WITH_LIST = (
        "chosen: no list without it has proved better, though it does not help on the unseen rows, where shuffling it "
        "changes {metric} by {change:+.3g} (±{margin:.2g})"
    )
    CHOSEN_AS_RELEVANT = "chosen: it is related to the label (p = {p_value:.1g})"
    CHOSEN_THOUGH_BROKEN = (
        "chosen: it is related to the label (p = {p_value:.1g}) in the earlier windows. Its newest values are unlike "
        "those, and are not judged"
    )
    FORCED = "chosen: the settings keep it"
    FILLER = "chosen to fill up n_features, though {reason}"
    STILL_IN_USE = "chosen before, and stays until a new selection can be made"
    NOT_JUDGED = "not judged: no new selection could be made"
    IRRELEVANT = "irrelevant: among this many features, noise could say as much about the label (p = {p_value:.1g})"
    REDUNDANT = (
        "redundant with {other}: their symmetric uncertainty is {likeness:.2g}, against {relevance:.2g} with the label"
    )
    DISPLACED = "redundant with {other}"
    NO_ROOM = "no room: n_features is reached"
    NOT_NEEDED = "adds nothing to the chosen features"
    ADDS_LITTLE = "adds too little: the folds score {without:.4g} without it, and {within:.4g} with a list that has it"
    NOT_IN_USE = (
        "not in the selection in use, which stays: the folds score {without:.4g} with that, and {within:.4g} with a "
        "list that has this feature. A new list must win there beyond noise, and hold up on the unseen rows"
    )
    REVERSED = (
        "unstable: its relation to the label has reversed, at about {when}. What was learnt before then explained "
        "{before:.0%} of the label's variance, and {after:.0%} afterwards"
    )
    FAILED = (
        "unstable: it was strong until about {when}. What was learnt before then explained {before:.0%} of the "
        "label's variance, and {after:.0%} afterwards"
    )
    CHANGED = (
        "unstable: its values changed their meaning at about {when}. What is learnt after then explains {after:.0%} of "
        "the label's variance, and {before:.0%} on the rows before"
    )
    KEEPS_BREAKING = "unstable: it keeps breaking, {times} times in the sample and last from {when} ({sign})"
    LEAK = (
        "held out: a suspected leak, as it explains {share:.0%} of the label's entropy. "
        "List it in allow_leaks if it is none"
    )
    FAULTY = "held out: {status} ({cause})"
    UNUSABLE = "held out: {cause}"
    EXCLUDED = "left out by the settings"

    def __call__(self, **evidence: Any) -> Statement:
        return Statement(self, evidence)


class Note(Enum):
    EMPTY_WINDOW = "The newest window whose labels are due, {window}, is empty."
    DROPPED_ROWS = "Since an edit, {window} cannot be scored, because the source has dropped rows that it needs."
    UNRANKED = "No feature can be ranked: {cause}."
    ONE_CLASS = "The label has only one class, so neither features nor folds can be scored."
    FEW_ROWS = (
        "Too few {what}: {rows} of class {name!r}, where {needed} are needed, so the folds cannot be scored. "
        "Use more rows."
    )
    ALL_NOISE = "No feature that may be chosen says more about the label than noise would."
    NOTHING_SELECTED = "{cause} Nothing is selected."
    NOTHING_NEW = "{cause} The selection in use stays."
    NO_FOLDS = (
        "The folds cannot be scored: no stretch of rows and those before it both hold two classes. The features "
        "follow the ranking, or stay as they are. Check that the rows are in time order, or use more."
    )
    ALL_UNSTABLE = "Every relevant feature is unstable, so expect little of these."
    STAYS = "The selection in use stays: no other is better by more than noise."
    STAYS_ON_UNSEEN_ROWS = (
        "The selection in use stays: another won on the folds, but did not hold up on the unseen rows."
    )
    RULED_OUT = "Ruled out, and so no longer in the selection in use: {names}."
    TOO_LONG = "The selection in use is longer than n_features, so a new one is chosen."
    WORSE = (
        "These features score worse than the selection in use, so they are not announced, and that stays in use. "
        "To accept the loss, raise selection.tolerance."
    )
    LEAKS = "Held out as suspected label leaks: {names}."
    BROKEN_ROWS = "Nothing is learnt from the windows in which these features were broken: {names}."
    FEW_CANDIDATES = "n_features is {asked}, but only {available} can be chosen."
    BUDGET = "The search stopped at its budget, after {fits} fits."
    SHORT_GAP = "The label delay is over a third of the sampled time, so the folds' gap is shorter. Raise the lookback."
    NO_HELD_OUT = "No score is reported: the newest rows are too few, or have too few classes, to hold some out."
    UNSCORED = "The scorer could not score the held-out rows, which lack a class or hold a new one."
    OTHER_LIST_SCORED = "The score is of the same search without the held-out rows, which chose {names}."
    TOO_MANY_TO_COMPARE = "No model of all features is fitted past {most:,} of them."

    def __call__(self, **evidence: Any) -> Statement:
        return Statement(self, evidence)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_LISTED} more" if len(names) > _NAMES_LISTED else ""
    return ", ".join(names[:_NAMES_LISTED]) + more
