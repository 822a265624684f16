"""Scores subsets forward in time, within a budget, and keeps the trace."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fsops.models import estimators
from fsops.models.encoding import Encoder
from fsops.models.metrics import Metric
from fsops.selection.policy import Policy
from fsops.selection.result import Step
from fsops.selection.sample import Fold, TimedSample
from fsops.selection.search.additive import AdditiveModel, Coded
from fsops.selection.validation import Validation, shuffled
from fsops.settings.base import build_estimator
from fsops.settings.selection import SelectionSettings
from fsops.stats.resampling import standard_error
from fsops.threads import thread_map

_RELIANCE_ROWS = 1000
_FEWEST_THINNED_ROWS = 4000


class SubsetEvaluator:
    def __init__(self, sample: TimedSample, settings: SelectionSettings, policy: Policy) -> None:
        self.sample, self.settings, self.policy = sample, settings, policy
        self.folds = sample.folds()
        self.steps: list[Step] = []
        self.fits = 0
        self.out_of_budget = False
        self.position = {name: at for at, name in enumerate(sample.names)}
        self._fitted_folds = self.folds[: policy.fitted_folds]
        # A quick model gets less from a long list than the logged one does, so it would understate what a cut loses.
        self._rounds = estimators.ROUNDS if settings.tolerance else policy.search_rounds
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

    def noise(self, first: Step, second: Step) -> float:
        """The standard error, from the sampling of validation rows, of the difference between two steps' scores."""
        pairs = zip(self._validate(first.features), self._validate(second.features), strict=True)
        errors = np.array([standard_error(one.replicates - other.replicates) for one, other in pairs])
        weights = np.array([fold.weight for fold in self._fitted_folds]) * np.isfinite(errors)
        return float(np.linalg.norm(weights * np.nan_to_num(errors)) / weights.sum()) if weights.any() else np.inf

    def beats(self, new: Step, old: Step, deviations: float | None = None) -> bool:
        """Whether it is better by more than noise, and by enough to matter."""
        if new.score is None or old.score is None:
            return False
        gain = new.score - old.score
        matters = gain > self.policy.least_gain * abs(old.score)
        return matters and gain > (deviations or self.policy.deviations_to_win) * self.noise(new, old)

    def loss_bounds(self, shorter: Step, longer: Step) -> tuple[float, float]:
        """What the shorter list loses, less and plus one standard error."""
        if shorter.score is None or longer.score is None:
            return -np.inf, np.inf
        loss, error = longer.score - shorter.score, self.noise(shorter, longer)
        return loss - error, loss + error

    def weighted_gains(self, features: Sequence[str], others: Sequence[str]) -> np.ndarray:
        """For each fold, newest first: by how much the first list scores better, times the fold's weight."""
        folds = zip(self._validate(features), self._validate(others), self._fitted_folds, strict=True)
        return np.nan_to_num([(one.score - other.score) * fold.weight for one, other, fold in folds])

    def has_skill(self, step: Step) -> bool:
        """Whether its model is better than chance on the folds, whatever the scorer."""
        skill = _mean([validation.skill for validation in self._validate(step.features)], self._fitted_folds)
        return skill is None or skill > self.policy.least_skill

    def classes_come_in_runs(self) -> bool:
        """Whether a class that is common in the sample is missing from one side of a fold."""
        label = self.sample.label
        common = label.sizes >= self.policy.common_class * len(label.classes)
        return not label.numeric and not self._class_sizes[..., common].all()

    def folds_can_decide(self) -> bool:
        """False where a list that was fitted to the folds would win on them by luck, or for a task that has changed."""
        validated = self._class_sizes[:, 1]
        rarer_rows = validated.sum() - validated.max(axis=1).sum()
        return bool(rarer_rows >= self.policy.decisive_rows) and not self.classes_come_in_runs()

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
        models, sample = self.additive_models(features), self.sample
        for size in range(1, len(features) + 1):
            for model in models:
                model.add(size - 1)
            if size >= first:
                scores = [
                    self._metric(sample.label.target[fold.validate], model.predictions(), sample.weights[fold.validate])
                    for model, fold in zip(models, self.folds, strict=True)
                ]
                yield self._record(candidate, features[:size], _mean(scores, self.folds))

    def additive_models(self, features: Sequence[str]) -> list[AdditiveModel]:
        """One for each fold, as yet without tables. They know the features by their positions here."""
        coded = Coded(self.sample.matrix.take([self.position[name] for name in features]))
        return [AdditiveModel(coded, self.sample.label, self.sample.weights, fold) for fold in self.folds]

    def reliance(self, features: Sequence[str], newest: bool) -> dict[str, float]:
        """Each feature's share in how far shuffling moves the predictions of boosted trees.

        A short list goes by the `newest` rows and the mean move. Dropping a feature as unused goes by all rows and the
        root mean square, so that one which matters seldom or seasonally still counts.
        """
        fold = self.folds[0]
        rows = np.concatenate([fold.train[len(fold.train) // 2 :], fold.validate])
        if not newest:
            rows = np.linspace(
                0, len(self.sample.times) - 1, max(len(rows), min(len(self.sample.times), _FEWEST_THINNED_ROWS))
            ).astype(int)
        model, inputs, owners = self._fit(None, features, rows, len(rows), 2 * self.policy.search_rounds)
        self.fits += 1
        inputs = inputs[:: -(-len(rows) // _RELIANCE_ROWS)]
        variants = np.concatenate([inputs, *(shuffled(inputs, owners == name) for name in features)])
        predicted = estimators.predict(model, variants, self.sample.label.class_values).reshape(len(features) + 1, -1)
        moves = np.linalg.norm(predicted[1:] - predicted[0], 1 if newest else 2, axis=1)
        return dict(zip(features, (moves / (moves.sum() or 1)).tolist(), strict=True))

    def _record(self, candidate: str, features: Sequence[str], score: float | None) -> Step:
        if (step := Step(candidate, tuple(features), score)) not in self.steps:
            self.steps.append(step)
        return step

    def _validate(self, features: Sequence[str]) -> list[Validation]:
        def validate(fold: Fold) -> Validation:
            split = len(fold.train)
            rows = np.concatenate(fold[:2])
            model, inputs, _ = self._fit(self.settings.estimator, features, rows, split, self._rounds)
            return Validation(model, inputs[split:], self.sample, fold.validate, self._metric)

        if (key := frozenset(features)) not in self._validations:
            self._encoder  # noqa: B018 - made once, before the threads need it
            # Small trees are grown mostly in Python, where threads would only wait for each other.
            threads = self.settings.estimator is not None
            self._validations[key] = thread_map(validate, self._fitted_folds, worthwhile=threads)
            self.fits += len(self._fitted_folds)
        return self._validations[key]

    @cached_property
    def _encoder(self) -> Encoder:
        own = None if self.settings.estimator is None else build_estimator(self.settings.estimator)
        return Encoder(self.sample.rows, self.sample.columns.features, own)

    def _fit(
        self, estimator: Any, features: Sequence[str], rows: np.ndarray, split: int, rounds: int
    ) -> tuple[Any, np.ndarray, np.ndarray]:
        """A model of the first `split` of the rows, the inputs of all of them, and the feature behind each column."""
        encoder, label, train, wanted = self._encoder, self.sample.label, rows[:split], set(features)
        columns = np.flatnonzero([owner in wanted for owner in encoder.owners])
        inputs = encoder.inputs[np.ix_(rows, columns)]
        inputs[:, np.isnan(inputs[:split]).all(axis=0)] = 0  # the trees refuse a column that has no value
        model = estimators.make_estimator(estimator, label.numeric, encoder.is_category[columns], rounds)
        estimators.fit(model, inputs[:split], label.target[train], label.class_values, self.sample.weights[train])
        return model, inputs, encoder.owners[columns]


def _mean(scores: Sequence[float], folds: Sequence[Fold]) -> float | None:
    """Over the folds that could be scored."""
    known = [(score, fold.weight) for score, fold in zip(scores, folds, strict=True) if np.isfinite(score)]
    return float(np.average([score for score, _ in known], weights=[weight for _, weight in known])) if known else None
