"""The lists that the default search judges. Each starts with the forced features, and is at most N long."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from fsops.scoring.generalisation import rounded
from fsops.selection.fcbf import fcbf
from fsops.selection.screening import Screening
from fsops.selection.search.evaluator import SubsetEvaluator

# Only so many features are tried in models, or three times N if that is more.
_POOL = 64
_IMPORTANCE_POOL = 40
# Symmetric uncertainty above which two features are one in different units, and above which they are much alike.
_COPY = 0.8
_ALIKE = 0.3
# A feature that does worse on the newest fold than on average loses this much of the difference.
_NEWEST_FOLD = 0.3
# When little is left to explain, gains are mostly noise, and a feature that is good alone is the safer choice.
_OWN_MERIT = 0.03
# What a feature must bring: so much log likelihood, such odds if it is doubted, or this share of all that is explained.
_LEAST_NATS = 1
_ODDS_AGAINST_NOISE = 20
_COMPARABLE_SHARE = 0.1


def make_pool(judge: SubsetEvaluator, screening: Screening, names: Sequence[str]) -> list[str]:
    """The most promising of `names` in their own order, without copies of better ones."""
    size = max(_POOL, 3 * judge.settings.n_features)
    ranked = np.array([judge.position[name] for name in names])
    # A feature's promise is the better of its places in the ranking and in plain evidence of relevance.
    places = np.minimum(np.arange(len(ranked)), screening.p_values[ranked].argsort(kind="stable").argsort())
    promising = ranked[places.argsort(kind="stable")[: 2 * size]]
    distinct = set(fcbf(screening.information, promising, size, np.full(len(judge.position), _COPY)).kept)
    return [name for name in names if judge.position[name] in distinct or name in screening.kept]


def candidate_lists(judge: SubsetEvaluator, screening: Screening, pool: list[str]) -> Iterator[tuple[str, list[str]]]:
    """The likeliest winner first, as the budget may end early."""
    free = [name for name in pool if name not in screening.kept]
    relevant = [name for name in free if name in screening.relevant]

    def complete(names: Sequence[str]) -> list[str]:
        return [*screening.kept, *names][: judge.settings.n_features]

    forward = _forward(judge, screening, pool) if judge.folds else []
    information = screening.ranking["mutual_info"].fillna(0)
    by_relevance = sorted(relevant, key=lambda name: -rounded(information[name]))
    if judge.folds and not judge.folds_can_decide():
        in_turn = (name for pair in zip_longest(forward, by_relevance) for name in pair if name is not None)
        yield "hedged", complete(list(dict.fromkeys(in_turn)))
        return
    yield "forward", complete(forward)
    yield "fges", complete(_demoted(judge, screening, relevant))
    yield "relevance", complete(by_relevance)
    offered = list(dict.fromkeys([*forward, *relevant]))[:_IMPORTANCE_POOL]
    if offered and judge.folds and judge.may_go_on():
        features = sorted({*offered, *screening.kept}, key=judge.position.__getitem__)
        importance = dict(zip(features, judge.importances(features), strict=True))
        yield "importances", complete(sorted(filter(importance.get, offered), key=lambda name: -importance[name]))


def _demoted(judge: SubsetEvaluator, screening: Screening, names: list[str]) -> list[str]:
    """In their order, but those that FCBF would remove come after those that it keeps."""
    kept = fcbf(screening.information, np.array([judge.position[name] for name in names])).kept
    return sorted(names, key=lambda name: judge.position[name] not in kept)


def _forward(judge: SubsetEvaluator, screening: Screening, pool: list[str]) -> list[str]:
    """Again and again, the feature that does most for later rows beside those already chosen."""
    models, positions = judge.additive_models(pool), np.array([judge.position[name] for name in pool])
    weights = np.array([fold.weight for fold in judge.folds])
    weights /= weights.sum()
    alone = np.maximum(weights @ [model.gains(np.arange(len(pool))) for model in models], 0)
    # A feature that is irrelevant alone, or much like a chosen one, must prove that it matters beside the others.
    doubted = np.array([name not in screening.relevant for name in pool])
    # Noise reaches a likelihood ratio of k one time in k at most.
    proof = np.log(_ODDS_AGAINST_NOISE * len(judge.position))
    chosen: list[int] = []

    def choose(feature: int) -> None:
        chosen.append(feature)
        doubted[screening.information.between(positions[feature], positions) > _ALIKE] = True
        for model in models:
            model.add(feature)

    for name in screening.kept:
        choose(pool.index(name))
    explained = alone[chosen].sum()
    while len(chosen) < min(judge.settings.n_features, len(pool)):
        left = np.setdiff1d(np.arange(len(pool)), chosen)
        gains = np.array([model.gains(left) for model in models])
        mean, nats = weights @ gains, [model.nats for model in models] @ gains
        helps = (mean > 0) & (nats > np.where(doubted[left], proof, _LEAST_NATS))
        # In a table of weak features none stands out from chance, and yet the best of them are better than none.
        helps |= mean > _COMPARABLE_SHARE * explained
        if not helps.any():
            break
        merit = mean + _NEWEST_FOLD * np.minimum(gains[0] - mean, 0) + _OWN_MERIT * alone[left]
        best = np.where(helps, merit, -np.inf).argmax()
        choose(int(left[best]))
        explained += mean[best]
    return [pool[at] for at in chosen[len(screening.kept) :]]
