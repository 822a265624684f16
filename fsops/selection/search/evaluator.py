"""Scores subsets forward in time, within a budget, and keeps the trace."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fsops.models import estimators
from fsops.models.encoding import Encoder
from fsops.models.metrics import Metric
from fsops.models.model import Model
from fsops.selection.result import Step
from fsops.selection.sample import Fold, Sample
from fsops.selection.search.additive import AdditiveModel, Coded
from fsops.settings.base import build_estimator
from fsops.settings.selection import SelectionSettings
from fsops.threads import thread_map

_FITTED_FOLDS = 4
_SEARCH_ROUNDS = 16
# A fold's rows are dealt into this many parts to see how much of a difference is noise.
_PARTS = 4
_IMPORTANCE_ROWS = 1500
# With fewer validation rows outside the commonest class, an AUC has a standard error of over three points.
_DECISIVE_ROWS = 150
# The share of rows that may change class, on average, between a fold's training and its validation.
_SAME_TASK = 0.25


class SubsetEvaluator:
    def __init__(self, sample: Sample, settings: SelectionSettings) -> None:
        self.sample, self.settings = sample, settings
        self.folds = sample.folds()
        self.steps: list[Step] = []
        self.fits = 0
        self.out_of_budget = False
        self.position = {name: at for at, name in enumerate(sample.names)}
        self._deadline = time.monotonic() + (settings.max_seconds or np.inf)
        self._metric = Metric.of(settings.scorer, sample.label.class_values)
        self._model = None if settings.estimator is None else build_estimator(settings.estimator)
        self._known: dict[frozenset[str], float | None] = {}

    def may_go_on(self) -> bool:
        """Whether the budget allows one more subset. The first is always allowed."""
        fits = self.fits + len(self.folds[:_FITTED_FOLDS])
        if self.fits and (fits > (self.settings.max_fits or np.inf) or time.monotonic() > self._deadline):
            self.out_of_budget = True
        return not self.out_of_budget

    def folds_can_decide(self) -> bool:
        """False where a list that was fitted to the folds would win on them by luck, or for a task that has changed."""
        classes, count = self.sample.label.classes, len(self.sample.label.names)
        trained, validated = np.array(
            [[np.bincount(classes[rows], minlength=count) for rows in fold[:2]] for fold in self.folds[:_FITTED_FOLDS]]
        ).swapaxes(0, 1)
        rarer_rows = validated.sum() - validated.max(axis=1).sum()
        before, after = (sizes / sizes.sum(axis=1, keepdims=True) for sizes in (trained, validated))
        return bool(rarer_rows >= _DECISIVE_ROWS and np.abs(after - before).sum(axis=1).mean() / 2 <= _SAME_TASK)

    def judge(self, candidate: str, features: Sequence[str]) -> Step:
        """Fit the model on each of the newest folds, and take the weighted mean of its scores."""
        key, folds = frozenset(features), self.folds[:_FITTED_FOLDS]
        if key not in self._known:
            # Small trees are grown mostly in Python, where threads would only wait for each other.
            scores = thread_map(lambda fold: self._score(features, fold)[0], folds, worthwhile=self._model is not None)
            self._known[key] = _mean(scores, folds)
            self.fits += len(folds)
        return self._record(candidate, features, self._known[key])

    def prefixes(self, candidate: str, features: Sequence[str], first: int) -> Iterator[Step]:
        """Score the first 1, 2, ... of the features, from `first` on. Without an estimator, on the additive model."""
        if self._model is not None:
            for size in range(max(first, 1), len(features) + 1):
                if self.may_go_on():
                    yield self.judge(candidate, features[:size])
            return
        models = self.additive_models(features)
        for size in range(1, len(features) + 1):
            for model in models:
                model.add(size - 1)
            if size >= first:
                scores = list(map(self._score_additive, models, self.folds))
                yield self._record(candidate, features[:size], _mean(scores, self.folds))

    def additive_models(self, features: Sequence[str]) -> list[AdditiveModel]:
        """One for each fold, as yet without tables. They know the features by their positions here."""
        coded = Coded(self.sample.matrix.take([self.position[name] for name in features]))
        return [AdditiveModel(coded, self.sample.label, fold) for fold in self.folds]

    def noise(self, features: Sequence[str], others: Sequence[str]) -> float:
        """The standard error, from the sampling of validation rows, of the difference between two subsets' scores."""
        folds = self.folds[:_FITTED_FOLDS]
        differences = np.array([self._score(features, f, _PARTS) - self._score(others, f, _PARTS) for f in folds])
        weights = np.array([fold.weight for fold in folds])
        variance = _mean(differences.var(axis=1, ddof=1) / _PARTS, folds) or 0
        return float(np.sqrt(variance * (weights @ weights)) / weights.sum())

    def final_score(self, features: Sequence[str], fold: Fold) -> float | None:
        """Of the model as it is logged, which has more rounds than the search can afford."""
        sample, label = self.sample, self.sample.label
        kinds = {name: sample.columns.features[name] for name in sorted(features)}
        train, validate = (sample.rows.select(list(kinds)).take(rows) for rows in fold[:2])
        model = Model(
            train,
            kinds,
            label.target[fold.train],
            label.class_values,
            sample.weights[fold.train],
            estimator=self._model,
        )
        return _mean([self._measure(model.estimator, model.encode(validate), fold.validate)], [fold])

    def importances(self, features: Sequence[str]) -> np.ndarray:
        """How much worse boosted trees fit the newest rows when each feature's values are moved to other rows."""
        fold, label = self.folds[0], self.sample.label
        rows = np.concatenate([fold.train[len(fold.train) // 2 :], fold.validate])
        model, inputs, owners = self._fit(None, features, rows, len(rows))
        self.fits += 1
        inputs = inputs[np.random.default_rng(0).permutation(len(rows))[:_IMPORTANCE_ROWS]]
        predict = model.predict if label.numeric else model.decision_function
        expected, changes = predict(inputs), []
        for name in features:
            moved = inputs.copy()
            moved[:, owners == name] = np.roll(moved[:, owners == name], 1, axis=0)
            changes.append(np.abs(predict(moved) - expected).mean())
        return np.array(changes)

    def _record(self, candidate: str, features: Sequence[str], score: float | None) -> Step:
        self.steps.append(Step(candidate, tuple(features), score))
        return self.steps[-1]

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.sample.rows, self.sample.columns.features, self._model)

    def _fit(self, estimator: object, features: Sequence[str], rows: np.ndarray, split: int) -> tuple:
        """A model of the first `split` of the rows, the inputs of all of them, and the feature behind each column."""
        label, (columns,) = self.sample.label, np.isin(self._encoder.owners, features).nonzero()
        inputs = self._encoder.inputs[np.ix_(rows, columns)]
        inputs[:, np.isnan(inputs[:split]).all(axis=0)] = 0  # the trees refuse a column that has no value
        model = estimators.make_estimator(estimator, label.numeric, self._encoder.is_category[columns], _SEARCH_ROUNDS)
        estimators.fit(
            model, inputs[:split], label.target[rows[:split]], label.class_values, self.sample.weights[rows[:split]]
        )
        return model, inputs, self._encoder.owners[columns]

    def _score(self, features: Sequence[str], fold: Fold, parts: int = 1) -> np.ndarray:
        split = len(fold.train)
        model, inputs, _ = self._fit(self._model, features, np.concatenate(fold[:2]), split)
        inputs, dealt = inputs[split:], np.argsort(self.sample.label.classes[fold.validate], kind="stable")
        shares = (np.sort(dealt[part::parts]) for part in range(parts))
        return np.array([self._measure(model, inputs[at], fold.validate[at]) for at in shares])

    def _score_additive(self, model: AdditiveModel, fold: Fold) -> float:
        return self._metric(
            self.sample.label.target[fold.validate], model.predictions(), self.sample.weights[fold.validate]
        )

    def _measure(self, model: Any, inputs: np.ndarray, rows: np.ndarray) -> float:
        values, decisions = self.sample.label.class_values, None
        if self._metric.takes_decisions and values is not None:
            decisions = estimators.class_positions(model.predict(inputs), values)
        return self._metric(
            self.sample.label.target[rows],
            estimators.predict(model, inputs, values),
            self.sample.weights[rows],
            decisions,
        )


def _mean(scores: Sequence[float] | np.ndarray, folds: Sequence[Fold]) -> float | None:
    """Over the folds that could be scored."""
    known = [(score, fold.weight) for score, fold in zip(scores, folds, strict=True) if np.isfinite(score)]
    return float(np.average([score for score, _ in known], weights=[weight for _, weight in known])) if known else None
