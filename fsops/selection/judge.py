"""Scores subsets forward in time, within a budget, and keeps the trace."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from fsops.errors import SettingsError
from fsops.models.model import INDICATORS, TREE_LEVELS, boosted_trees, one_thread, takes_missing, users_model
from fsops.models.scorers import GivenNumbers, GivenShares, make_scorer
from fsops.selection.additive import AdditiveModel, Coded
from fsops.selection.result import Step
from fsops.selection.sample import Fold, Sample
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


class Judge:
    def __init__(self, sample: Sample, settings: SelectionSettings) -> None:
        self.sample, self.settings = sample, settings
        self.folds = sample.folds()
        self.steps: list[Step] = []
        self.fits = 0
        self.out_of_budget = False
        self.position = {name: at for at, name in enumerate(sample.names)}
        self._deadline = time.monotonic() + (settings.max_seconds or np.inf)
        self._scorer = make_scorer(settings.scorer, sample.label)
        self._model = None if settings.estimator is None else users_model(settings.estimator)
        # Named scorers such as f1 take 1 for the positive class, which is the second one's code.
        by_code = isinstance(settings.scorer, str) and not sample.label.numeric
        self._labels = sample.label.classes if by_code else sample.label.values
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

            def score(fold: Fold) -> float:
                with one_thread():  # OpenMP keeps its limit for each thread apart
                    return self._score(features, fold)[0]

            # Small trees are grown mostly in Python, where threads would only wait for each other.
            scores = thread_map(score, folds, worthwhile=self._model is not None)
            self._known[key] = _mean(scores, folds)
            self.fits += len(folds)
        return self._record(candidate, features, self._known[key])

    def prefixes(self, candidate: str, features: Sequence[str], first: int) -> Iterator[Step]:
        """Judge the first 1, 2, ... of the features, from `first` on. Without an estimator, on the additive model."""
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
        return _mean(self._score(features, fold, final=True), [fold])

    def importances(self, features: Sequence[str]) -> np.ndarray:
        """How much worse boosted trees fit the newest rows when each feature's values are moved to other rows."""
        fold, label = self.folds[0], self.sample.label
        rows = np.concatenate([fold.train[len(fold.train) // 2 :], fold.validate])
        model, inputs = self._trees(features, rows, rows)
        model.fit(inputs, label.values[rows])
        self.fits += 1
        inputs = inputs[np.random.default_rng(0).permutation(len(rows))[:_IMPORTANCE_ROWS]]
        predict = model.predict if label.numeric else model.decision_function
        expected, changes = predict(inputs), []
        for at in range(len(features)):
            moved = inputs.copy()
            moved[:, at] = np.roll(moved[:, at], 1)
            changes.append(np.abs(predict(moved) - expected).mean())
        return np.array(changes)

    def _record(self, candidate: str, features: Sequence[str], score: float | None) -> Step:
        self.steps.append(Step(candidate, tuple(features), score))
        return self.steps[-1]

    def _score(self, features: Sequence[str], fold: Fold, parts: int = 1, final: bool = False) -> np.ndarray:
        rows, split = np.concatenate([fold.train, fold.validate]), len(fold.train)
        if self._model is None:
            model, inputs = self._trees(features, rows, fold.train, final)
        else:
            model, inputs = clone(self._model), self._plain_numbers(features, rows, split)
        try:
            model.fit(inputs[:split], self._labels[fold.train])
        except (ValueError, TypeError) as error:
            raise SettingsError(
                f"selection.estimator cannot be fitted: {error}. Mend it, or use the default."
            ) from None
        inputs, dealt = inputs[split:], np.argsort(self.sample.label.classes[fold.validate], kind="stable")
        shares = (np.sort(dealt[part::parts]) for part in range(parts))
        return np.array([self._apply(model, inputs[at], fold.train, fold.validate[at]) for at in shares])

    def _score_additive(self, model: AdditiveModel, fold: Fold) -> float:
        if self.sample.label.numeric:
            return self._apply(GivenNumbers(), model.predictions(), fold.train, fold.validate)
        return self._apply(
            GivenShares(self._labels[model.examples]), model.predictions(), model.examples, fold.validate
        )

    def _apply(self, model: Any, inputs: np.ndarray, trained: np.ndarray, scored: np.ndarray) -> float:
        try:
            return float(self._scorer(model, inputs, self._labels[scored]))
        except (ValueError, TypeError, AttributeError) as error:
            classes = self.sample.label.classes
            if len(np.setxor1d(classes[trained], classes[scored])) and not self.sample.label.numeric:
                return np.nan  # most scorers need the same classes on both sides
            raise SettingsError(f"selection.scorer cannot score this model: {error}. Choose another.") from None

    def _values(self, features: Sequence[str], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(rows, features) with NaN for all that is not finite, and which features are categories."""
        chosen = np.sort([self.position[name] for name in features])
        values = self.sample.matrix.values[np.ix_(chosen, rows)].T
        values[np.isinf(values)] = np.nan
        return values, self.sample.matrix.is_category[chosen]

    def _trees(self, features: Sequence[str], rows: np.ndarray, train: np.ndarray, final: bool = False) -> Any:
        values, is_category = self._values(features, rows)
        values[(values >= TREE_LEVELS) & is_category] = 0
        values[:, np.isnan(values[: len(train)]).all(axis=0)] = 0  # the trees refuse a column that has no value
        rounds = {} if final else {"rounds": _SEARCH_ROUNDS}
        return boosted_trees(self.sample.label.numeric, is_category.tolist(), **rounds), values

    def _plain_numbers(self, features: Sequence[str], rows: np.ndarray, split: int) -> np.ndarray:
        """What `fit_model` gives a user's estimator: indicators of levels, and medians for missing values."""
        values, is_category = self._values(features, rows)
        columns = []
        for column, category in zip(values.T, is_category, strict=True):
            missing = np.isnan(column)
            if category:
                codes = np.where(missing, -1, column * (column < INDICATORS - 1))
                columns.append(codes[:, None] == np.unique(codes[:split]))
            elif missing[:split].all():
                columns.append(np.zeros(len(column)))
            elif missing.any() and not takes_missing(self._model):
                columns.append(np.where(missing, np.nanmedian(column[:split]), column))
            else:
                columns.append(column)
        return np.column_stack(columns).astype(float, copy=False)


def _mean(scores: Sequence[float] | np.ndarray, folds: Sequence[Fold]) -> float | None:
    """Over the folds that could be scored."""
    known = [(score, fold.weight) for score, fold in zip(scores, folds, strict=True) if np.isfinite(score)]
    return float(np.average([score for score, _ in known], weights=[weight for _, weight in known])) if known else None
