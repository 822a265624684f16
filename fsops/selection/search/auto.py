"""The default search: start from every stable feature, and drop on evidence."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from fsops.scoring.generalisation import rounded
from fsops.selection.fcbf import NOBODY, fcbf
from fsops.selection.result import Step
from fsops.selection.screening import Screening
from fsops.selection.search.candidates import BY_RELIANCE, candidate_lists, own_reliance
from fsops.selection.search.evaluator import SubsetEvaluator

IN_USE = "in use"


def best_list(evaluator: SubsetEvaluator, screening: Screening, stable: Sequence[str]) -> Step:
    """Its score is None where the folds cannot be scored, and the features then follow the ranking."""
    policy, most, kept = evaluator.policy, evaluator.settings.n_features, screening.kept
    pool, beyond = _pool(evaluator, screening, stable)
    relevant = [name for name in pool if name in screening.relevant or name in kept]
    unscored = Step("fges", tuple([*relevant, *beyond][:most]), None)
    if not evaluator.folds:
        return unscored

    reliance = own_reliance(evaluator, screening, pool, newest=len(unscored.features) == most)
    ordered = sorted(pool, key=lambda name: (name not in kept, -reliance[name]))
    # A feature that says nothing alone may correct another, and then the model relies on it.
    doubted = {name for name in pool if reliance[name] > policy.doubted_reliance}.difference(relevant)
    narrow, wide = ([name for name in ordered if name in relevant or name in more] for more in ((), doubted))
    too_many = most is not None and len(wide) + len(beyond) > most
    if most and too_many:
        lists = candidate_lists(evaluator, screening, pool, wide, most)
    else:
        lists = ((BY_RELIANCE, [*names, *beyond]) for names in (narrow, wide))
    steps = [evaluator.evaluate(name, features) for name, features in lists if features and evaluator.may_go_on()]
    if not (best := best_step(steps)):
        return unscored
    deviations = policy.deviations_to_win if too_many else policy.deviations_if_doubted
    best = best if evaluator.beats(best, steps[0], deviations) else steps[0]

    if not too_many and evaluator.may_go_on():
        if not evaluator.has_skill(best):
            # A model that is no better than chance gives no evidence against any feature.
            best = evaluator.evaluate(BY_RELIANCE, [*ordered, *beyond][:most])
        elif evaluator.folds_can_decide():
            unsure = {name for name in relevant if screening.p_values[evaluator.position[name]] > policy.sure}
            names = [name for name in best.features if name not in unsure or name in kept] or list(best.features)
            shorter = evaluator.evaluate(BY_RELIANCE, _without_negligible(evaluator, names, reliance, kept))
            best = best if evaluator.beats(best, shorter) else shorter
    return _within_tolerance(evaluator, best, max(len(kept), 1))


def with_resting(evaluator: SubsetEvaluator, challenger: Step, in_use: Step) -> Step:
    """With the features in use that have one value throughout the sample, as the folds say nothing against those."""
    values = evaluator.sample.matrix.values
    resting = [name for name in in_use.features if len(np.unique(values[evaluator.position[name]])) == 1]
    features = list(dict.fromkeys([*challenger.features, *resting]))[: evaluator.settings.n_features]
    return evaluator.evaluate(challenger.candidate, features)


def replaces(evaluator: SubsetEvaluator, challenger: Step, in_use: Step) -> bool:
    """By being better beyond noise. With a tolerance, any list will do that is within it of the best one tried."""
    tolerance, best = evaluator.settings.tolerance, best_step(evaluator.steps)
    if not (tolerance and best):
        return evaluator.beats(challenger, in_use)
    if evaluator.loss_bounds(in_use, best)[0] > tolerance:
        return (challenger.score or -np.inf) > (in_use.score or -np.inf)
    much_shorter = challenger.size <= evaluator.policy.shortening * in_use.size
    return much_shorter and evaluator.loss_bounds(challenger, best)[1] <= tolerance


def still_helpful(evaluator: SubsetEvaluator, screening: Screening) -> list[str]:
    """The features whose relation has failed at times, but with which the model does better on balance, and now.

    A relation may turn with the season, which a model can learn. One that broke, or failed badly again and
    again, or has only just failed, is not tried.
    """
    policy, rows = evaluator.policy, len(evaluator.sample.times)
    stable = [name for name in screening.ranked if name in screening.relevant and name not in screening.unstable]
    latest = rows - len(evaluator.folds[0].validate) // 2 if evaluator.folds and stable else 0
    unbroken = {name: why for name, why in screening.unstable.items() if name not in screening.episodes}
    tried = [name for name, why in unbroken.items() if why.evidence["row"] < latest and not why.evidence["repeated"]]
    others, helpful = stable[: policy.retrial_features], []
    for name in tried[: policy.retrials]:
        if evaluator.may_go_on():
            gains = evaluator.weighted_gains([*others, name], others)
            balance = np.where(gains < 0, policy.loss_aversion * gains, gains).sum()
            helpful += [name] * bool(gains[0] > 0 and balance > 0 and (gains < 0).sum() <= 1)
    return helpful


def best_step(steps: Iterable[Step], target: float | None = None, tolerance: float = 0) -> Step | None:
    """The smallest subset within the tolerance of the best. All that reach the target are tied."""
    ceiling = np.inf if target is None else target
    scores = {step: rounded(np.minimum(step.score, ceiling)) for step in steps if step.score is not None}
    close = [step for step, score in scores.items() if score >= max(scores.values()) - tolerance]
    return min(close, key=lambda step: step.size, default=None)


def _pool(evaluator: SubsetEvaluator, screening: Screening, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The most promising of `names` in their own order, and the other relevant ones. Copies are left out of both."""
    policy, everything = evaluator.policy, evaluator.sample.names
    size = max(policy.pool, 3 * (evaluator.settings.n_features or 0))
    ranked = np.array([evaluator.position[name] for name in names])
    # A feature's promise is the better of its places in the ranking and in plain evidence of relevance.
    places = np.minimum(np.arange(len(ranked)), screening.p_values[ranked].argsort(kind="stable").argsort())
    promising = ranked[places.argsort(kind="stable")]
    found = fcbf(screening.information, promising[: 2 * size], size, np.full(len(everything), policy.copy_likeness))
    pool = [name for name in names if evaluator.position[name] in found.kept or name in screening.kept]
    others = (everything[at] for at in promising if found.displaced_by[at] == NOBODY)
    return pool, list(filter(screening.relevant.difference(pool).__contains__, others))


