"""The default search: start from every stable feature, and drop on evidence."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from fsops.scoring.generalisation import rounded
from fsops.selection.fcbf import NOBODY, fcbf
from fsops.selection.policy import POLICY
from fsops.selection.result import Step
from fsops.selection.screening import Screening
from fsops.selection.search.evaluator import SubsetEvaluator, best_step
from fsops.selection.wording import Statement

_BY_RELIANCE = "importances"
_FOLDS_FOR_WORTH = 2
# Where nothing is chosen from the search curve, each point has this share of the features of the one before.
_COARSE_CURVE = 0.3


def harmful_in_model(evaluator: SubsetEvaluator, screening: Screening) -> dict[str, Statement]:
    """Of the features whose relation has failed mildly, those without which the model has done better since."""
    suspects = screening.suspects
    if not (suspects and evaluator.folds) or evaluator.classes_come_in_runs():
        return {}
    sound = screening.relevant.difference(suspects, screening.unstable)
    others, harmful = [name for name in screening.ranked if name in sound][: POLICY.trial_features], []
    for group in np.array_split(np.array(list(suspects), object), POLICY.trials):
        if len(group) and others and evaluator.may_go_on():
            gain, error = evaluator.gain([*others, *group], others, min(suspects[name].row for name in group))
            harmful += list(group) if gain < -POLICY.deviations_to_win * error else []
    return {name: suspects[name].reason for name in harmful}


def best_list(evaluator: SubsetEvaluator, screening: Screening, stable: Sequence[str]) -> Step:
    """Its score is None where the folds cannot be scored, and the features then follow the ranking."""
    most, useful = evaluator.settings.n_features, screening.relevant.union(screening.kept)
    pool, beyond = _pool(evaluator, screening, [name for name in stable if name in useful])
    unscored = Step("fges", tuple([*pool, *beyond][:most]), None)
    if not (evaluator.folds and evaluator.may_go_on()):
        return unscored

    # A feature that says nothing alone may correct another.
    irrelevant = [name for name in stable if name not in useful]
    pool += evaluator.trees.explaining_errors(pool, irrelevant)[: POLICY.pool]
    if most and len(pool) + len(beyond) > most:
        best = _best_of_size(evaluator, screening, pool, most)
    else:
        reliance = dict(zip(pool, _shares(evaluator.trees.reliance(pool)), strict=True))
        best = evaluator.evaluate(_BY_RELIANCE, [*_ordered(reliance, screening), *beyond])
        if not evaluator.has_skill(best):
            # A model that is no better than chance gives no evidence against any feature.
            longer = list(dict.fromkeys([*best.features, *irrelevant[: POLICY.pool]]))[:most]
            best = evaluator.evaluate(_BY_RELIANCE, longer) if evaluator.may_go_on() else best
        elif evaluator.folds_can_decide() and evaluator.may_go_on():
            needed = _needed(evaluator, screening, reliance, beyond)
            shorter = evaluator.evaluate(_BY_RELIANCE, [name for name in best.features if name in needed])
            best = best if evaluator.beats(best, shorter) else shorter
    return unscored if best.score is None else _within_tolerance(evaluator, best, max(len(screening.kept), 1))


def _pool(evaluator: SubsetEvaluator, screening: Screening, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The most promising of `names` in their own order, and the others. Copies are left out of both."""
    position, everything = evaluator.sample.position, evaluator.sample.names
    size = max(POLICY.pool, 3 * (evaluator.settings.n_features or 0))
    ranked = np.array([position[name] for name in names])
    # A feature's promise is the better of its places in the ranking and in plain evidence of relevance.
    places = np.minimum(np.arange(len(ranked)), screening.p_values[ranked].argsort(kind="stable").argsort())
    promising = ranked[places.argsort(kind="stable")]
    found = fcbf(screening.information, promising[: 2 * size], size, np.full(len(everything), POLICY.copy_likeness))
    pool = [name for name in names if position[name] in found.kept or name in screening.kept]
    return pool, [everything[at] for at in promising if found.displaced_by[at] == NOBODY and everything[at] not in pool]


