"""Other ways to select a given number of features. They see the two windows that the judging model is trained on."""

import pandas as pd
from lightgbm import LGBMClassifier, LGBMModel, LGBMRegressor
from sklearn.metrics import mutual_info_score


def judging_model(numeric: bool) -> LGBMModel:
    """No search of fsops uses LightGBM."""
    settings = {"n_estimators": 60, "num_leaves": 15, "max_bin": 63, "reg_lambda": 1.0, "importance_type": "gain"}
    return (LGBMRegressor if numeric else LGBMClassifier)(**settings, force_col_wise=True, n_jobs=1, verbose=-1)


def mutual_information(features: pd.DataFrame, label: pd.Series, numeric: bool, size: int) -> list[str]:
    def codes(column: pd.Series, bins: int) -> pd.Series:
        if column.dtype.kind in "fi" and column.nunique() > bins:
            column = pd.qcut(column, bins, labels=False, duplicates="drop")
        return pd.factorize(column, use_na_sentinel=False)[0]

    classes = codes(label, 10)
    return list(features.apply(lambda column: mutual_info_score(classes, codes(column, 20))).nlargest(size).index)


def importances(features: pd.DataFrame, label: pd.Series, numeric: bool, size: int) -> list[str]:
    typed = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    model = judging_model(numeric).fit(typed.set_axis(range(typed.shape[1]), axis=1), label)
    return list(pd.Series(model.feature_importances_, features.columns).nlargest(size).index)


PEERS = {"mutual information": mutual_information, "importances": importances}
