"""Replays a table: choose features from the past, train a model of them, and score it on the window that follows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from fsops.data.columns import match_columns
from fsops.models.metrics import Metric
from fsops.scoring.generalisation import rounded
from fsops.scoring.tables import score_tables
from fsops.selection.sample import Fold, TimedSample
from fsops.selection.search import search
from fsops.selection.validation import Validation, fit_model
from fsops.settings.scoring import ScoringSettings
from fsops.settings.selection import SelectionSettings


@dataclass(frozen=True, eq=False)
class Trial:
    """One window to score. `rows` holds it and the windows to train on, and `fold` says which is which."""

    start: datetime
    past: TimedSample
    """All that a selection may see."""
    rows: TimedSample
    fold: Fold


def score_list(trial: Trial, features: list[str], estimator: Any, metric: Metric) -> float:
    rows, (train, validate, _) = trial.rows, trial.fold
    if not features or not np.ptp(rows.label.target[train]):
        return np.nan
    model = fit_model(rows, features, train, estimator)
    return Validation(model.estimator, model.encode(rows.rows.take(validate)), rows, validate, metric).score


def replay(
    trials: Iterable[Trial],
    choose: Callable[[Trial], Mapping[str, Sequence[str]]],
    estimator: Any,
    scorer: Any,
    score: Callable[[Trial, list[str], Any, Metric], float] = score_list,
) -> pd.DataFrame:
    """One row for each trial and each method's list: `window_start`, `method`, `score` and `features`."""
    records, name = [], None
    for trial in trials:
        metric, lists = Metric.of(scorer, trial.rows.label.class_values), choose(trial)
        scores = {each: score(trial, sorted(each), estimator, metric) for each in set(map(frozenset, lists.values()))}
        records += [(trial.start, method, scores[frozenset(names)], list(names)) for method, names in lists.items()]
        name = metric.name
    table = pd.DataFrame(records, columns=["window_start", "method", "score", "features"])
    table.attrs["metric"] = name
    return table


class MonitorLists:
    """Chooses as a monitor does, with the selection in use carried from trial to trial, and adds the baselines."""

    def __init__(self, settings: SelectionSettings, scoring: ScoringSettings) -> None:
        self._settings, self._scoring = settings, scoring
        self._in_use: Sequence[str] = ()

    def __call__(self, trial: Trial) -> dict[str, Sequence[str]]:
        past, settings = trial.past, self._settings
        selection = search(past, settings, self._scoring, self._in_use)
        if selection.candidate and selection.no_worse:
            self._in_use = selection.features
        excluded = match_columns(settings.exclude, past.names, "selection.exclude", strict=False)
        leaks = {name for name, code in selection.reason_codes.items() if code == "leak"}
        candidates = [name for name in past.names if name not in excluded and name not in leaks]
        current = sorted(match_columns(settings.current, past.names, "selection.current", strict=False))
        size = settings.size_limit or len(selection.features)
        return {
            "selected": selection.features,
            "all": candidates,
            **({"current": current} if current else {}),
            "mutual_info": by_mutual_information(past, candidates, self._scoring)[:size],
        }


def by_mutual_information(past: TimedSample, names: Sequence[str], scoring: ScoringSettings) -> list[str]:
    """The most informative first, in the newest two windows."""
    rows = past.rows.slice(past.windows[-2:][0].start)
    plain = ScoringSettings(bins=scoring.bins, label_kind="numeric" if past.label.numeric else "classes")
    information = score_tables(rows.slice(0, 0), rows, past.columns, plain)[1]["mutual_info"].fillna(0)
    return sorted(names, key=lambda name: -rounded(information[name]))
