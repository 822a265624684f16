"""Scores subsets forward in time, within a budget, and keeps the trace."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from fsops.models import estimators
from fsops.models.encoding import Encoder
from fsops.models.metrics import Metric
from fsops.scoring.generalisation import rounded
from fsops.selection.policy import POLICY
from fsops.selection.result import Step
from fsops.selection.sample import Fold, TimedSample
from fsops.selection.search.additive import AdditiveModel, Coded
from fsops.selection.search.trees import Trees
from fsops.selection.validation import Validation
from fsops.settings.base import build_estimator
from fsops.settings.selection import SelectionSettings
from fsops.stats.resampling import standard_error
from fsops.threads import thread_map


class SubsetEvaluator:
    def __init__(self, sample: TimedSample, settings: SelectionSettings) -> None:
        self.sample, self.settings = sample, settings
        self.folds = sample.folds()
        self.steps: list[Step] = []
        self.fits = 0
        self.out_of_budget = False
        self._fitted_folds = self.folds[: POLICY.fitted_folds]
        # A quick model gets less from a long list than the logged one does, so it would understate what a cut loses.
        self._rounds = estimators.ROUNDS if settings.tolerance else POLICY.search_rounds
        self._deadline = time.monotonic() + (settings.max_seconds or np.inf)
        self._metric = Metric.of(settings.scorer, sample.label.class_values)
        self._validations: dict[frozenset[str], list[Validation]] = {}

    def may_go_on(self) -> bool:
        """Whether the budget allows one more subset. The first is always allowed."""
        fits = self.fits + len(self._fitted_folds)
        if self._validations and (fits > (self.settings.max_fits or np.inf) or time.monotonic() > self._deadline):
            self.out_of_budget = True
        return not self.out_of_budget

    def evaluate(self, candidate: str, features: Sequence[str]) -> Step:
        """Fit the model on each of the newest folds, and take the weighted mean of its scores."""
        scores = [validation.score for validation in self._validate(features)]
        return self._record(candidate, features, _mean(scores, self._fitted_folds))

    def gain(self, features: Sequence[str], others: Sequence[str], since: int = 0) -> tuple[float, float]:
        """By how much the first list scores better, on the folds that reach past row `since`, and the standard error.

        Where no fold can tell, the error is infinite.
        """
        folds = zip(self._validate(features), self._validate(others), self._fitted_folds, strict=True)
        measured = [
            (one.score - other.score, standard_error(one.replicates - other.replicates), fold.weight)
            for one, other, fold in folds
            if fold.validate[-1] >= since
        ]
        if not (known := [each for each in measured if np.isfinite(each).all()]):
            return 0, np.inf
        gains, errors, weights = np.transpose(known)
        return float(weights @ gains / weights.sum()), float(np.linalg.norm(weights * errors) / weights.sum())

    def beats(self, new: Step, old: Step) -> bool:
        """Whether it is better by more than noise, and by enough to matter."""
        if new.score is None or old.score is None or new.score - old.score <= POLICY.least_gain * abs(old.score):
            return False
        gain, error = self.gain(new.features, old.features)
        return gain > POLICY.deviations_to_win * error

    def has_skill(self, step: Step) -> bool:
        """Whether its model is better than chance on the folds, whatever the scorer."""
        skill = _mean([validation.skill for validation in self._validate(step.features)], self._fitted_folds)
        return skill is None or skill > POLICY.least_skill

    def classes_come_in_runs(self) -> bool:
        """Whether a class is missing from one side of a fold, which chance cannot explain."""
        label, sizes = self.sample.label, self._class_sizes
        expected = sizes.sum(axis=2, keepdims=True) * label.sizes / len(label.classes)
        return not label.numeric and not sizes[expected >= POLICY.expected_rows].all()

    def folds_can_decide(self) -> bool:
        """False where a list that was fitted to the folds would win on them by luck, or for a task that has changed."""
        validated = self._class_sizes[:, 1]
        rarer_rows = validated.sum() - validated.max(axis=1).sum()
        return bool(rarer_rows >= POLICY.decisive_rows) and not self.classes_come_in_runs()

    @cached_property
    def _class_sizes(self) -> np.ndarray:
        """(folds, training or validation, classes)."""
        return np.array([[self.sample.label.take(rows).sizes for rows in fold[:2]] for fold in self._fitted_folds])

    def prefixes(self, candidate: str, features: Sequence[str], first: int) -> Iterator[Step]:
        """Score the first 1, 2, ... of the features, from `first` on. Without an estimator, on the additive model."""
        if self.settings.estimator is not None:
            for size in range(max(first, 1), len(features) + 1):
                if self.may_go_on():
                    yield self.evaluate(candidate, features[:size])
            return
        sample = self.sample
        coded = Coded(sample.matrix_of(features))
        models = [AdditiveModel(coded, sample.label, sample.weights, fold) for fold in self.folds]
        for size in range(1, len(features) + 1):
            for model in models:
                model.add(size - 1)
            if size >= first:
                scores = [
                    self._metric(sample.label.target[fold.validate], model.predictions(), sample.weights[fold.validate])
                    for model, fold in zip(models, self.folds, strict=True)
                ]
                yield self._record(candidate, features[:size], _mean(scores, self.folds))

    @cached_property
    def trees(self) -> Trees:
        return Trees(self.sample)

    def _record(self, candidate: str, features: Sequence[str], score: float | None) -> Step:
        if (step := Step(candidate, tuple(features), score)) not in self.steps:
            self.steps.append(step)
        return step

    def _validate(self, features: Sequence[str]) -> list[Validation]:
        if (key := frozenset(features)) not in self._validations:
            validate = self._with_trees if self.settings.estimator is None else self._with_estimator
            self._validations[key] = validate(sorted(features))
            self.fits += len(self._fitted_folds)
        return self._validations[key]

    def _with_trees(self, features: Sequence[str]) -> list[Validation]:
        """Small trees are grown mostly in Python, where threads would only wait for each other."""
        return [
            Validation(
                self.trees.fit(features, train, self._rounds),
                self.trees.inputs(features, validate),
                self.sample,
                validate,
                self._metric,
            )
            for train, validate, _ in self._fitted_folds
        ]

    def _with_estimator(self, features: Sequence[str]) -> list[Validation]:
        encoder, sample, label = self._encoder, self.sample, self.sample.label
        columns = np.flatnonzero(np.isin(encoder.owners, features))

        def validate(fold: Fold) -> Validation:
            train, later = (encoder.inputs[np.ix_(rows, columns)] for rows in fold[:2])
            empty = np.isnan(train).all(axis=0)
            train[:, empty] = later[:, empty] = 0  # boosted trees refuse a column that has no value
            model = estimators.make_estimator(self.settings.estimator, label.numeric, encoder.is_category[columns])
            estimators.fit(model, train, label.target[fold.train], label.class_values, sample.weights[fold.train])
            return Validation(model, later, sample, fold.validate, self._metric)

        return thread_map(validate, self._fitted_folds)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.sample.rows, self.sample.columns.features, build_estimator(self.settings.estimator))


def best_step(steps: Iterable[Step], target: float | None = None, tolerance: float = 0) -> Step | None:
    """The smallest subset within the tolerance of the best. All that reach the target are tied."""
    ceiling = np.inf if target is None else target
    scores = {step: rounded(np.minimum(step.score, ceiling)) for step in steps if step.score is not None}
    close = [step for step, score in scores.items() if score >= max(scores.values()) - tolerance]
    return min(close, key=lambda step: step.size, default=None)


def _mean(scores: Sequence[float], folds: Sequence[Fold]) -> float | None:
    """Over the folds that could be scored."""
    known = [(score, fold.weight) for score, fold in zip(scores, folds, strict=True) if np.isfinite(score)]
    return float(np.average([score for score, _ in known], weights=[weight for _, weight in known])) if known else None
