"""How often the labels name the feature whose relation to them has changed. No feature's values change."""

import warnings

import numpy as np
import pandas as pd
from pages import write_table
from performance_data import HELD_OUT, Deployment, deploy

import fsops

PAGE, SEED = "docs/benchmarks-performance.md", 21
HARMFUL, BLAMED_SHARE = 0.05, 0.2
CHANGES = ("One feature no longer matters", "One feature's effect is reversed")
NOISE = ("40% of the labels are shuffled", "15% of the labels are flipped")


def relabelled(deployment: Deployment, rows: pd.DataFrame, change: str, feature: str, random) -> pd.DataFrame:
    """The labels move as the model's predictions would if the feature had other values."""
    labels, values = rows["label"], rows[feature]
    if change == NOISE[0]:
        return rows.assign(label=labels.mask(random.random(len(rows)) < 0.4, random.permutation(labels)))
    if change == NOISE[1]:
        distinct = np.unique(labels)
        flipped = 2 * labels.mean() - labels if deployment.numeric else distinct[distinct.searchsorted(labels) - 1]
        return rows.assign(label=labels.mask(random.random(len(rows)) < 0.15, flipped))
    order = values.argsort(kind="stable").to_numpy()
    others = random.permutation(len(rows)) if change == CHANGES[0] else order[::-1][np.argsort(order)]
    before, after = map(deployment.predict, (rows, rows.assign(**{feature: values.take(others).array})))
    if deployment.numeric:
        return rows.assign(label=labels + after - before)
    classes = deployment.model.classes_
    own = np.arange(len(rows)), classes.searchsorted(labels)
    leaves = random.random(len(rows)) * before[own] > after[own]
    return rows.assign(label=labels.mask(leaves, classes[(after - before).argmax(axis=1)]))


def outcomes(table: str):
    deployment, random = deploy(table, SEED), np.random.default_rng(SEED)
    strongest = deployment.strongest(deployment.features)[:2]
    for _, reference, window in deployment.steps():
        for change in (*CHANGES, *NOISE):
            feature = random.choice(strongest)
            rows = relabelled(deployment, window, change, feature, random)
            if not deployment.score(window) - deployment.score(rows) > HARMFUL:
                continue
            found = fsops.estimate(reference, rows, "label", model=deployment.model)
            if found.realised is not None and found.reference - found.realised > HARMFUL:
                least = max(BLAMED_SHARE * (found.reference - found.realised), found.min_cost or 0)
                named = found.blame[found.blame >= least].index[:1]
                is_right = change in CHANGES and feature in named
                yield change, "The right one" if is_right else "Another" if len(named) else "None"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    counts = pd.Series([outcome for table in HELD_OUT for outcome in outcomes(table)]).value_counts()
    columns = ["The right one", "None", "Another"]
    rows = [[change, *(counts.get((change, column), 0) for column in columns)] for change in (*CHANGES, *NOISE)]
    write_table(PAGE, "relations", [["Change", *columns], *rows])
