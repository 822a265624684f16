"""For every feature, why it is in or out, in words."""

from collections.abc import Sequence

import numpy as np

from fsops.scoring.generalisation import rounded
from fsops.selection.sample import Sample
from fsops.selection.screening import Screening

IRRELEVANT = "irrelevant: it says no more about the label than noise would"
NO_ROOM = "no room: n_features is reached"
ADDS_NOTHING = "adds nothing to the chosen features"
# The search gives a doubtful feature its chance. Once passed over, it is no more than noise.
_SURE = 0.01


def redundant_with(name: str) -> str:
    return f"redundant with {name}"


def explain(sample: Sample, screening: Screening, chosen: Sequence[str], passed_over: str) -> dict[str, str]:
    """`passed_over` is the reason for a feature against which nothing speaks."""
    position = {name: at for at, name in enumerate(sample.names)}
    relevant = {name for name in screening.relevant if screening.p_values[position[name]] < _SURE}
    reasons = dict.fromkeys(sample.names, IRRELEVANT) | dict.fromkeys(relevant, passed_over)
    others = np.array(sorted(position[name] for name in relevant.difference(chosen)), int)
    if len(others) and chosen:
        likeness = rounded(np.array([screening.information.between(position[name], others) for name in chosen]))
        redundant = likeness.max(axis=0) > rounded(screening.information.relevance[others])
        for other, nearest in zip(others[redundant], likeness.argmax(axis=0)[redundant], strict=True):
            reasons[sample.names[other]] = redundant_with(chosen[nearest])
    reasons |= screening.unstable | screening.barred
    reasons |= dict.fromkeys(chosen, "chosen") | dict.fromkeys(screening.kept, "chosen: the settings keep it")
    return {name: reasons[name] for name in dict.fromkeys([*chosen, *screening.ranking.index])}
