"""Selection quality on the next window: fsops against its peers, on every drifting table. Prints Markdown tables."""

import argparse
import os
import subprocess
import sys
import warnings
from pathlib import Path

import pandas as pd
from environments import ROOT, peer_python

OURS, BASELINE, SEQUENTIAL = "fsops", "mutual information", "SequentialFeatureSelector"
CONDITIONS = {False: "As they are", True: "With faults"}


def report(results: pd.DataFrame) -> None:
    results = results.dropna(subset="auc").assign(auc=lambda rows: 100 * rows["auc"])
    case = ["faults", "table", "seed"]
    baseline = results[results["method"] == BASELINE].set_index(case)["auc"].rename("baseline")
    results = results.join(baseline, on=case).eval("gain = auc - baseline")
    measures = ["auc", "gain", "log_loss", "seconds", "change"]
    for faults, title in CONDITIONS.items():
        rows = results[results["faults"] == faults]
        tables = rows.groupby(["method", "table"], sort=False)[measures].mean()
        methods = tables.groupby("method", sort=False)
        summary = pd.DataFrame(
            {
                "Tables": methods.size(),
                "AUC": methods["auc"].mean().map("{:.1f}".format),
                "Gain": methods["gain"].mean().map("{:+.2f}".format),
                "Worst": methods["gain"].min().map("{:+.1f}".format),
                "Log loss": methods["log_loss"].mean().map("{:.3f}".format),
                "CPU s": methods["seconds"].mean().map("{:.2f}".format),
                "Change": methods["change"].mean().map("{:.0%}".format),
            }
        )
        print(f"### {title}\n\n{markdown(summary)}")
        gains = tables["gain"].unstack("method").filter([OURS, "mRMR", "importances", SEQUENTIAL])
        print(markdown(gains.map("{:+.1f}".format, na_action="ignore").fillna("n/a").sort_index()))
        paired = rows.pivot(index=["table", "seed"], columns="method", values=["auc", "seconds"]).swaplevel(axis=1)
        if {OURS, SEQUENTIAL} <= set(rows["method"]):
            both = paired[[OURS, SEQUENTIAL]].dropna().groupby("table").mean()
            ours, theirs = both[OURS].mean(), both[SEQUENTIAL].mean()
            print(
                f"On the {len(both)} tables where `{SEQUENTIAL}` finishes, fsops is at {ours.auc - theirs.auc:+.2f} "
                f"points against it,\nin {ours.seconds / theirs.seconds:.0%} of its time.\n"
            )


def markdown(table: pd.DataFrame) -> str:
    header = [str(table.index.name).title(), *table.columns]
    lines = [header, ["---"] * len(header), *table.itertuples()]
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--methods", nargs="+", help="by default, all of selection_methods.METHODS")
    parser.add_argument("--results", type=Path, default=ROOT / ".peers/selection.jsonl", help="delete it to start anew")
    arguments = parser.parse_args()
    if (python := peer_python("selection")) != sys.executable:
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}
        sys.exit(subprocess.call([python, *sys.argv], env=os.environ | one_thread))

    from selection_methods import run  # only the peers' environment can import it

    warnings.simplefilter("ignore")
    run(arguments.methods, arguments.seeds, arguments.results)
    report(pd.read_json(arguments.results, lines=True).query("seed in @arguments.seeds"))


if __name__ == "__main__":
    main()
