"""From two samples and a model to a pool of rows with labels and predictions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fsops.data.columns import Columns, Kind, find_column, kind_of
from fsops.data.sampling import Sample
from fsops.errors import SettingsError
from fsops.models.deployed import DeployedModel, ModelError
from fsops.models.label import Label
from fsops.models.metrics import Metric
from fsops.performance.pool import Donors, Pool
from fsops.performance.predictions import Predictions, own_predictions
from fsops.performance.reading import Reading, holds_classes
from fsops.settings.model import ModelSettings
from fsops.settings.scoring import ScoringSettings

# With more than this share outside 0 to 1, predictions are no chances, and those inside cannot be trusted either.
_MOST_INVALID = 0.01


@dataclass(frozen=True)
class Watched:
    """The model to judge. With neither `model` nor `prediction`, it is fsops's own."""

    model: DeployedModel | None = None
    prediction: Sequence[str] = ()
    """The columns of logged predictions."""
    prediction_classes: Sequence[str] | None = None
    features: Sequence[str] = ()
    """The columns that the model takes, in its order."""
    scorer: Any = None
    scoring: ScoringSettings = field(default_factory=ScoringSettings)
    estimator: Any = None
    """That of the selection. It tells fsops's own model whether a label of few values is a number."""
    knows_features: bool = False
    """Whether a model or a setting says which columns it takes."""

    @classmethod
    def of(
        cls,
        settings: ModelSettings,
        model: DeployedModel | None,
        names: Collection[str],
        label: str | None,
        scoring: ScoringSettings,
    ) -> Self:
        """`names` are those of the table's columns."""
        try:
            prediction = [find_column(name, names, "model.prediction") for name in settings.prediction_columns]
            features = [find_column(name, names, "model.features") for name in settings.features]
        except SettingsError as error:
            raise ModelError(str(error)) from None
        features = (model and model.features(names)) or features
        if label in (*features, *prediction):
            raise ModelError(f"The label {label!r} is also the model's input or its prediction. Name another column.")
        classes = list(settings.prediction) if isinstance(settings.prediction, dict) else None
        return cls(
            model, prediction, classes, features, settings.metric, scoring, knows_features=bool(model or features)
        )

    def with_features(self, features: Collection[str], names: Sequence[str]) -> Self:
        """A model that names no inputs takes all features, as they stand among the table's `names`."""
        return self if self.features else replace(self, features=[name for name in names if name in features])

    @property
    def is_own(self) -> bool:
        return self.model is None and not self.prediction


@dataclass(frozen=True, eq=False)
class Prepared:
    pool: Pool
    metric: Metric | None
    """None where no row has a label."""
    predictions: Predictions | None
    """None where fsops's own model has too few labels to learn from."""
    invalid: np.ndarray
    """The rows whose prediction is impossible."""


def prepare(earlier: Sample, current: Sample, columns: Columns, watched: Watched) -> Prepared:
    merged = Sample.merge([earlier, current], None)
    rows, is_current = merged.rows, np.arange(len(merged)) >= len(earlier)
    features = watched.features
    kinds = _kinds(rows, features, columns.features)
    if watched.is_own:
        label = _label(rows, columns, watched.scoring, None, watched.estimator)
        pool = Pool(rows, merged.weights, is_current, kinds, label.target, label.known, label.class_values)
        predictions = own_predictions(pool, np.flatnonzero(label.known & ~is_current))
        return Prepared(pool, _metric(pool, watched), predictions, np.zeros(len(merged), bool))

    model = watched.model
    output = (
        rows.select(watched.prediction) if watched.prediction or not model else model.predict(rows.select(features))
    )
    classes = watched.prediction_classes if watched.prediction or not model else model.classes
    label = _label(rows, columns, watched.scoring, "classes" if output.num_columns > 1 else model and model.label_kind)
    if _is_quantity(label, output, rows, columns) and watched.scoring.label_kind == "auto":
        label = _label(rows, columns, watched.scoring, "numeric")
    numeric = label.numeric or (not label.names and output.num_columns == 1 and _are_numbers(output))
    reading = Reading.of(output, None if numeric else label.names, classes)
    values, invalid = reading.read(output)
    pool = _pool(merged, is_current, kinds, label, reading)

    if model is None:
        predictions = Predictions(pool, values, None, exact=False)
    else:
        call = _Call(model, rows.select(features), None if watched.prediction else reading, reading.names, numeric)
        predictions = Predictions(pool, values, lambda: call, exact=not watched.prediction)
    _check(predictions, invalid, is_current, watched)
    return Prepared(pool, _metric(pool, watched), predictions, invalid)


