"""When the selection in use gives way to the default search's best list."""

from collections.abc import Sequence

import numpy as np

from fsops.selection.policy import POLICY
from fsops.selection.result import Step
from fsops.selection.screening import Screening
from fsops.selection.search.evaluator import SubsetEvaluator, best_step
from fsops.selection.search.held_out import HeldOut
from fsops.selection.wording import Note, Statement

IN_USE = "in use"


def challenge(
    evaluator: SubsetEvaluator,
    screening: Screening,
    challenger: Step,
    remaining: Sequence[str],
    shortened: bool,
    held_out: HeldOut | None,
) -> tuple[Step, list[Statement]]:
    """The challenger, unless what remains of the selection in use holds its own against it."""
    held, most = list(dict.fromkeys([*remaining, *screening.kept])), evaluator.settings.n_features
    if not remaining or set(held) == set(challenger.features):
        return challenger, []
    if most and len(held) > most:
        return challenger, [Note.TOO_LONG()]
    in_use = evaluator.evaluate(IN_USE, held)

    def joined(candidate: str, *lists: Sequence[str]) -> Step:
        return evaluator.evaluate(candidate, list(dict.fromkeys(name for names in lists for name in names))[:most])

    # The folds say nothing against a feature that has one value throughout the sample, as snow has in summer.
    resting = [name for name in held if not evaluator.sample.varies(name)]
    challenger = joined(challenger.candidate, challenger.features, resting)
    # A feature that was broken for a while could not earn its place on the folds, so it need only do no harm.
    newcomers = [name for name in challenger.features if name not in held]
    mended = [name for name in newcomers if name in screening.episodes and not screening.is_broken(name)]
    returns = False
    if shortened or (mended and not _replaces(evaluator, challenger, in_use)):
        # Features leave alone and return alone: no others go on their account.
        challenger = joined(IN_USE + ", widened", held, mended, challenger.features if shortened else ())
        returns = bool(mended) and best_step([in_use, challenger]) is challenger
    if not (returns or _replaces(evaluator, challenger, in_use)):
        return in_use, [Note.STAYS()]
    if held_out and held_out.vetoes(challenger.features, held):
        return in_use, [Note.STAYS_ON_UNSEEN_ROWS()]
    return challenger, []


def _replaces(evaluator: SubsetEvaluator, challenger: Step, in_use: Step) -> bool:
    """By being better beyond noise. With a tolerance, any list will do that is within it of the best one tried."""
    tolerance, best = evaluator.settings.tolerance, best_step(evaluator.steps)
    if not (tolerance and best):
        return evaluator.beats(challenger, in_use)
    behind, error = evaluator.gain(best.features, in_use.features)
    if behind - error > tolerance:
        return (challenger.score or -np.inf) > (in_use.score or -np.inf)
    much_shorter = challenger.size <= POLICY.shortening * in_use.size
    return much_shorter and sum(evaluator.gain(best.features, challenger.features)) <= tolerance
