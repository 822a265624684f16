"""Run in a peer's environment: `incidents_peers.py PEER FOLDER FIRST PART` prints the columns that it flags.

The folder holds a table's windows as `window-N.parquet`, and the changed columns of each fault as `fault-N-K.parquet`.
PART is `window` or `fault`, for the files to judge.
Both peers judge each column by itself, so a fault's other columns need not be judged again.
"""

import json
import sys
import warnings
from functools import cache
from pathlib import Path

import pandas as pd


def evidently(windows, first):
    """The default drift tests, against the window before."""
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics import ValueDrift

    def flagged(at, current):
        reference = windows[at - 1][current.columns]
        empty = [name for name in current if not (current[name].count() and reference[name].count())]
        names = current.columns.drop(empty)  # it refuses an empty column, which counts as flagged
        if names.empty:
            return empty
        text = list(reference[names].select_dtypes(exclude="number"))
        kinds = DataDefinition(numerical_columns=list(names.drop(text)), categorical_columns=text)
        datasets = (Dataset.from_pandas(frame[names], kinds) for frame in (current, reference))
        tests = Report([ValueDrift(column=name) for name in names], include_tests=True).run(*datasets).dict()["tests"]
        return empty + [test["metric_config"]["params"]["column"] for test in tests if test["status"] == "FAIL"]

    return flagged


def nannyml(windows, first):
    """Univariate drift. The first windows are the reference, in as many chunks, and each later window is one chunk."""
    from nannyml import UnivariateDriftCalculator
    from nannyml.chunk import CountBasedChunker

    reference = pd.concat(windows[:first], ignore_index=True)

    @cache
    def fitted(names):
        calculator = UnivariateDriftCalculator(list(names), chunk_number=first).fit(reference[list(names)])
        calculator.chunker = CountBasedChunker(1)
        return calculator, calculator.result

    def flagged(_, current):
        if not (names := tuple(name for name in current if reference[name].count())):
            return []  # it cannot judge a column that its reference lacks
        calculator, calculator.result = fitted(names)
        result = calculator.calculate(current.reset_index(drop=True)).filter(period="analysis")
        alerts = result.to_df().xs("alert", axis=1, level=2).any()
        return sorted({column for column, _ in alerts.index[alerts]})

    return flagged


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, folder, first = {"evidently": evidently, "nannyml": nannyml}[sys.argv[1]], Path(sys.argv[2]), int(sys.argv[3])
    files = {path.stem: (int(path.stem.split("-")[1]), pd.read_parquet(path)) for path in sorted(folder.iterdir())}
    flagged = peer([rows for name, (_, rows) in files.items() if name.startswith("window")], first)
    asked = {name: (at, rows) for name, (at, rows) in files.items() if at >= first and name.startswith(sys.argv[4])}
    print(json.dumps({name: flagged(*file) for name, file in asked.items()}))
