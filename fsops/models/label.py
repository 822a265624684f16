"""The label in the forms that selection needs."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyarrow.types import is_boolean, is_integer
from sklearn.base import is_classifier, is_regressor

from fsops.data.columns import kind_of
from fsops.data.values import as_numbers
from fsops.errors import SettingsError
from fsops.profiles.classes import fit_classes
from fsops.profiles.rows import chunks
from fsops.settings.base import build_estimator
from fsops.settings.scoring import ScoringSettings


@dataclass(frozen=True, eq=False)
class Label:
    values: np.ndarray
    """What a model predicts: numbers, or each row's class in one of the source's own spellings."""
    classes: np.ndarray
    """Each row's position in `names`, and len(names) where it has no label. A number is cut into quantile classes."""
    names: tuple[str, ...]
    numeric: bool

    @classmethod
    def of(cls, rows: pa.Table, name: str, scoring: ScoringSettings, estimator: Any = None) -> Self:
        model = None if estimator is None else build_estimator(estimator)
        typed = hasattr(model, "__sklearn_tags__")
        regressor, classifier = typed and is_regressor(model), typed and is_classifier(model)
        column = rows[name]
        floats = kind_of(column.type) == "number" and not (is_integer(column.type) or is_boolean(column.type))
        numbers = as_numbers(column)[0] if floats else np.zeros(0)
        # scikit-learn's classifiers refuse fractions, however few distinct ones there are.
        fractions = bool((numbers[np.isfinite(numbers)] % 1).any())
        if scoring.label_kind == "auto" and (regressor or fractions or (classifier and not floats)):
            scoring = scoring.model_copy(update={"label_kind": "numeric" if regressor or fractions else "classes"})
        fitted = fit_classes([chunks(rows)], name, scoring)
        classes, numeric = fitted.codes(column), fitted.edges is not None
        if fitted.names and (classifier if numeric else regressor):
            raise SettingsError(
                f"{type(model).__name__} cannot predict the label {name!r}, which is taken for "
                f"{'a number' if numeric else 'classes'}. Choose another estimator, or set scoring.label_kind."
            )
        if numeric:
            return cls(as_numbers(column)[0], classes, fitted.names, numeric)
        _, first, position = np.unique(classes, return_index=True, return_inverse=True)
        values = numbers[first].astype(str if fractions else float) if floats else column.take(first).to_pylist()
        return cls(np.array(values)[position], classes, fitted.names, numeric)

    @property
    def known(self) -> np.ndarray:
        return self.classes < len(self.names)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=len(self.names))

    def take(self, rows: np.ndarray | slice) -> Self:
        """Those rows, which must all have a label."""
        return replace(self, values=np.array(self.values[rows].tolist()), classes=self.classes[rows])