@dataclass
class _Call:
    """The user's model as a function of rows and donors."""

    model: DeployedModel
    inputs: pa.Table
    reading: Reading | None
    names: tuple[str, ...]
    numeric: bool

    @cached_property
    def features(self) -> dict[str, None]:
        return dict.fromkeys(self.inputs.column_names)

    def __call__(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        inputs = pa.table({name: self.inputs[name].take(donors.get(name, rows)) for name in self.features})
        output = self.model.predict(inputs)
        self.reading = self.reading or Reading.of(output, None if self.numeric else self.names, self.model.classes)
        values = self.reading.read(output)[0]
        return values if self.numeric else values[:, : max(len(self.names), 2)]


def _kinds(rows: pa.Table, features: Sequence[str], known: Mapping[str, Kind]) -> dict[str, Kind]:
    kinds = {name: known.get(name) or kind_of(rows[name].type) for name in sorted(features)}
    return {name: kind for name, kind in kinds.items() if kind}


def _label(rows: pa.Table, columns: Columns, scoring: ScoringSettings, kind: Any, estimator: Any = None) -> Label:
    if kind and scoring.label_kind == "auto":
        scoring = scoring.model_copy(update={"label_kind": kind})
    column = rows[columns.label] if columns.label else pa.nulls(rows.num_rows)
    return Label.of(pa.table({"label": column}), "label", scoring, estimator)


def _is_quantity(label: Label, output: pa.Table, rows: pa.Table, columns: Columns) -> bool:
    """A label with few values, such as a rating, is a number to a model that predicts values between them."""
    if label.numeric or len(label.names) <= 2 or output.num_columns > 1:
        return False
    return kind_of(rows[columns.label].type) == "number" and not holds_classes(output.column(0), label.names)


def _are_numbers(output: pa.Table) -> bool:
    return kind_of(output.column(0).type) == "number"


def _pool(merged: Sample, is_current: np.ndarray, kinds: dict[str, Kind], label: Label, reading: Reading) -> Pool:
    truth, class_values = label.target, None if reading.form == "number" else label.class_values
    if class_values is not None and reading.names != label.names:
        truth = np.array([*map(reading.names.index, label.names), 0])[label.classes]
        class_values = np.array(reading.names)
    return Pool(merged.rows, merged.weights, is_current, kinds, truth, label.known, class_values)


def _metric(pool: Pool, watched: Watched) -> Metric | None:
    return Metric.of(watched.scorer, pool.class_values, "model.metric") if pool.is_labelled.any() else None


def _check(predictions: Predictions, invalid: np.ndarray, is_current: np.ndarray, watched: Watched) -> None:
    source = f"model.prediction ({', '.join(watched.prediction[:12])})" if watched.prediction else "The model's output"
    if invalid[is_current].mean() > _MOST_INVALID:
        problem = "is infinite" if predictions.values.ndim == 1 else "lies outside 0 to 1"
        raise ModelError(
            f"{source} {problem} in {invalid[is_current].mean():.0%} of the rows, so it is not scored. "
            "Give chances, not margins or percentages, or set scoring.label_kind to numeric if the label is a number."
        )
    if not predictions.known[is_current].any():
        raise ModelError(f"{source} is missing in every row, or is no number. Check the job that writes it.")
    if invalid[~is_current].sum() > _MOST_INVALID * np.count_nonzero(~is_current):
        predictions.known[~is_current] = False
