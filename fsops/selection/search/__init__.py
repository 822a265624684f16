"""From a sample to a selection: the filter, the prefix wrapper and the default search."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fsops.models.estimators import one_thread
from fsops.models.metrics import Metric
from fsops.scoring.generalisation import rounded
from fsops.selection.reasons import ADDS_NOTHING, NO_ROOM, explain
from fsops.selection.result import Selection, Step, no_selection
from fsops.selection.sample import Fold, Sample
from fsops.selection.screening import LEAK, Screening, screen
from fsops.selection.search.candidates import candidate_lists, make_pool
from fsops.selection.search.evaluator import SubsetEvaluator
from fsops.settings.scoring import ScoringSettings
from fsops.settings.selection import SelectionSettings

IN_USE = "in use"
# A new selection must beat the one in use by this many standard errors, and by this share of its score.
_NOISE_DEVIATIONS = 2
_LEAST_GAIN = 0.005
_MOST_FEATURES_TO_COMPARE = 2000
_LEAKS_NAMED = 10
_NO_FOLDS = "The folds cannot be scored: no stretch of rows and those before it both hold two classes."


class _Choice(NamedTuple):
    candidate: str
    features: Sequence[str]
    notes: Sequence[str] = ()


@one_thread()
def search(
    sample: Sample,
    settings: SelectionSettings,
    scoring: ScoringSettings,
    in_use: Sequence[str] = (),
    stored: pd.DataFrame | None = None,
) -> Selection:
    """Choose on all but some of the newest rows, and report the score on those. `stored` is a monitor's ranking."""
    metric = Metric.of(settings.scorer, sample.label.class_values).name
    if problem := _label_problem(sample, scoring):
        return no_selection(problem, [*sample.names, *sample.columns.unscored], in_use, metric)

    held_out = sample.held_out()
    seen = sample.take(np.setdiff1d(np.arange(len(sample.times)), held_out.validate)) if held_out else sample
    screening, judge = screen(seen, settings, scoring, stored), SubsetEvaluator(seen, settings)
    choice = measured = _choose(judge, screening, in_use)
    if stored is not None and settings.search != "auto":
        # The stored ranking has seen the held-out rows, so it gives the features, but must not give their score.
        screening, judge = replace(screening, ranking=stored), SubsetEvaluator(seen, settings)
        choice = _choose(judge, screening, in_use)

    passed_over = NO_ROOM if len(choice.features) == settings.n_features else ADDS_NOTHING
    reasons = explain(seen, screening, choice.features, passed_over)
    notes = [*choice.notes, *_remarks(judge, screening)]
    if not choice.features:
        empty = no_selection("No feature that may be chosen says more about the label than noise would.", [], in_use)
        return replace(empty, reasons=reasons | empty.reasons, metric=metric, notes=(*empty.notes, *notes))

    selection = Selection(
        features=tuple(choice.features),
        reasons=reasons,
        changed=set(choice.features) != set(in_use),
        metric=metric,
        notes=tuple(notes),
        steps=tuple(judge.steps),
        candidate=choice.candidate,
    )
    return _with_scores(
        selection, SubsetEvaluator(sample, settings), held_out, measured.features, screening.ranked, in_use
    )


def _label_problem(sample: Sample, scoring: ScoringSettings) -> str | None:
    sizes, names = sample.label.sizes, sample.label.names
    if np.count_nonzero(sizes) < 2:
        return "The label has only one class, so neither features nor folds can be scored."
    second = int(np.argsort(sizes)[-2])
    if sizes[second] >= scoring.min_class_rows:
        return None
    return (
        f"Too few {'positives' if len(names) == 2 and second else 'rows'}: {sizes[second]} of class "
        f"{names[second]!r}, where {scoring.min_class_rows} are needed, so the folds cannot be scored. Use more rows."
    )


def _choose(judge: SubsetEvaluator, screening: Screening, in_use: Sequence[str]) -> _Choice:
    settings, top = judge.settings, screening.ranked[: judge.settings.n_features]
    if not screening.relevant:
        return _Choice("fges", screening.kept)
    if settings.search == "none":
        return _Choice("fges", top)
    if settings.search == "prefix":
        best = _best(_until_target(judge, "fges", top, len(screening.kept)), settings.target_score)
        return _Choice("fges", best.features) if best else _unjudged(top)
    return _auto(judge, screening, in_use)


