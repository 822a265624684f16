"""From two samples and a model to a pool of rows with labels and predictions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fsops.data.columns import Columns, Kind, find_column, kind_of
from fsops.data.sampling import Sample
from fsops.errors import SettingsError
from fsops.models.deployed import DeployedModel, ModelError
from fsops.models.label import Label
from fsops.models.metrics import Metric
from fsops.performance.calling import predict_where_possible
from fsops.performance.pool import Donors, Pool
from fsops.performance.predictions import Predictions, own_predictions
from fsops.performance.reading import Reading, holds_classes, placeholders
from fsops.performance.stray_labels import are_chances, stray_classes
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
    """None where fsops's own model has too few labels to learn from, or no row can judge the user's."""
    invalid: np.ndarray
    """The rows whose prediction is impossible."""
    stray_labels: dict[str, int]
    """The labels that are none of the model's classes, with their current rows. Such rows count as unlabelled."""


def prepare(earlier: Sample, current: Sample, columns: Columns, watched: Watched, judges: np.ndarray) -> Prepared:
    """`judges` marks the rows that the model was not trained on."""
    merged = Sample.merge([earlier, current], None)
    is_current, model = np.arange(len(merged)) >= len(earlier), watched.model
    inputs, is_required = merged.rows.select(watched.features), is_current & judges
    kinds = _kinds(inputs, columns.features)
    output, classes = None, watched.prediction_classes
    if watched.prediction:
        output = merged.rows.select(watched.prediction)
    elif model:
        output, classes = predict_where_possible(model, inputs, is_required), model.classes
    kind = "classes" if output is not None and output.num_columns > 1 else model and model.label_kind
    label_of = partial(_label, columns, watched.scoring, kind, watched.estimator if watched.is_own else None)
    label = label_of(merged.rows)
    stray_names = stray_classes(label, output, classes, watched.scoring.positive)
    strays = {name: label.classes == label.names.index(name) for name in stray_names}
    if strays and columns.label:
        merged = _unlabelled(merged, columns.label, np.any(list(strays.values()), axis=0))
        label = label_of(merged.rows)
    counts = {name: count for name, rows in strays.items() if (count := round(merged.weights[rows & is_current].sum()))}

    if output is None:
        pool = Pool(merged.rows, merged.weights, is_current, kinds, label.target, label.known, label.class_values)
        own = own_predictions(pool, np.flatnonzero(label.known & ~is_current)) if watched.is_own else None
        return Prepared(pool, _metric(pool, watched), own, np.zeros(len(merged), bool), counts)

    if _is_quantity(label, output, merged.rows, columns) and watched.scoring.label_kind == "auto":
        label = _label(columns, watched.scoring, "numeric", None, merged.rows)
    numeric = label.numeric or (not label.names and output.num_columns == 1 and _are_numbers(output))
    reading = Reading.of(output, None if numeric else label.names, classes)
    values, invalid = reading.read(output)
    pool = _pool(merged, is_current, kinds, label, reading)
    is_placeholder = np.zeros(len(merged), bool)
    if label.numeric and watched.prediction:
        is_placeholder = placeholders(values, label.target[label.known])
        values[is_placeholder] = np.nan

    if model is None:
        predictions = Predictions(pool, values, None, exact=False)
    else:
        call = _Call(model, inputs, is_required, None if watched.prediction else reading, reading.names, numeric)
        predictions = Predictions(pool, values, lambda: call, exact=not watched.prediction)
    _check(predictions, invalid, is_required, judges & ~is_current, watched)
    return Prepared(pool, _metric(pool, watched, predictions), predictions, invalid | is_placeholder, counts)


@dataclass
class _Call:
    """The user's model as a function of rows and donors."""

    model: DeployedModel
    inputs: pa.Table
    is_required: np.ndarray
    reading: Reading | None
    names: tuple[str, ...]
    numeric: bool

    @cached_property
    def features(self) -> dict[str, None]:
        return dict.fromkeys(self.inputs.column_names)

    def __call__(self, rows: np.ndarray, donors: Donors) -> np.ndarray:
        inputs = pa.table({name: self.inputs[name].take(donors.get(name, rows)) for name in self.features})
        output = None if donors else predict_where_possible(self.model, inputs, self.is_required[rows])
        output = self.model.predict(inputs) if output is None else output
        self.reading = self.reading or Reading.of(output, None if self.numeric else self.names, self.model.classes)
        values = self.reading.read(output)[0]
        return values if self.numeric else values[:, : max(len(self.names), 2)]


def _kinds(rows: pa.Table, known: Mapping[str, Kind]) -> dict[str, Kind]:
    kinds = {name: known.get(name) or kind_of(rows[name].type) for name in sorted(rows.column_names)}
    return {name: kind for name, kind in kinds.items() if kind}


def _unlabelled(sample: Sample, label: str, rows: np.ndarray) -> Sample:
    labels = sample.rows[label].take(pa.array(np.arange(len(rows)), mask=rows))
    return Sample(sample.rows.set_column(sample.rows.column_names.index(label), label, labels), sample.weights)


def _label(columns: Columns, scoring: ScoringSettings, kind: Any, estimator: Any, rows: pa.Table) -> Label:
    if kind and scoring.label_kind == "auto":
        scoring = scoring.model_copy(update={"label_kind": kind})
    column = rows[columns.label] if columns.label else pa.nulls(rows.num_rows)
    return Label.of(pa.table({"label": column}), "label", scoring, estimator)


def _is_quantity(label: Label, output: pa.Table, rows: pa.Table, columns: Columns) -> bool:
    """A label with few values, such as a rating, is a number to a model that predicts values between them."""
    if label.numeric or len(label.names) <= 2 or output.num_columns > 1 or are_chances(output, label):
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


def _metric(pool: Pool, watched: Watched, predictions: Predictions | None = None) -> Metric | None:
    if not pool.is_labelled.any():
        return None
    strict = Metric.of(watched.scorer, pool.class_values, "model.metric")
    if (metric := strict.for_made_up_values()) is not strict and predictions:
        # The user's own values get the metric's error, if it has one for them.
        predictions.labelled(np.flatnonzero(pool.is_labelled & predictions.known)).score(strict)
    return metric


def _check(
    predictions: Predictions, invalid: np.ndarray, current: np.ndarray, earlier: np.ndarray, watched: Watched
) -> None:
    source = f"model.prediction ({', '.join(watched.prediction[:12])})" if watched.prediction else "The model's output"
    if invalid[current].sum() > _MOST_INVALID * current.sum():
        problem = "is infinite" if predictions.values.ndim == 1 else "lies outside 0 to 1"
        raise ModelError(
            f"{source} {problem} in {invalid[current].mean():.0%} of the rows, so it is not scored. "
            "Give chances, not margins or percentages, or set scoring.label_kind to numeric if the label is a number."
        )
    if current.any() and not predictions.known[current].any():
        raise ModelError(f"{source} is missing in every row, or is no number. Check the job that writes it.")
    if invalid[earlier].sum() > _MOST_INVALID * earlier.sum():
        predictions.known[earlier] = False
