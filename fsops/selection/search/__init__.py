"""From a sample to a selection: the filter, the prefix wrapper and the default search."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fsops.data.columns import match_columns
from fsops.models.estimators import one_thread
from fsops.models.metrics import Metric
from fsops.selection.result import Selection, Step, no_selection
from fsops.selection.sample import TimedSample
from fsops.selection.screening import Screening, screen
from fsops.selection.search.auto import best_list, harmful_in_model
from fsops.selection.search.evaluator import SubsetEvaluator, best_step
from fsops.selection.search.held_out import HeldOut
from fsops.selection.search.in_use import IN_USE, challenge
from fsops.selection.search.reasons import explain
from fsops.selection.wording import Note, Reason, Statement, listed
from fsops.settings.scoring import ScoringSettings
from fsops.settings.selection import SelectionSettings

_MOST_FEATURES_TO_COMPARE = 2000


@one_thread()
def search(
    sample: TimedSample,
    settings: SelectionSettings,
    scoring: ScoringSettings,
    in_use: Sequence[str] = (),
    stored: pd.DataFrame | None = None,
) -> Selection:
    """Choose on all but some of the newest rows, and report the score on those. `stored` is a monitor's ranking."""
    metric = Metric.of(settings.scorer, sample.label.class_values).name
    everything = [*sample.names, *sample.columns.unscored]
    in_use = in_use or sorted(match_columns(settings.current, everything, "selection.current"))
    if problem := _label_problem(sample, scoring):
        return no_selection(problem, everything, in_use, metric)

    fold = sample.held_out()
    seen = sample.take(np.setdiff1d(np.arange(len(sample.times)), fold.validate)) if fold else sample
    screening = screen(seen, settings, scoring, in_use, stored)
    evaluator = SubsetEvaluator(screening.sample, settings)
    held_out = HeldOut(sample, fold, screening, settings) if fold else None
    notes: list[Statement] = []
    screening = replace(screening, unstable=screening.unstable | harmful_in_model(evaluator, screening))
    allowed = [name for name in screening.ranked if name not in screening.unstable or name in screening.kept]
    if screening.relevant and screening.relevant.isdisjoint(allowed):
        allowed, notes = screening.ranked, [Note.ALL_UNSTABLE()]
    remaining = list(filter(set(allowed).__contains__, in_use))
    if shortened := len(remaining) < len(in_use):
        notes.append(Note.RULED_OUT(names=listed([name for name in in_use if name not in remaining])))

    if not screening.relevant:
        # What is left of the selection in use carries on, but it is a new choice only if some of it has gone.
        carried_on = remaining if shortened else []
        choice = measured = Step(IN_USE if carried_on else "fges", tuple(carried_on or screening.kept), None)
    elif settings.search == "auto":
        best = best_list(evaluator, screening, allowed)
        choice, outcome = challenge(evaluator, screening, best, remaining, shortened, held_out)
        measured, notes = choice, [*notes, *outcome]
    else:
        choice = measured = _follow_ranking(evaluator, screening)
        if stored is not None:
            # The stored ranking has seen the held-out rows, so it gives the features, but must not give their score.
            screening, evaluator = replace(screening, ranking=stored), SubsetEvaluator(seen, settings)
            choice = _follow_ranking(evaluator, screening)
    if screening.relevant and choice.score is None and settings.search != "none":
        notes.append(Note.NO_FOLDS())
    notes += _remarks(evaluator, screening)

    same_list = set(measured.features) == set(choice.features)
    reasons = explain(evaluator, screening, choice, held_out if same_list else None, metric)
    if not choice.features:
        return no_selection(Note.ALL_NOISE(), reasons, in_use, metric, notes)
    changed = set(choice.features) != set(in_use)
    selection = Selection(
        choice.features, {}, changed, metric, steps=tuple(evaluator.steps), candidate=choice.candidate
    )
    if not held_out:
        return selection.explained(reasons, [*notes, Note.NO_HELD_OUT()])
    if not same_list:
        notes.append(Note.OTHER_LIST_SCORED(names=listed(measured.features)))
    selection = _with_scores(selection, held_out, measured.features, screening.ranked, remaining, notes)
    if choice.candidate != IN_USE and changed and held_out.is_worse(measured.features, remaining):
        selection, notes = replace(selection, no_worse=False), [*notes, Note.WORSE()]
    return selection.explained(reasons, notes)


def _label_problem(sample: TimedSample, scoring: ScoringSettings) -> Statement | None:
    sizes, names = sample.label.sizes, sample.label.names
    if np.count_nonzero(sizes) < 2:
        return Note.ONE_CLASS()
    second = int(np.argsort(sizes)[-2])
    if sizes[second] >= scoring.min_class_rows:
        return None
    what = "positives" if len(names) == 2 and second else "rows"
    return Note.FEW_ROWS(what=what, rows=sizes[second], name=names[second], needed=scoring.min_class_rows)


def _follow_ranking(evaluator: SubsetEvaluator, screening: Screening) -> Step:
    """The filter and the prefix wrapper."""
    settings, steps = evaluator.settings, []
    top, target = screening.ranked[: settings.size_limit], settings.target_score
    for step in evaluator.prefixes("fges", top, len(screening.kept)) if settings.search == "prefix" else ():
        steps.append(step)
        if target is not None and step.score is not None and step.score >= target:
            break
    return best_step(steps, target, settings.tolerance) or Step("fges", tuple(top), None)


def _remarks(evaluator: SubsetEvaluator, screening: Screening) -> Iterator[Statement]:
    if leaks := [name for name, reason in screening.barred.items() if reason.code is Reason.LEAK]:
        yield Note.LEAKS(names=listed(leaks))
    if screening.episodes:
        yield Note.BROKEN_ROWS(names=listed(list(screening.episodes)))
    if len(screening.ranked) < (evaluator.settings.n_features or 0):
        yield Note.FEW_CANDIDATES(asked=evaluator.settings.n_features, available=len(screening.ranked))
    if evaluator.out_of_budget:
        yield Note.BUDGET(fits=evaluator.fits)
    if evaluator.sample.usable_gap < evaluator.sample.gap:
        yield Note.SHORT_GAP()


def _with_scores(
    selection: Selection,
    held_out: HeldOut,
    features: Sequence[str],
    candidates: Sequence[str],
    in_use: Sequence[str],
    notes: list[Statement],
) -> Selection:
    if len(candidates) > _MOST_FEATURES_TO_COMPARE:
        candidates = []
        notes.append(Note.TOO_MANY_TO_COMPARE(most=_MOST_FEATURES_TO_COMPARE))
    if held_out.score(features) is None:
        notes.append(Note.UNSCORED())
    return replace(
        selection,
        score=held_out.score(features),
        score_all_features=held_out.score(candidates),
        score_in_use=held_out.score(in_use),
        margin=held_out.margin(features),
        margin_all_features=held_out.margin(candidates),
        margin_in_use=held_out.margin(in_use),
        noise_all_features=held_out.noise(features, candidates),
        noise_in_use=held_out.noise(features, in_use),
    )