def _auto(judge: SubsetEvaluator, screening: Screening, in_use: Sequence[str]) -> _Choice:
    stable = [name for name in screening.ranked if name not in screening.unstable or name in screening.kept]
    notes = []
    if screening.relevant.isdisjoint(stable):
        stable, notes = screening.ranked, ["Every relevant feature is unstable, so expect little of these."]
    lists: dict[str, list[str]] = {}
    wholes: dict[Step, str] = {}
    for name, features in candidate_lists(judge, screening, make_pool(judge, screening, stable)):
        lists[name] = features
        if features and judge.may_go_on():
            wholes[judge.judge(f"{name}, whole", features)] = name
    usable = set(screening.kept) <= set(in_use) <= set(stable) and len(in_use) <= judge.settings.n_features
    if not (best := _best(wholes)):
        stays = _Choice(IN_USE, in_use, [f"{_NO_FOLDS} The selection in use stays."])
        return stays if in_use and usable else _unjudged(lists["fges"] if "fges" in lists else lists["hedged"])

    # Where the forward list found nothing more to add, a longer one may be ahead by luck alone.
    first = next(iter(wholes))
    if best.size > first.size and not _beats(judge, best, first):
        best = first
    name, target = wholes[best], judge.settings.target_score
    curve = _until_target(judge, name, best.features, len(screening.kept))
    # The additive model's curve shows what each feature adds, but only the real model may cut the list short.
    if judge.settings.estimator is not None:
        best = _best([*curve, best], target) or best
    elif target is not None and (curve[-1].score or -np.inf) >= target:
        best = curve[-1]

    if in_use and not usable:
        ruled_out = ", ".join(name for name in in_use if name not in stable)
        cause = f"it holds {ruled_out}, now ruled out" if ruled_out else "selection.keep or n_features has changed"
        notes.append(f"The selection in use is replaced: {cause}.")
    elif in_use and not _replaces(judge, best.features, in_use):
        _until_target(judge, IN_USE, in_use, 1)
        return _Choice(IN_USE, in_use, [*notes, "The selection in use stays: no other is better by more than noise."])
    return _Choice(name, best.features, notes)


def _replaces(judge: SubsetEvaluator, features: Sequence[str], in_use: Sequence[str]) -> bool:
    same = set(features) == set(in_use)  # then the new order and trace are kept, and nothing has changed
    return same or _beats(judge, judge.judge("challenger", features), judge.judge(f"{IN_USE}, whole", in_use))


def _beats(judge: SubsetEvaluator, new: Step, old: Step) -> bool:
    """Whether it is better by more than noise, and by enough to matter."""
    if new.score is None or old.score is None or new.score - old.score <= _LEAST_GAIN * abs(old.score):
        return False
    return new.score - old.score > _NOISE_DEVIATIONS * judge.noise(new.features, old.features)


def _until_target(judge: SubsetEvaluator, name: str, features: Sequence[str], first: int) -> list[Step]:
    steps, target = [], judge.settings.target_score
    for step in judge.prefixes(name, features, first):
        steps.append(step)
        if target is not None and step.score is not None and step.score >= target:
            break
    return steps


def _best(steps: Iterable[Step], target: float | None = None) -> Step | None:
    """The smaller subset on a tie, and all that reach the target are tied."""
    ceiling = np.inf if target is None else target
    scored = [(-rounded(np.minimum(step.score, ceiling)), step.size, step) for step in steps if step.score is not None]
    return min(scored, key=lambda entry: entry[:2])[2] if scored else None


def _unjudged(features: Sequence[str]) -> _Choice:
    note = f"{_NO_FOLDS} The features follow the ranking alone. Check that the rows are in time order, or use more."
    return _Choice("fges", features, [note])


def _remarks(judge: SubsetEvaluator, screening: Screening) -> Iterable[str]:
    if leaks := [name for name, reason in screening.barred.items() if reason == LEAK]:
        more = f" and {len(leaks) - _LEAKS_NAMED} more" if len(leaks) > _LEAKS_NAMED else ""
        yield f"Held out as suspected label leaks: {', '.join(leaks[:_LEAKS_NAMED])}{more}."
    if "n_features" in judge.settings.model_fields_set and len(screening.ranked) < judge.settings.n_features:
        yield f"n_features is {judge.settings.n_features}, but only {len(screening.ranked)} can be chosen."
    if judge.out_of_budget:
        yield f"The search stopped at its budget, after {judge.fits} fits."
    if judge.sample.usable_gap < judge.sample.gap:
        yield "The label delay is over a third of the sampled time, so the folds' gap is shorter. Raise the lookback."


def _with_scores(
    selection: Selection,
    judge: SubsetEvaluator,
    held_out: Fold | None,
    features: Sequence[str],
    candidates: Sequence[str],
    in_use: Sequence[str],
) -> Selection:
    if not held_out:
        note = "No score is reported: the newest rows are too few, or have too few classes, to hold some out."
        return replace(selection, notes=(*selection.notes, note))
    notes = []
    if set(features) != set(selection.features):
        notes.append(f"The score is of the same search without the held-out rows, which chose {', '.join(features)}.")
    if len(candidates) > _MOST_FEATURES_TO_COMPARE:
        candidates = []
        notes.append(f"No model of all features is fitted past {_MOST_FEATURES_TO_COMPARE:,} of them.")
    if gone := [name for name in in_use if name not in judge.position]:
        in_use = []
        notes.append(f"The selection in use has no score, because {gone[0]!r} is no longer a feature.")
    subsets = list(map(frozenset, (features, candidates, in_use)))
    scores = {subset: judge.final_score(list(subset), held_out) for subset in set(subsets) if subset}
    if None in scores.values():
        notes.append("The scorer could not score the held-out rows, which lack a class or hold a new one.")
    score, everything, before = map(scores.get, subsets)
    return replace(
        selection, score=score, score_all_features=everything, score_in_use=before, notes=(*selection.notes, *notes)
    )
