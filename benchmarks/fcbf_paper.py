"""The FCBF paper's protocol on its public sets. Prints our accuracies as a Markdown table, with the paper's beside."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fsops import FCBFSelector

DATA = Path(os.environ.get("FSOPS_DATA", "../shared/data")) / "fcbf"
SIZES, REPEATS = (10, 20, 30, 40), 10
MEASURES = {"FSCC": "pearson", "FSSU": "su", "FSMI": "mutual_info"}
# With a few rows a class, naive Bayes needs a floor under its variances.
MODELS = {"NB": GaussianNB(var_smoothing=0.1), "SVM": SVC(kernel="linear")}
COLUMNS = [f"{model} {measure}" for model in MODELS for measure in MEASURES]
PAPER = {
    "TOX-171": (70, 66, 67, 68, 68, 67),
    "Arrhythmia": (57, 64, 57, 60, 66, 62),
    "Leukemia": (96, 95, 94, 97, 95, 95),
    "warpPIE10P": (73, 89, 93, 81, 94, 93),
    "orlraws10P": (61, 76, 82, 68, 76, 78),
    "pixraw10P": (82, 96, 97, 80, 95, 95),
    "warpAR10P": (52, 65, 66, 51, 67, 66),
}


def accuracies(X: np.ndarray, y: np.ndarray, seed: int) -> dict[str, float]:
    """Select on a random half, and take the 10-fold accuracy on the other, as a mean over the sizes."""
    selecting, scoring = train_test_split(np.arange(len(y)), test_size=0.5, random_state=seed)
    right: dict[str, list[bool]] = {column: [] for column in COLUMNS}
    for label, measure in MEASURES.items():
        # A smaller n_features gives the start of this list.
        chosen = FCBFSelector(measure, max(SIZES)).fit(X[selecting], y[selecting]).features_
        values, labels = X[scoring][:, [int(name[1:]) for name in chosen]], y[scoring]
        for train, test in KFold(10).split(values):
            filled = SimpleImputer(keep_empty_features=True).fit(values[train]).transform(values)
            scaled = StandardScaler().fit(filled[train]).transform(filled)
            for name, model in MODELS.items():
                for size in SIZES:
                    predicted = model.fit(scaled[train, :size], labels[train]).predict(scaled[test, :size])
                    right[f"{name} {label}"].extend(predicted == labels[test])
    return {column: 100 * np.mean(hits) for column, hits in right.items()}


def measure(name: str) -> pd.Series:
    with np.load(DATA / f"{name}.npz") as data:
        X, y = data["X"].astype(float), data["y"].ravel()
    return pd.DataFrame([accuracies(X, y, seed) for seed in range(REPEATS)]).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    ours, paper = pd.DataFrame({name: measure(name) for name in PAPER}), pd.DataFrame(PAPER, COLUMNS)
    print("| Data |", " | ".join(COLUMNS), "|\n|" + "---|" * (len(COLUMNS) + 1))
    for name in [*PAPER, "Mean"]:
        mine, theirs = (table.get(name, table.mean(axis=1)) for table in (ours, paper))
        print(f"| {name} |", " | ".join(f"{mine[column]:.0f} ({theirs[column]:.0f})" for column in COLUMNS), "|")
    print(f"\nOverall: {ours.mean(axis=None):.1f} ({paper.mean(axis=None):.1f})")
