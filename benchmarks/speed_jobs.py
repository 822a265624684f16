"""One contender at one job, in its own process and environment: `speed_jobs.py JOB ARGUMENT...`.

Each job prepares its data in the form that suits it best, and returns the call that is timed.
"""

import json
import statistics
import sys
import time
import warnings
from collections import defaultdict
from types import SimpleNamespace
from unittest.mock import MagicMock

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


def compare(rows, features, classes=2):
    import fsops

    frames = [pd.DataFrame(table) for table in _pair(rows, features)]
    if int(classes) > 2:
        frames = [frame.assign(y=np.resize([f"c{at}" for at in range(int(classes))], len(frame))) for frame in frames]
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


def read_sql_and_peers(url, as_of):
    """A day's work with the peers, on two windows. It is timed from outside, as a whole process."""
    import sqlalchemy as sa
    from nannyml import CBPE, UnivariateDriftCalculator
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.feature_selection import SelectKBest, mutual_info_classif

    query, day = sa.text("SELECT * FROM events WHERE ts >= :start AND ts < :end"), pd.Timedelta(days=1)
    starts = [pd.Timestamp(as_of) - back * day for back in (2, 1)]
    with sa.create_engine(url).connect() as connection:
        reference, current = (pd.read_sql(query, connection, params={"start": at, "end": at + day}) for at in starts)
    features = list(reference.columns.drop(["ts", "y"]))
    UnivariateDriftCalculator(features, chunk_number=1).fit(reference).calculate(current)

    def numbers(frame):
        text = frame[features].select_dtypes(object)
        return frame[features].assign(**{name: pd.factorize(text[name], sort=True)[0] for name in text}).fillna(0)

    sample = reference.sample(min(50_000, len(reference)), random_state=0)
    chosen = SelectKBest(mutual_info_classif, k=20).fit(numbers(sample), sample["y"]).get_feature_names_out()
    model = HistGradientBoostingClassifier(max_iter=50).fit(numbers(sample)[chosen], sample["y"])
    for frame in (reference, current):
        frame["chance"] = model.predict_proba(numbers(frame)[chosen])[:, 1]
    columns = {"y_pred_proba": "chance", "y_true": "y", "problem_type": "classification_binary"}
    CBPE(metrics=["roc_auc"], chunk_number=1, **columns).fit(reference).estimate(current)


def libraries(garbage="as usual"):
    """What a whole run cannot do without. It is timed from outside."""
    if garbage == "rarely":
        from fsops.garbage import collect_less_often

        collect_less_often()
    import alembic.command  # noqa: F401
    import mlflow.sklearn  # noqa: F401
    import pyarrow.parquet  # noqa: F401
    import sklearn.ensemble  # noqa: F401
    import skops.io  # noqa: F401


def run(monitor, as_of):
    import fsops

    fsops.run(monitor, as_of, select=False)


def operator(name, monitor, as_of):
    """What a task adds to a worker that has already loaded Airflow."""
    import airflow.sdk  # noqa: F401

    events = {"inlet_events": defaultdict(list), "outlet_events": MagicMock()}
    context = {"dag_run": SimpleNamespace(run_type="manual"), "ti": MagicMock(), **events}
    started = time.perf_counter(), time.process_time()
    import fsops.airflow

    getattr(fsops.airflow, name)(task_id="task", monitor=monitor, as_of=as_of).execute(context)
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
