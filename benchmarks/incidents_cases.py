"""Which faults are planted where in a real table, and what each costs a model that fsops knows nothing of."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from planted_faults import FAULTS, NOT_FEATURES, plant, suits
from sklearn.metrics import r2_score, roc_auc_score

# A monitor's first run scores this many windows, so it never starts without a past.
FIRST = 6
HARMFUL = 0.02
# The rules were set on the seeds 0 to 6, and some of them on this one too.
SEED = 7
# Outages, sentinels, new units and double loads are to be sent whatever they cost.
_NEW_UNITS = ("unit", "Celsius", "pounds", "metres", "fraction", "minutes")
_ALWAYS = ("outage", "failed", "sentinel", *_NEW_UNITS, "twice")
ALWAYS = [name for name in FAULTS if any(word in name for word in _ALWAYS)]
# These change no row's score, but should be sent too.
LOADS = [name for name in FAULTS if name.startswith("load ")]
_FEWEST_ROWS, _TRAINING_WINDOWS, _MOST_CLASSES = 80, 5, 10
_IN_SEGMENTS = ("outage", "default", "frozen", "unit / 1000", "sign flipped", "shuffled", "new code book")


class Case(NamedTuple):
    window: int
    fault: str
    features: list[str]
    cost: float  # the fall of the AUC, or of R2 for a numeric label
    rows: pd.DataFrame


def cases(windows: list[pd.DataFrame], seed: int = SEED, always: Collection[str] = (*ALWAYS, *LOADS)) -> Iterator[Case]:
    """In two random windows: into the model's strongest feature that suits the fault, then into its second.

    Harmless faults are left out, unless their kind is among `always`.
    """
    usable = [at for at in range(FIRST, len(windows)) if len(windows[at]) >= _FEWEST_ROWS]
    for place, at in enumerate(np.random.default_rng([seed, len(windows[0])]).permutation(usable)[:2].tolist()):
        rows = windows[at]
        strongest, score = _model(pd.concat(windows[at - _TRAINING_WINDOWS : at]))
        untouched = score(rows)
        for fault in FAULTS:
            suitable = [name for name in strongest if suits(fault, rows[name])] or [None]
            feature = suitable[min(place, len(suitable) - 1)]
            if feature is None and FAULTS[fault].applies_to != "rows":
                continue
            spoiled, changed = plant(fault, rows, feature, np.random.default_rng([seed, at]))
            cost = untouched - score(spoiled) if changed else 0.0
            if (changed or len(spoiled) != len(rows)) and (cost > HARMFUL or fault in always):
                yield Case(at, fault, changed, cost, spoiled)


def label_cases(windows: list[pd.DataFrame]) -> Iterator[Case]:
    """In the middle one of the windows that are judged."""
    at = (FIRST + len(windows) - 1) // 2
    rows, labels = windows[at], windows[at]["label"]
    faults = {"shuffled": np.random.default_rng(SEED).permutation(labels.to_numpy())}
    if labels.nunique() > _MOST_CLASSES:
        faults["multiplied by ten"] = labels * 10
    elif labels.nunique() == 2:
        faults["two classes swapped"] = labels.map(
            dict(zip(classes := labels.dropna().unique(), classes[::-1], strict=True))
        )
    yield from (Case(at, fault, ["label"], np.nan, rows.assign(label=spoiled)) for fault, spoiled in faults.items())


def in_segment(windows: list[pd.DataFrame], column: str) -> Iterator[Case]:
    """Faults of a few kinds, in the rows of the column's fifth commonest value alone."""
    for case in cases(windows, always=_IN_SEGMENTS):
        rows = windows[case.window]
        if case.fault in _IN_SEGMENTS and column not in case.features:
            is_hit = rows[column] == rows[column].value_counts().index[4]
            spoiled = {name: case.rows[name].where(is_hit, rows[name]) for name in case.features}
            yield case._replace(rows=rows.assign(**spoiled))


def _model(training: pd.DataFrame):
    training = training.dropna(subset="label")
    features = list(training.columns.drop(NOT_FEATURES))
    levels = {name: pd.Index(training[name].dropna().unique()) for name in features if training[name].dtype != float}
    is_numeric, commonest = training["label"].nunique() > _MOST_CLASSES, training["label"].mode()[0]

    def matrix(rows: pd.DataFrame) -> np.ndarray:
        return np.column_stack(
            [levels[name].get_indexer(rows[name]) if name in levels else rows[name] for name in features]
        )

    def target(rows: pd.DataFrame) -> np.ndarray:
        return (rows["label"] if is_numeric else rows["label"] == commonest).to_numpy(float)

    def score(rows: pd.DataFrame) -> float:
        rows = rows.dropna(subset="label")
        if rows["label"].nunique() < 2:
            return np.nan
        return (r2_score if is_numeric else roc_auc_score)(target(rows), model.predict(matrix(rows)))

    options = {"objective": "l2" if is_numeric else "binary", "num_leaves": 15, "learning_rate": 0.15, "verbose": -1}
    data = lightgbm.Dataset(matrix(training), target(training), categorical_feature=list(map(features.index, levels)))
    model = lightgbm.train(options | {"num_threads": 1}, data, 40)
    return [features[at] for at in np.argsort(-model.feature_importance("gain"), kind="stable")], score
