"""One contender at one job, in its own process and environment: `speed_jobs.py JOB ARGUMENT...`.

Each job prepares its data in the form that suits it best, and returns the call that is timed.
"""

import json
import statistics
import sys
import time
import warnings

import numpy as np
import pandas as pd
from speed_data import columns

SECONDS, MOST_REPEATS = 3, 25


def _pair(rows, features):
    return [columns(int(rows), int(features), seed) for seed in (0, 1)]


def _filled(table):
    """The peers' tests for categories take no missing values."""
    return {name: np.where(pd.isna(v), "missing", v) if v.dtype == object else v for name, v in table.items()}


def _frouros_drift(reference, current):
    from frouros.detectors.data_drift import PSI, ChiSquareTest

    for name in reference.keys() - {"y"}:
        before, after, detector = reference[name], current[name], ChiSquareTest()
        if before.dtype != object:
            before, after, detector = before[~np.isnan(before)], after[~np.isnan(after)], PSI(num_bins=20)
        detector.fit(X=before)
        detector.compare(X=after)


def _binned_mutual_information(reference, current):
    from sklearn.feature_selection import mutual_info_classif
    from sklearn.preprocessing import KBinsDiscretizer

    both = {name: np.concatenate([reference[name], current[name]]) for name in reference}
    label = both.pop("y")
    numbers = np.nan_to_num(np.array([values for values in both.values() if values.dtype != object]).T, copy=False)
    binned = KBinsDiscretizer(20, encode="ordinal", quantile_method="linear").fit_transform(numbers).astype(int)
    codes = [pd.factorize(values)[0] for values in both.values() if values.dtype == object]
    mutual_info_classif(np.column_stack([binned, *codes]), label, discrete_features=True)


def compare(rows, features):
    import fsops

    frames = [pd.DataFrame(table) for table in _pair(rows, features)]
    return lambda: fsops.compare(*frames, label="y")


def frouros(rows, features):
    pair = list(map(_filled, _pair(rows, features)))
    return lambda: _frouros_drift(*pair)


def frouros_and_scikit_learn(rows, features):
    pair = list(map(_filled, _pair(rows, features)))
    return lambda: (_frouros_drift(*pair), _binned_mutual_information(*pair))


def evidently(rows, features):
    from evidently import DataDefinition, Dataset, Report
    from evidently.presets import DataDriftPreset

    frames = [pd.DataFrame(table).drop(columns="y") for table in _pair(rows, features)]
    text = list(frames[0].select_dtypes(object))
    kinds = DataDefinition(numerical_columns=list(frames[0].columns.drop(text)), categorical_columns=text)
    reference, current = (Dataset.from_pandas(frame, kinds) for frame in frames)
    return lambda: Report([DataDriftPreset()]).run(current, reference)


def nannyml(rows, features):
    from nannyml import UnivariateDriftCalculator

    reference, current = (pd.DataFrame(table).drop(columns="y") for table in _pair(rows, features))
    return lambda: UnivariateDriftCalculator(list(reference), chunk_number=1).fit(reference).calculate(current)


def read_sql_and_peers(url):
    """Timed from outside, as a whole process."""
    import sqlalchemy as sa

    query = sa.text("SELECT * FROM events WHERE ts >= :start AND ts < :end")
    pair = []
    for day in (1, 2):
        bounds = {"start": pd.Timestamp(2024, 1, day), "end": pd.Timestamp(2024, 1, day + 1)}
        frame = pd.read_sql(query, sa.create_engine(url), params=bounds).drop(columns="ts")
        pair.append(_filled({name: column.to_numpy() for name, column in frame.items()}))
    _frouros_drift(*pair)
    _binned_mutual_information(*pair)


def run(monitor, as_of):
    import fsops

    fsops.run(monitor, as_of, select=False)


def operator(monitor, as_of):
    """What a task adds to a worker that has already loaded Airflow."""
    import airflow.sdk  # noqa: F401

    started = time.perf_counter(), time.process_time()
    from fsops.airflow import ScoreFeaturesOperator

    ScoreFeaturesOperator(task_id="score", monitor=monitor, as_of=as_of).execute({})
    print(json.dumps({"wall": time.perf_counter() - started[0], "cpu": time.process_time() - started[1]}))


def _median_times(call):
    """After a first call that pays for imports, unless that alone takes long."""
    times, deadline = [], time.perf_counter() + SECONDS
    while len(times) <= MOST_REPEATS and not (
        times and time.perf_counter() > deadline + SECONDS * 3 * (len(times) < 4)
    ):
        started = time.perf_counter(), time.process_time()
        call()
        times.append((time.perf_counter() - started[0], time.process_time() - started[1]))
    wall, cpu = map(statistics.median, zip(*(times[1:] or times), strict=True))
    return {"wall": wall, "cpu": cpu}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if call := globals()[sys.argv[1]](*sys.argv[2:]):
        print(json.dumps(_median_times(call)))