def _needed(
    evaluator: SubsetEvaluator, screening: Screening, reliance: dict[str, float], beyond: Sequence[str]
) -> set[str]:
    """Not what the model hardly uses, may be noise or repeats another, nor the weakest of those beyond the pool."""
    order, names, position = _ordered(reliance, screening), evaluator.sample.names, evaluator.sample.position
    from_here_on = np.cumsum([reliance[name] for name in reversed(order)])[::-1]
    used = np.array([position[name] for name in compress(order, from_here_on > POLICY.negligible_reliance)], int)
    distinct = fcbf(screening.information, used, limits=np.full(len(names), POLICY.repeating_likeness)).kept
    needed = {names[at] for at in distinct if screening.p_values[at] <= POLICY.sure} | {order[0], *screening.kept}
    # Small trees pass over a feature that matters in few rows or only beside others. Their errors then show it.
    needed.update(evaluator.trees.explaining_errors(sorted(needed), [name for name in order if name not in needed]))
    # Small trees cannot measure so many, so those go that together hold little of the evidence for all features.
    evidence = pd.Series(-np.log(screening.p_values.clip(1e-300)), names)
    weakest = evidence[list(beyond)].sort_values(kind="stable").cumsum()
    return needed.union(weakest.index[weakest > POLICY.negligible_evidence * evidence[[*order, *beyond]].sum()])


def _best_of_size(evaluator: SubsetEvaluator, screening: Screening, pool: list[str], most: int) -> Step:
    """Drops the least important features a few at a time, and then tries the runners-up in place of the last."""
    if evaluator.classes_come_in_runs():
        # A model then tells the runs apart by whatever drifted between them. Features that are strong alone hold up.
        information = screening.ranking["mutual_info"].fillna(0)[pool].to_dict()
        return evaluator.evaluate("relevance", _ordered(information, screening)[:most])

    trees, folds = evaluator.trees, evaluator.folds[:_FOLDS_FOR_WORTH]
    newest = np.concatenate([folds[0].train[len(folds[0].train) // 2 :], folds[0].validate])
    order, size = list(pool), len(pool)
    while size > most:
        names = order[:size]
        importance = _shares(trees.reliance(names, newest))
        # Reliance on the newest rows and worth on later rows seldom err together. The second costs more to measure.
        if size <= 2 * most:
            importance += _shares(np.sum([fold.weight * trees.worth_later(names, fold) for fold in folds], axis=0))
        order[:size] = _ordered(dict(zip(names, importance, strict=True)), screening)
        size = max(min(int(POLICY.shortening * size), 2 * most), most)

    best = evaluator.evaluate(_BY_RELIANCE, order[:most])
    for newcomer in order[most : most + POLICY.swapped] if evaluator.folds_can_decide() else ():
        last = best.features[len(screening.kept) :][-POLICY.swapped :]
        lists = ([*(name for name in best.features if name != leaving), newcomer] for leaving in last)
        best = (
            best_step([best, *(evaluator.evaluate("swapped", each) for each in lists if evaluator.may_go_on())]) or best
        )
    return best


def _shares(values: np.ndarray) -> np.ndarray:
    return values.clip(0) / (values.clip(0).sum() or 1)


def _ordered(merits: dict[str, float], screening: Screening) -> list[str]:
    """The forced features, and then the best first."""
    return sorted(merits, key=lambda name: (name not in screening.kept, -rounded(np.array(merits[name]))))


def _within_tolerance(evaluator: SubsetEvaluator, whole: Step, fewest: int) -> Step:
    """Scores ever shorter beginnings of the list, which makes the search curve, and takes one if that is asked for.

    Without a tolerance or a target none is taken: a list that does as well on the folds tends to do worse later.
    """
    settings, curve, chosen = evaluator.settings, [whole], whole
    share = POLICY.shortening if settings.tolerance or settings.target_score is not None else _COARSE_CURVE
    while curve[-1].size > fewest and evaluator.may_go_on():
        size = max(min(round(share * curve[-1].size), curve[-1].size - 1), fewest)
        curve.append(step := evaluator.evaluate(whole.candidate, whole.features[:size]))
        if settings.tolerance and chosen is curve[-2]:
            gain, error = evaluator.gain(whole.features, step.features)
            chosen = step if gain + error <= settings.tolerance else chosen
    target = np.inf if settings.target_score is None else settings.target_score
    return min([chosen, *(step for step in curve if (step.score or -np.inf) >= target)], key=lambda step: step.size)
