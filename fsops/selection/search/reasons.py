"""For every feature, why it is in or out, with the evidence."""

from collections.abc import Sequence

import numpy as np

from fsops.performance.sentences import metric_title
from fsops.scoring.generalisation import rounded
from fsops.selection.policy import POLICY
from fsops.selection.result import Step
from fsops.selection.screening import Screening
from fsops.selection.search.evaluator import SubsetEvaluator
from fsops.selection.search.held_out import HeldOut
from fsops.selection.search.in_use import IN_USE
from fsops.selection.wording import Reason, Statement

_MOST_SHUFFLED = 32


def explain(
    evaluator: SubsetEvaluator, screening: Screening, choice: Step, held_out: HeldOut | None, metric: str
) -> dict[str, Statement]:
    """The chosen features first, and then the others in the order of the ranking."""
    chosen, position, most = choice.features, evaluator.sample.position, POLICY.pool
    p_values = dict(zip(position, screening.p_values, strict=True))
    reasons = {name: Reason.IRRELEVANT(p_value=p_value) for name, p_value in p_values.items()}
    others = sorted(name for name in screening.relevant.difference(chosen) if p_values[name] <= POLICY.sure)
    reasons |= _passed_over(evaluator, choice, others) | _redundant(evaluator, screening, chosen[:most], others)
    reasons |= screening.unstable | screening.barred
    for place, name in enumerate(chosen):
        if screening.is_broken(name):
            reasons[name] = Reason.CHOSEN_THOUGH_BROKEN(p_value=p_values[name])
        elif held_out and place < _MOST_SHUFFLED and (measured := held_out.shuffling(chosen, name)):
            reason = Reason.CHOSEN_FOR_SCORE if measured[0] < 0 else Reason.CHOSEN_WITH_LIST
            reasons[name] = reason(metric=metric_title(metric), change=measured[0], margin=measured[1])
        else:
            relevant = name in screening.relevant
            reasons[name] = Reason.CHOSEN_AS_RELEVANT(p_value=p_values[name]) if relevant else Reason.CHOSEN()
    reasons |= dict.fromkeys(screening.kept, Reason.FORCED())
    return {name: reasons[name] for name in dict.fromkeys([*chosen, *screening.ranking.index])}


def _passed_over(evaluator: SubsetEvaluator, choice: Step, names: Sequence[str]) -> dict[str, Statement]:
    if choice.size == evaluator.settings.size_limit:
        return dict.fromkeys(names, Reason.NO_ROOM())
    reasons = dict.fromkeys(names, Reason.NOT_NEEDED())
    # The shortest list that has the feature is the nearest comparison, so it comes last.
    for step in sorted(evaluator.steps, key=lambda step: -step.size):
        if step.score is not None and choice.score is not None:
            reason = (Reason.NOT_IN_USE if choice.candidate == IN_USE else Reason.ADDS_LITTLE)(
                without=choice.score, within=step.score
            )
            reasons |= dict.fromkeys(reasons.keys() & step.features, reason)
    return reasons


def _redundant(
    evaluator: SubsetEvaluator, screening: Screening, chosen: Sequence[str], names: Sequence[str]
) -> dict[str, Statement]:
    """Those that are much like a chosen feature, and more like it than like the label."""
    if not (names and chosen):
        return {}
    others, information = np.array([evaluator.sample.position[name] for name in names]), screening.information
    likeness = rounded(np.array([information.between(evaluator.sample.position[name], others) for name in chosen]))
    return {
        name: Reason.REDUNDANT(other=chosen[alike.argmax()], likeness=alike.max(), relevance=relevance)
        for name, alike, relevance in zip(names, likeness.T, information.relevance[others], strict=True)
        if alike.max() > max(relevance, POLICY.shared_likeness)
    }
