"""Other ways to select. The filters and the importances see the two windows that the judging model is trained on."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from mrmr import mrmr_classif
from selection_protocol import Step, fit_judge
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.metrics import mutual_info_score, roc_auc_score


def mutual_information(step: Step) -> list[str]:
    return _top(_information(step, _binned(step)), step)


def psi_then_mutual_information(step: Step) -> list[str]:
    """Features with a PSI above 0.25 between the last two windows are taken only when no other is left."""
    binned, newer = _binned(step), step.window[step.last(2)] == step.newest

    def psi(codes: pd.Series) -> float:
        counts = [np.bincount(codes[side], minlength=codes.max() + 1) + 0.5 for side in (newer, ~newer)]
        new, old = (count / count.sum() for count in counts)
        return float(((new - old) * np.log(new / old)).sum())

    return _top(_information(step, binned) - 100 * (binned.apply(psi) > 0.25), step)


def mrmr(step: Step) -> list[str]:
    features, label = step.features[step.last(2)].reset_index(drop=True), pd.Series(step.label[step.last(2)])
    text = list(features.select_dtypes("category"))
    features = features.astype(dict.fromkeys(text, object))
    return mrmr_classif(features, label, step.n_features, cat_features=text, n_jobs=1, show_progress=False)


def importances(step: Step) -> list[str]:
    gains = fit_judge(step, step.features.columns).feature_importance("gain")
    return _top(pd.Series(gains, step.features.columns), step)


def sequential(step: Step) -> list[str]:
    """Each of the last three windows is a fold, trained on the two before it as the judging model will be."""
    folds = [
        (np.flatnonzero((step.window < fold) & (step.window >= fold - 2)), np.flatnonzero(step.window == fold))
        for fold in range(max(1, step.newest - 2), step.newest + 1)
    ]
    model = LGBMClassifier(
        n_estimators=20, learning_rate=0.25, num_leaves=12, max_bin=63, force_col_wise=True, n_jobs=1, verbose=-1
    )
    search = SequentialFeatureSelector(model, n_features_to_select=step.n_features, scoring=_auc, cv=folds)
    numbers = step.features.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    past = step.window <= step.newest
    return list(numbers.columns[search.fit(numbers[past].to_numpy(float), step.label[past]).get_support()])


def _auc(model: LGBMClassifier, rows: np.ndarray, label: np.ndarray) -> float:
    """scikit-learn's own scorers fail on a fold that lacks a class."""
    shares = model.predict_proba(rows)
    known = [(index, value) for index, value in enumerate(model.classes_) if 0 < (label == value).mean() < 1]
    known = known[1:] if len(model.classes_) == len(known) == 2 else known
    return float(np.mean([roc_auc_score(label == value, shares[:, index]) for index, value in known] or [0.5]))


def _binned(step: Step) -> pd.DataFrame:
    def codes(column: pd.Series) -> np.ndarray:
        if column.dtype != "category" and column.nunique() > 20:
            column = pd.qcut(column, 20, labels=False, duplicates="drop")
        return pd.factorize(column, use_na_sentinel=False)[0]

    return step.features[step.last(2)].apply(codes)


def _information(step: Step, binned: pd.DataFrame) -> pd.Series:
    label = step.label[step.last(2)]
    return binned.apply(lambda codes: mutual_info_score(label, codes))


def _top(scores: pd.Series, step: Step) -> list[str]:
    return list(scores.nlargest(step.n_features).index)
