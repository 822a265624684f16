"""Days of loans with a model's predictions, for tests of a monitor that watches it."""

import mlflow
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import fsops
from tests.support.loans import FEATURES, fitted, loans

MODEL = fitted(loans())


def day(number):
    return pd.Timestamp("2024-01-01") + pd.Timedelta(days=number)


def days(count, rows=1500, **by_day):
    """`day3=f` makes that day's rows with f, from a seed."""
    parts = [by_day.get(f"day{at}", loans)(rows, 10 + at).assign(ts=day(at)) for at in range(count)]
    table = pd.concat(parts, ignore_index=True)
    return table.assign(p=MODEL.predict_proba(table[FEATURES])[:, 1])


def outage(rows, seed):
    return loans(rows, seed).assign(income=np.nan)


def changed_relation(rows, seed):
    return loans(rows, seed, income_effect=-0.5)


def auc(table, number):
    rows = table[table["ts"] == day(number)]
    return roc_auc_score(rows["label"] == "yes", rows["p"])


def save(model, path):
    mlflow.sklearn.save_model(model, path, serialization_format="cloudpickle", pip_requirements=[])
    return str(path)


def run(monitor, number):
    return fsops.run(monitor, day(number + 1), select=False)


def stored(monitor, **options):
    return fsops.History(monitor.history.url).performance("loans", **options)
