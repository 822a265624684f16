"""The label in the forms that selection needs."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import is_classifier, is_regressor

from fsops.errors import SettingsError
from fsops.scoring.classes import fit_classes
from fsops.scoring.rows import stretches
from fsops.scoring.values import as_numbers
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
        if scoring.label_kind == "auto" and (regressor or (classifier and pa.types.is_integer(rows[name].type))):
            scoring = scoring.model_copy(update={"label_kind": "numeric" if regressor else "classes"})
        fitted = fit_classes([stretches(rows)], name, scoring)
        classes, numeric = fitted.codes(rows[name]), fitted.edges is not None
        if fitted.names and (classifier if numeric else regressor):
            raise SettingsError(
                f"{type(model).__name__} cannot predict the label {name!r}, which is taken for "
                f"{'a number' if numeric else 'classes'}. Choose another estimator, or set scoring.label_kind."
            )
        if numeric:
            return cls(as_numbers(rows[name])[0], classes, fitted.names, numeric)
        _, first, position = np.unique(classes, return_index=True, return_inverse=True)
        return cls(np.array(rows[name].take(first).to_pylist())[position], classes, fitted.names, numeric)

    @property
    def known(self) -> np.ndarray:
        return self.classes < len(self.names)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=len(self.names))

    def take(self, rows: np.ndarray | slice) -> Self:
        """Those rows, which must all have a label."""
        return replace(self, values=np.array(self.values[rows].tolist()), classes=self.classes[rows])
