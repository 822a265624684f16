"""A table whose label follows a known rule, for tests of a deployed model."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

FEATURES = ["income", "debt", "plan", "age", "noise"]


def loans(rows=3000, seed=0, label="two", income_effect=1.5, spread=1.0):
    """`income` matters most. It agrees with `age` and with `plan`."""
    random = np.random.default_rng(seed)
    wealth, own, debt, other, noise, luck = random.standard_normal((6, rows))
    income = spread * (0.7 * wealth + 0.7 * own)
    plan = np.digitize(wealth + 0.7 * random.standard_normal(rows), [0, 0.9])
    margin = income_effect * income - 0.6 * debt + np.array([0, 1.5, -1])[plan]
    labels = {
        "two": np.where(margin + 1.7 * luck > 0.3, "yes", "no"),
        "many": np.array(["low", "middle", "top"])[np.digitize(margin + luck, [-0.5, 1.2])],
        "number": margin + luck * (0.5 + np.abs(debt)),
    }
    plans = np.array(["free", "paid", "trial"])[plan]
    columns = {"income": 50 + 10 * income, "debt": debt, "plan": plans, "age": 40 + 8 * wealth + 4 * other}
    return pd.DataFrame({**columns, "noise": noise, "label": labels[label]})


def fitted(rows):
    trees = HistGradientBoostingRegressor if rows["label"].dtype == float else HistGradientBoostingClassifier
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    columns = make_column_transformer((codes, ["plan"]), remainder="passthrough")
    model = make_pipeline(columns, trees(max_iter=20, learning_rate=0.25, max_leaf_nodes=8, random_state=0))
    return model.fit(rows[FEATURES], rows["label"])
