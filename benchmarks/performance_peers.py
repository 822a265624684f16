"""Runs in NannyML's environment: its estimates for the cases in a folder, written to answers.json there."""

import json
import sys
import warnings
from pathlib import Path

import nannyml
import pandas as pd

pd.options.future.infer_string = False  # DLE fails on text that is held by Arrow


def estimator(reference: pd.DataFrame, features: list[str], classes: list[str]):
    """With its defaults. Each window is one chunk."""
    if not classes:
        # On a busy machine, LightGBM's threads spend minutes waiting for each other.
        options = {"metrics": ["mae"], "chunk_number": 1, "hyperparameters": {"verbose": -1, "n_jobs": 1}}
        return nannyml.DLE(features, y_pred="_predicted", y_true="label", **options).fit(reference)
    many = len(classes) > 2
    return nannyml.CBPE(
        metrics=["roc_auc"],
        y_pred_proba={name: f"_chance_{name}" for name in classes} if many else f"_chance_{classes[1]}",
        y_pred="_predicted",
        y_true="label",
        problem_type="classification_multiclass" if many else "classification_binary",
        chunk_number=1,
    ).fit(reference)


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    answers = {}
    for step in sorted(folder.glob("*/")):
        about = json.loads((step / "about.json").read_text())
        try:
            fitted = estimator(pd.read_parquet(step / "reference.parquet"), about["features"], about["classes"])
        except nannyml.exceptions.NannyMLException as error:  # as when the reference lacks a class
            print(step.name, error, file=sys.stderr)
            continue
        for case in about["cases"]:
            try:
                found = fitted.estimate(pd.read_parquet(step / f"{case}.parquet")).filter(period="analysis").to_df()
            except nannyml.exceptions.NannyMLException as error:
                print(step.name, case, error, file=sys.stderr)
                continue
            answers[f"{step.name}/{case}"] = float(found.xs("value", axis=1, level=1).iloc[0, 0])
    (folder / "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
