"""The model that the demo deploys: boosted trees, trained on the first quarter of the year."""

from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.sklearn
import pandas as pd
import skops.io
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from fsops.models.estimators import one_thread

TRAINED_UNTIL = "2013-04-01"


def deploy_model(flights: pd.DataFrame, folder: Path) -> None:
    """Save it as an MLflow model, whole or not at all."""
    rows = flights[flights["ts"] < TRAINED_UNTIL]
    text = make_column_selector(dtype_exclude="number")(rows.drop(columns=["ts", "late"]))
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, max_categories=30)
    columns = make_column_transformer((codes, text), remainder="passthrough")
    model = make_pipeline(columns, HistGradientBoostingClassifier(max_iter=40, max_leaf_nodes=12, random_state=0))
    with one_thread():
        model.fit(rows.drop(columns=["ts", "late"]), rows["late"])
    with TemporaryDirectory(dir=folder.parent) as drafts:
        trusted = skops.io.get_untrusted_types(data=skops.io.dumps(model))  # it was fitted here a moment ago
        options = {"serialization_format": "skops", "skops_trusted_types": trusted}
        mlflow.sklearn.save_model(model, draft := Path(drafts, "model"), pip_requirements=["scikit-learn"], **options)
        draft.replace(folder)
