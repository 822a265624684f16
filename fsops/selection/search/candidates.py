"""Ways to order the features, and lists of at most `n_features` from them. Each list starts with the forced ones."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from fsops.scoring.generalisation import rounded
from fsops.selection.screening import Screening
from fsops.selection.search.evaluator import SubsetEvaluator

BY_RELIANCE = "importances"
# Of two normal variables in ten bins each, the variance left unexplained is about exp(-this * their likeness).
_UNEXPLAINED_DECAY = 4.6


def candidate_lists(
    evaluator: SubsetEvaluator, screening: Screening, pool: list[str], by_reliance: list[str], most: int
) -> Iterator[tuple[str, list[str]]]:
    """The first is the safest, and the others must beat it."""

    def complete(names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys([*screening.kept, *names]))[:most]

    if evaluator.classes_come_in_runs():
        # A model then tells the runs apart by whatever drifted between them. Features that are strong alone hold up.
        information = screening.ranking["mutual_info"].fillna(0)
        yield "relevance", complete(sorted(by_reliance, key=lambda name: -rounded(information[name])))
        return
    # One order is fitted to the folds and the other to the newest rows, so they seldom err together.
    forward = _forward(evaluator, screening, pool, most)
    in_turn = list(
        dict.fromkeys(name for pair in zip_longest(forward, by_reliance) for name in pair if name is not None)
    )
    yield "hedged", complete(in_turn)
    if evaluator.folds_can_decide() and evaluator.may_go_on():
        yield "forward", complete([*forward, *by_reliance])
        reliance = own_reliance(evaluator, screening, in_turn[: 2 * most], newest=True)
        yield BY_RELIANCE, complete(sorted(reliance, key=lambda name: -reliance[name]))


def own_reliance(
    evaluator: SubsetEvaluator, screening: Screening, names: Sequence[str], newest: bool
) -> dict[str, float]:
    """Shares of the model's reliance. A feature much like a stronger one counts only for what that leaves unsaid."""
    reliance = evaluator.reliance(names, newest)
    names = sorted(names, key=lambda name: -reliance[name])
    positions, likeness = np.array([evaluator.position[name] for name in names]), np.zeros(len(names))
    for at in range(1, len(names)):
        likeness[at] = screening.information.between(positions[at], positions[:at]).max()
    own = np.where(likeness > evaluator.policy.shared_likeness, np.exp(-_UNEXPLAINED_DECAY * likeness), 1)
    own *= [reliance[name] for name in names]
    return dict(zip(names, (own / (own.sum() or 1)).tolist(), strict=True))


def _forward(evaluator: SubsetEvaluator, screening: Screening, pool: list[str], most: int) -> list[str]:
    """Again and again, the feature that does most for later rows beside those already chosen."""
    policy, models = evaluator.policy, evaluator.additive_models(pool)
    positions = np.array([evaluator.position[name] for name in pool])
    weights = np.array([fold.weight for fold in evaluator.folds])
    weights /= weights.sum()
    alone = np.maximum(weights @ [model.gains(np.arange(len(pool))) for model in models], 0)
    # A feature that is irrelevant alone, or much like a chosen one, must prove that it matters beside the others.
    doubted = np.array([name not in screening.relevant for name in pool])
    # Noise reaches a likelihood ratio of k one time in k at most.
    proof = np.log(policy.odds_against_noise * len(evaluator.position))
    chosen: list[int] = []

    def choose(feature: int) -> None:
        chosen.append(feature)
        doubted[screening.information.between(positions[feature], positions) > policy.doubted_likeness] = True
        for model in models:
            model.add(feature)

    for name in screening.kept:
        choose(pool.index(name))
    explained = alone[chosen].sum()
    while len(chosen) < min(most, len(pool)):
        left = np.setdiff1d(np.arange(len(pool)), chosen)
        gains = np.array([model.gains(left) for model in models])
        mean, nats = weights @ gains, [model.nats for model in models] @ gains
        helps = (mean > 0) & (nats > np.where(doubted[left], proof, 1))
        # In a table of weak features none stands out from chance, and yet the best of them are better than none.
        helps |= mean > policy.comparable_share * explained
        if not helps.any():
            break
        merit = mean + policy.newest_fold * np.minimum(gains[0] - mean, 0) + policy.own_merit * alone[left]
        best = np.where(helps, merit, -np.inf).argmax()
        choose(int(left[best]))
        explained += mean[best]
    return [pool[at] for at in chosen]