def _without_negligible(
    evaluator: SubsetEvaluator, names: Sequence[str], reliance: dict[str, float], kept: Sequence[str]
) -> list[str]:
    """Without the pool's last features, which the model hardly uses, nor the less promising half of the rest."""
    pooled, beyond = ([name for name in names if (name in reliance) == side] for side in (True, False))
    from_here_on = np.cumsum([reliance[name] for name in reversed(pooled)])[::-1]
    needed = (from_here_on > evaluator.policy.negligible_reliance) | (np.arange(len(pooled)) < max(len(kept), 1))
    return [*compress(pooled, needed), *beyond[: (len(beyond) + 1) // 2]]


def _within_tolerance(evaluator: SubsetEvaluator, whole: Step, fewest: int) -> Step:
    """Scores ever shorter beginnings of the list, which makes the search curve, and takes one if that is asked for.

    Without a tolerance or a target none is taken: a list that does as well on the folds tends to do worse later.
    """
    settings, curve, chosen = evaluator.settings, [whole], whole
    # Where nothing is chosen from the curve, a few points show its shape.
    share = evaluator.policy.shortening if settings.tolerance or settings.target_score is not None else 0.4
    while curve[-1].size > fewest and evaluator.may_go_on():
        size = max(min(round(share * curve[-1].size), curve[-1].size - 1), fewest)
        curve.append(step := evaluator.evaluate(whole.candidate, whole.features[:size]))
        if settings.tolerance and chosen is curve[-2]:
            chosen = step if evaluator.loss_bounds(step, whole)[1] <= settings.tolerance else chosen
    target = np.inf if settings.target_score is None else settings.target_score
    return min([chosen, *(step for step in curve if (step.score or -np.inf) >= target)], key=lambda step: step.size)
