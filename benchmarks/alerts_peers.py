"""Run in a peer's environment: `alerts_peers.py PEER FOLDER` prints the columns that it flags in each pair there."""

import json
import sys
import warnings
from pathlib import Path

import pandas as pd


def evidently(reference, current):
    from evidently import DataDefinition, Dataset, Report
    from evidently.presets import DataDriftPreset

    text = [*reference.select_dtypes(object), "label"]
    kinds = DataDefinition(numerical_columns=list(reference.columns.drop(text)), categorical_columns=text)
    datasets = (Dataset.from_pandas(frame, kinds) for frame in (current, reference))
    tests = Report([DataDriftPreset()], include_tests=True).run(*datasets).dict()["tests"]
    failed = (test["metric_config"]["params"] for test in tests if test["status"] == "FAIL")
    return [params["column"] for params in failed if "column" in params]


def nannyml(reference, current):
    """It cuts each table into ten chunks. A column counts as flagged if any chunk of the current table alerts."""
    from nannyml import UnivariateDriftCalculator

    calculator = UnivariateDriftCalculator(list(reference), treat_as_categorical=["label"]).fit(reference)
    alerts = calculator.calculate(current).filter(period="analysis").to_df().xs("alert", axis=1, level=2).any()
    return sorted({column for column, _ in alerts.index[alerts]})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, folder = {"evidently": evidently, "nannyml": nannyml}[sys.argv[1]], Path(sys.argv[2])
    pairs = zip(*(sorted(folder.glob(f"*-{side}.parquet")) for side in ("reference", "current")), strict=True)
    print(json.dumps([peer(*map(pd.read_parquet, pair)) for pair in pairs]))
