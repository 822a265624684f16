"""Selection as scikit-learn transformers."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fsops.data.columns import plan_columns
from fsops.data.frames import to_table
from fsops.errors import InputError
from fsops.models.label import Label
from fsops.models.leaks import find_leaks
from fsops.profiles.matrix import Matrix
from fsops.scoring.generalisation import rounded
from fsops.selection.fcbf import NOBODY, Information, Measure, Pearson, fcbf
from fsops.selection.inputs import label_table, make_sample
from fsops.selection.sample import rows_to_sample
from fsops.selection.search import search
from fsops.selection.wording import Note, Reason
from fsops.settings.base import Settings
from fsops.settings.scoring import ScoringSettings
from fsops.settings.selection import SelectionSettings
from fsops.settings.source import FeatureSettings
from fsops.stats.significance import discovery_level

_FCBF_FALSE_DISCOVERIES = 0.01
# Few users of a transformer will read its notes, so those that put the result in doubt are also warnings.
_WORTH_A_WARNING = (Note.NOTHING_SELECTED, Note.NOTHING_NEW, Note.NO_FOLDS, Note.LEAKS)
_FILTER_SIZE = 10


class _Selector(SelectorMixin, BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def transform(self, X: Any) -> Any:
        """The chosen columns, as an array unless `set_output` asks for a DataFrame."""
        if not isinstance(X, pd.DataFrame):
            return super().transform(X)
        # Only the chosen columns are converted, as the others may be dates or anything else.
        check_is_fitted(self)
        validate_data(self, X, reset=False, skip_check_array=True)
        chosen = X.iloc[:, self.support_]
        wanted = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        return chosen.to_numpy(na_value=np.nan) if wanted == "default" else chosen

    def _read(self, X: Any, y: Any) -> tuple[pa.Table | np.ndarray, list[str], pa.Table]:
        """The features, as they are if they are an array of numbers, their names, and the label."""
        is_frame = isinstance(X, pd.DataFrame) or hasattr(X, "__arrow_c_stream__")
        if is_frame:
            validate_data(self, X, y, skip_check_array=True)
            X = to_table(X, "X")
            if not X.num_rows:
                raise InputError("X has no rows, so there is nothing to select from.")
        else:
            validate_data(self, "no_validation", y, skip_check_array=True)
            X = validate_data(self, X, dtype=None, ensure_all_finite=False)
        names = list(getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)]))
        if not is_frame and X.dtype.kind not in "fiub":
            X = to_table(pd.DataFrame(X))
        return X if isinstance(X, np.ndarray) else X.rename_columns(names), names, label_table(y, len(X))

    def _keep(self, names: list[str], chosen: Sequence[str], reasons: dict[str, str]) -> Self:
        self.features_, self.reasons_ = list(chosen), reasons
        self.support_ = pd.Index(names).isin(chosen)
        return self


class FGESSelector(_Selector):
    """Choose the features that should serve best on the rows to come.

    Args:
        n_features: The most features to choose. By default "auto" keeps all that earn their place, and the others 10.
        estimator: The model that judges subsets. By default, boosted trees.
        search: "auto" drops features on evidence, "prefix" tries the first 1, 2, ... of the FGES ranking, and
            "none" keeps the top of it.
        windows: A count of consecutive windows with equal rows, or a length such as "7d".
        scorer, tolerance, current, target_score, keep, exclude, allow_leaks, max_rows, max_fits, max_seconds:
            As in a monitor's `selection`.
        gap: How long a row waits for its label: a length such as "30d", or a number in the unit of `time`.
        categorical: Names or patterns of columns that are categories, although their type is a number's.
        relevance, shift, combine, bins, decay, label_kind, min_class_rows: As in a monitor's `scoring`.

    Attributes:
        features_: The chosen names, best first.
        reasons_: For every feature, why it is in or out.
        selection_: The `Selection`, with its held-out scores, its notes and the search trace.
    """

    def __init__(
        self,
        n_features: int | None = None,
        estimator: Any = None,
        search: str = "auto",
        windows: int | str = 6,
        *,
        scorer: Any = None,
        tolerance: float = 0,
        current: Sequence[str] = (),
        target_score: float | None = None,
        keep: Sequence[str] = (),
        exclude: Sequence[str] = (),
        allow_leaks: Sequence[str] = (),
        max_rows: int = 50_000,
        max_fits: int | None = None,
        max_seconds: float | None = None,
        gap: float | str = 0,
        categorical: Sequence[str] = (),
        relevance: str = "mutual_info",
        shift: str = "information_loss",
        combine: str | None = None,
        bins: int | None = None,
        decay: float = 0.7,
        label_kind: str = "auto",
        min_class_rows: int = 15,
    ) -> None:
        self.n_features, self.estimator, self.search, self.windows = n_features, estimator, search, windows
        self.scorer, self.tolerance, self.current, self.target_score = scorer, tolerance, current, target_score
        self.keep, self.exclude, self.allow_leaks = keep, exclude, allow_leaks
        self.max_rows, self.max_fits, self.max_seconds = max_rows, max_fits, max_seconds
        self.gap, self.categorical = gap, categorical
        self.relevance, self.shift, self.combine, self.bins, self.decay = relevance, shift, combine, bins, decay
        self.label_kind, self.min_class_rows = label_kind, min_class_rows

    def fit(self, X: Any, y: Any, time: Any = None) -> Self:
        """`time` holds each row's date, time or number. Without it, row order is time."""
        params = self.get_params(deep=False)
        if self.n_features is None and self.search != "auto":
            params["n_features"] = _FILTER_SIZE
        settings = SelectionSettings(**{name: params.pop(name) for name in SelectionSettings.model_fields})
        scoring = ScoringSettings(**{name: params[name] for name in ScoringSettings.model_fields if name in params})
        X, names, labels = self._read(X, y)
        rows = to_table(pd.DataFrame(X, columns=names)) if isinstance(X, np.ndarray) else X
        columns = plan_columns(rows.schema, FeatureSettings(categorical=self.categorical))
        label_name = max(names, key=len) + " label"  # longer than any feature's name
        sample = make_sample(
            rows.append_column(label_name, labels["y"]),
            replace(columns, label=label_name),
            Label.of(labels, "y", scoring, self.estimator),
            time,
            self.windows,
            self.gap,
            rows_to_sample(settings.max_rows, len(columns.features)),
        )
        self.selection_ = search(sample, settings, scoring)
        for code, note in zip(self.selection_.note_codes, self.selection_.notes, strict=True):
            if Note[code.upper()] in _WORTH_A_WARNING:
                warnings.warn(note, stacklevel=2)
        return self._keep(names, self.selection_.features, self.selection_.reasons)


