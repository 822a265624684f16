"""Runs each way of selecting through the protocol. Results are appended to a file, so a stopped run goes on."""

import json
import signal
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import selection_peers as peers
from selection_protocol import WINDOWS, Step, judge, load, steps, table_names

import fsops

CPU_SECONDS = 40


class OutOfTime(BaseException):
    """No Exception, which scikit-learn would take for a failed fit and carry on."""


def with_fsops(step: Step, **settings: Any) -> list[str]:
    past = step.last(WINDOWS)
    selector = fsops.FGESSelector(n_features=step.n_features, **settings)
    return list(selector.fit(step.features[past], step.label[past], time=step.time[past]).get_feature_names_out())


def formula(step: Step, **scoring: str) -> list[str]:
    """The top of the ranking that one formula gives to the last two windows."""
    rows = step.features.assign(label=step.label)
    older, newer = (rows[step.window == step.newest - back] for back in (1, 0))
    return list(fsops.compare(older, newer, label="label", **scoring).index[: step.n_features])


METHODS: dict[str, Callable[[Step], list[str]]] = {
    "fsops": with_fsops,
    "mutual information": peers.mutual_information,
    "PSI filter, then mutual information": peers.psi_then_mutual_information,
    "mRMR": peers.mrmr,
    "importances": peers.importances,
    "ratio of conditional_kl": partial(formula, shift="conditional_kl", combine="ratio"),
    "log_ratio of conditional_kl": partial(formula, shift="conditional_kl", combine="log_ratio"),
    "rank of conditional_kl": partial(formula, shift="conditional_kl", combine="rank"),
    "difference, one pair of windows": formula,
    "difference, decaying mean (search: none)": partial(with_fsops, search="none"),
    "SequentialFeatureSelector": peers.sequential,
}


def measure(method: str, table: pd.DataFrame, faults: bool, seed: int) -> dict[str, float] | None:
    """Means over the steps of one table, or None where a step ran out of time."""
    results, before = [], None
    for step in steps(table, faults, seed):
        started = time.process_time()
        try:
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            chosen = set(METHODS[method](step))
        except OutOfTime:
            return None
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        seconds = time.process_time() - started
        auc, log_loss = judge(step, sorted(chosen))
        change = None if before is None else len(chosen ^ before) / max(len(chosen) + len(before), 1)
        results.append({"auc": auc, "log_loss": log_loss, "seconds": seconds, "change": change, "size": len(chosen)})
        before = chosen
    return pd.DataFrame(results).mean().to_dict()


def run(methods: list[str] | None, seeds: list[int], path: Path) -> None:
    def stop(*_: object) -> None:
        raise OutOfTime

    signal.signal(signal.SIGPROF, stop)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    done = [json.loads(line) for line in path.read_text().splitlines()]
    cases = [(seed, name, faults) for seed in seeds for name in table_names() for faults in (False, True)]
    for seed, name, faults in cases:
        table = load(name, seed)
        # A table that is used whole and as it is does not depend on the seed.
        rows = f"{pd.util.hash_pandas_object(table).sum()} {seed if faults else ''}"
        for method in methods or METHODS:
            case = {"method": method, "table": name, "faults": faults, "seed": seed, "rows": rows}
            earlier = [row for row in done if (row["method"], row["table"]) == (method, name)]
            if any((row["faults"], row["seed"]) == (faults, seed) for row in earlier):
                continue
            known = [row for row in earlier if row["rows"] == rows or "auc" not in row]
            done.append((known[0] if known else measure(method, table, faults, seed) or {}) | case)
            with path.open("a") as file:
                print(json.dumps(done[-1]), file=file)
