"""An encoder and an estimator, fitted together. Reported scores and logged models are both of this one."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.pipeline import Pipeline

from fsops.data.columns import Kind
from fsops.data.spelling import Spelling
from fsops.models import estimators
from fsops.models.encoding import Encoder
from fsops.settings.base import build_estimator


class Model:
    """Fitted to labelled rows. `target` and `class_values` are as in a `Label`. No classes make a regression."""

    def __init__(
        self,
        rows: pa.Table,
        kinds: Mapping[str, Kind],
        target: np.ndarray,
        class_values: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        *,
        estimator: Any = None,
        rounds: int = estimators.ROUNDS,
        spellings: Mapping[str, Spelling] | None = None,
    ) -> None:
        own = None if estimator is None else build_estimator(estimator)
        self.encode = Encoder(rows, kinds, own, spellings)
        self._class_values = class_values
        unfitted = estimators.make_estimator(estimator, class_values is None, self.encode.is_category, rounds)
        self.estimator = estimators.fit(unfitted, self.encode.inputs, target, class_values, weights)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """From `encode(rows)` to numbers, or to (rows, classes) chances."""
        return estimators.predict(self.estimator, inputs, self._class_values)

    def pipeline(self) -> Pipeline:
        """For users: it takes a raw DataFrame that has the features, and predicts the label's own values."""
        model = last = deepcopy(self.estimator)
        while isinstance(last, Pipeline):
            last = last[-1]
        if self._class_values is not None and "classes_" in vars(last):  # fractions were fitted as text
            last.classes_ = self._class_values[estimators.class_positions(last.classes_, self._class_values)]
        return Pipeline([("columns", self.encode.transformer), ("model", model)])