class FCBFSelector(_Selector):
    """The fast correlation-based filter: keep each relevant feature that no better one makes redundant.

    Args:
        measure: "su" for symmetric uncertainty, "mutual_info" or "pearson".
        n_features: Return this many, filling up by relevance where fewer survive. By default, all that survive.
        threshold: A feature must be more relevant than this. By default, than chance would make it.
        bins: Bins for a number. By default from 3 to 10, growing with the rows.
        label_kind: As in a monitor's `scoring`.

    Attributes:
        features_: The chosen names, best first.
        reasons_: For every feature, why it is in or out.
        scores_: Each feature's relevance, in the order of the columns.
        displaced_by_: For each redundant feature, the kept one that displaced it.
    """

    def __init__(
        self,
        measure: str = "su",
        n_features: int | None = None,
        *,
        threshold: float | None = None,
        bins: int | None = None,
        label_kind: str = "auto",
    ) -> None:
        self.measure, self.n_features = measure, n_features
        self.threshold, self.bins, self.label_kind = threshold, bins, label_kind

    def fit(self, X: Any, y: Any) -> Self:
        settings = _FCBFSettings(**self.get_params())
        X, names, labels = self._read(X, y)
        label = Label.of(labels, "y", ScoringSettings(label_kind=settings.label_kind))
        if np.count_nonzero(label.sizes[: len(label.names)]) < 2:
            raise InputError("y has only one class, or none, so no feature can be relevant. Check the labels.")
        if isinstance(X, np.ndarray):
            usable, matrix, reasons = names, Matrix(X.T, np.zeros(len(names), bool)), {}
        else:
            columns = plan_columns(X.schema, FeatureSettings())
            usable, matrix = list(columns.features), Matrix.of_table(X, columns.features)
            reasons = {name: Reason.UNUSABLE(cause=column.reason) for name, column in columns.unscored.items()}
        if not label.known.all():
            matrix, label = replace(matrix, values=matrix.values[:, label.known]), label.take(label.known)

        if settings.measure == "pearson":
            measure: Measure = Pearson(matrix, label.target, label.numeric)
        else:
            measure = Information(matrix, label.classes, settings.measure == "su", settings.bins)
        order = np.argsort(-rounded(measure.relevance), kind="stable")
        above_chance = measure.p_values <= discovery_level(measure.p_values, _FCBF_FALSE_DISCOVERIES)
        relevant = above_chance if self.threshold is None else measure.relevance > self.threshold
        found = fcbf(measure, order[relevant[order]], settings.n_features)
        fillers = order[~np.isin(order, found.kept)][: max((settings.n_features or 0) - len(found.kept), 0)]

        self.scores_ = pd.Series(measure.relevance, usable).reindex(names).to_numpy()
        self.displaced_by_ = {usable[at]: usable[by] for at, by in enumerate(found.displaced_by) if by != NOBODY}
        for name, passed, p_value in zip(usable, relevant, measure.p_values, strict=True):
            reasons[name] = Reason.NO_ROOM() if passed else Reason.IRRELEVANT(p_value=p_value)
        reasons |= {name: Reason.DISPLACED(other=by) for name, by in self.displaced_by_.items()}
        reasons |= {usable[at]: Reason.CHOSEN() for at in found.kept}
        reasons |= {usable[at]: Reason.FILLER(reason=reasons[usable[at]]) for at in fillers}
        if not found.kept:
            warnings.warn("No feature says more about the label than noise would, or than the threshold.", stacklevel=2)
        elif find_leaks(matrix.take(found.kept[:1]), label)[0]:
            warnings.warn(f"A suspected label leak ranks first: {usable[found.kept[0]]}. Drop it if so.", stacklevel=2)
        return self._keep(
            names, [usable[at] for at in [*found.kept, *fillers]], {name: str(why) for name, why in reasons.items()}
        )


class _FCBFSettings(Settings):
    measure: Literal["su", "mutual_info", "pearson"]
    n_features: int | None = Field(ge=1)
    threshold: float | None = Field(ge=0)
    bins: int | None = Field(ge=2, le=100)
    label_kind: Literal["auto", "classes", "numeric"]
