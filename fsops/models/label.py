"""Each row's label, in the forms that models and statistics need."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyarrow.types import is_boolean, is_integer

from fsops.data.columns import kind_of
from fsops.data.spill import chunks
from fsops.data.values import as_numbers
from fsops.errors import SettingsError
from fsops.profiles.classes import fit_classes
from fsops.settings.base import build_estimator
from fsops.settings.scoring import ScoringSettings

_MOST_OUTPUTS = 12


@dataclass(frozen=True, eq=False)
class Label:
    target: np.ndarray
    """What a model predicts and a metric judges: the numbers of a numeric label, and otherwise `classes`."""
    classes: np.ndarray
    """Each row's position in `names`, and len(names) where it has no label. A number is cut into quantile classes."""
    names: tuple[str, ...]
    class_values: np.ndarray | None
    """Each class in one of the source's own spellings. None for a numeric label."""

    @classmethod
    def of(cls, rows: pa.Table, name: str, scoring: ScoringSettings, estimator: Any = None) -> Self:
        """The classes are those of scoring. Only a user's estimator, being a regressor or not, overrides `auto`."""
        column, needed = rows[name], _kind_predicted_by(estimator)
        floats = kind_of(column.type) == "number" and not (is_integer(column.type) or is_boolean(column.type))
        if scoring.label_kind == "auto" and (needed == "numeric" or (needed and not floats)):
            scoring = scoring.model_copy(update={"label_kind": needed})
        fitted = fit_classes([chunks(rows)], name, scoring)
        classes, numeric = fitted.codes(column), fitted.edges is not None
        if fitted.names and needed == ("classes" if numeric else "numeric"):
            raise SettingsError(
                f"{type(build_estimator(estimator)).__name__} cannot predict the label {name!r}, which is taken for "
                f"{'a number' if numeric else 'classes'}. Choose another estimator, or set scoring.label_kind."
            )
        if numeric:
            return cls(as_numbers(column)[0], classes, fitted.names, None)
        examples = column.take(np.unique(classes, return_index=True)[1][: len(fitted.names)])
        return cls(
            classes, classes, fitted.names, as_numbers(examples)[0] if floats else np.array(examples.to_pylist())
        )

    @property
    def numeric(self) -> bool:
        return self.class_values is None

    @property
    def known(self) -> np.ndarray:
        return self.classes < len(self.names)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=len(self.names))

    def outputs(self) -> tuple[np.ndarray, np.ndarray]:
        """(outputs, rows) numbers to explain, and their columns in a model's predictions.

        They are a numeric label without its outliers, one of two classes, or the indicators of the commonest classes.
        """
        if self.numeric:
            return self.target.clip(*np.quantile(self.target, [0.002, 0.998]))[None], np.zeros(1, int)
        commonest = np.argsort(-self.sizes, kind="stable")[len(self.names) == 2 : _MOST_OUTPUTS]
        return (self.classes == commonest[:, None]).astype(float), commonest

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, target=self.target[rows], classes=self.classes[rows])


def as_sklearn_classes(class_values: np.ndarray) -> np.ndarray:
    """scikit-learn refuses fractions as classes, however few there are, so those become text."""
    return class_values.astype(str) if class_values.dtype.kind == "f" and (class_values % 1).any() else class_values


def _kind_predicted_by(estimator: Any) -> str | None:
    model = None if estimator is None else build_estimator(estimator)
    tags = getattr(model, "__sklearn_tags__", None)
    return {"regressor": "numeric", "classifier": "classes"}.get(tags().estimator_type) if tags else None
