import sys

import lightgbm
import mlflow
import numpy as np
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

import fsops
from fsops.outputs.mlflow.deployed import load_model
from fsops.settings.mlflow import MlflowSettings
from tests.support.loans import FEATURES, fitted, loans

TRAINING, REFERENCE = loans(800), loans(400, seed=1)
# Without the first level, codes that were made anew for these rows would be wrong.
CURRENT = loans(800, seed=2).query("plan != 'free'")
PAID = TRAINING["label"] == "yes"
PICKLE = {"serialization_format": "cloudpickle", "pip_requirements": []}


def coded(rows):
    return rows[FEATURES].astype({"plan": TRAINING["plan"].astype("category").dtype})


def realised(model, reference=REFERENCE, current=CURRENT, **options):
    return fsops.estimate(reference, current, "label", model=model, **options).realised


def auc(chances):
    return pytest.approx(roc_auc_score(CURRENT["label"] == "yes", chances))


def libraries():
    options = {"n_estimators": 5, "n_jobs": 1}
    light = lightgbm.LGBMClassifier(verbose=-1, **options).fit(coded(TRAINING), TRAINING["label"])
    extreme = xgboost.XGBClassifier(enable_categorical=True, **options).fit(coded(TRAINING), PAID)
    for name, flavor, model, booster in (
        ("lightgbm", mlflow.lightgbm, light, light.booster_),
        ("xgboost", mlflow.xgboost, extreme, extreme.get_booster()),
    ):
        chances = model.predict_proba(coded(CURRENT))[:, 1]
        yield pytest.param(flavor, model, chances, id=name)
        yield pytest.param(flavor, booster, chances, id=f"{name} booster")


@pytest.mark.parametrize(("flavor", "model", "chances"), list(libraries()))
def test_boosted_models_give_chances_from_text_columns(flavor, model, chances, tmp_path):
    flavor.save_model(model, tmp_path / "model", **PICKLE if flavor is mlflow.lightgbm else {"pip_requirements": []})
    assert realised(model) == auc(chances)
    assert realised(tmp_path / "model", current=CURRENT[CURRENT.columns[::-1]]) == auc(chances)
    assert realised(model, current=CURRENT.assign(plan="unheard of")) > 0.5


def test_a_model_without_names_takes_the_columns_in_order():
    names = ["noise", "income", "debt"]
    model = LogisticRegression().fit(TRAINING[names].to_numpy(), PAID.astype(int))
    expected = auc(model.predict_proba(CURRENT[names].to_numpy())[:, 1])
    assert realised(model, features=names) == expected
    assert realised(model, REFERENCE[[*names, "label"]]) == expected


def test_margins_serve_where_there_are_no_chances():
    model = LinearSVC().fit(TRAINING[["income", "debt"]], TRAINING["label"])
    assert realised(model) == auc(model.decision_function(CURRENT[["income", "debt"]]))


def test_any_mlflow_model_is_called_with_the_types_of_its_signature(tmp_path):
    class Rule(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input):
            return model_input["age"].clip(0, 100) / 100

    signature = mlflow.models.infer_signature(TRAINING[["age", "plan"]])
    mlflow.pyfunc.save_model(tmp_path / "model", python_model=Rule(), signature=signature, pip_requirements=[])
    reference, current = (rows.astype({"age": int, "plan": "category"}) for rows in (REFERENCE, CURRENT))
    assert realised(tmp_path / "model", reference, current) == auc(current["age"])


def test_an_alias_is_followed_and_its_version_recorded(tmp_path):
    settings = MlflowSettings(tracking_uri=f"sqlite:///{tmp_path}/mlflow.db")
    client = mlflow.MlflowClient(settings.tracking_uri, settings.tracking_uri)
    client.create_registered_model("loans")
    for version, label in (("1", "two"), ("2", "many")):
        mlflow.sklearn.save_model(fitted(loans(300, label=label)), tmp_path / version, **PICKLE)
        client.create_model_version("loans", str(tmp_path / version), tags={"trained_until": f"202{version}-01-01"})
        client.set_registered_model_alias("loans", "champion", version)
        loaded = load_model("models:/loans@champion", settings)
        assert (loaded.version, loaded.trained_until) == (version, f"202{version}-01-01")
        assert len(loaded.classes) == int(version) + 1
    assert len(load_model("models:/loans@champion", settings, version="1").classes) == 2
    assert load_model("models:/loans/latest", settings).version == "2"
    with pytest.raises(fsops.InputError, match=r"models:/loans@best cannot be fetched.*alias"):
        load_model("models:/loans@best", settings)


def test_a_model_that_cannot_be_loaded_is_explained(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with pytest.raises(fsops.InputError, match="no file named MLmodel"):
        realised(tmp_path)
    with pytest.raises(fsops.InputError, match=r"Set mlflow\.tracking_uri"):
        realised("models:/loans@champion")
    model = lightgbm.LGBMClassifier(n_estimators=1, verbose=-1).fit(np.eye(4), [0, 1, 0, 1])
    mlflow.sklearn.save_model(model, tmp_path / "model", **PICKLE)
    for name in [name for name in sys.modules if name.startswith("lightgbm")]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(fsops.InputError, match="needs the package lightgbm"):
        realised(tmp_path / "model")
    (tmp_path / "model/model.pkl").write_bytes(b"cut short")
    with pytest.raises(fsops.InputError, match="cannot be loaded: UnpicklingError"):
        realised(tmp_path / "model")
