"""How far `fsops.estimate` is from the realised score, beside NannyML and two rules of thumb.

It rewrites the tables of docs/benchmarks-performance.md. `performance.py TABLE ...` only prints those tables' figures,
and `performance.py tuning` those of the tables that the method was developed on. NannyML's answers are kept in
.peers/answers.
"""

import hashlib
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from environments import ROOT, peer_python
from pages import write_table
from performance_data import FURTHER, HELD_OUT, TRAINED_ON, TUNING, Deployment, deploy
from planted_faults import FAULTS, plant, suits
from sklearn.metrics import mean_absolute_error, roc_auc_score

import fsops

PAGE = "docs/benchmarks-performance.md"
SEEDS = (21, 22, 23)
FAULTS_A_WINDOW = 5
HARMFUL = 0.02
# These windows have no time column, which a time-zone slip needs.
KINDS = [name for name, fault in FAULTS.items() if fault.applies_to != "rows" and name != "time-zone slip"]
METHODS = {"fsops": "fsops", "nannyml": "NannyML", "last": "Last realised", "constant": "Constant"}


def measure(deployment: Deployment, rows: pd.DataFrame) -> float:
    """The AUC. For a number it is the mean absolute error, as NannyML does not estimate R²."""
    return (
        mean_absolute_error(rows["label"], deployment.predict(rows)) if deployment.numeric else deployment.score(rows)
    )


def cases(deployment: Deployment, strongest: list[str], window: pd.DataFrame, random: np.random.Generator):
    """The window as it is, and with each harmful one of some faults in one of the model's two strongest features."""
    yield "untouched", window, []
    for kind in random.permutation(KINDS)[:FAULTS_A_WINDOW]:
        if suitable := [name for name in strongest if suits(kind, window[name])][:2]:
            spoiled, changed = plant(kind, window, random.choice(suitable), random)
            if deployment.score(window) - deployment.score(spoiled) > HARMFUL:
                yield kind, spoiled, changed


def for_nannyml(deployment: Deployment, rows: pd.DataFrame) -> pd.DataFrame:
    predicted = deployment.predict(rows)
    if deployment.numeric:
        return rows.assign(_predicted=predicted)
    classes = deployment.model.classes_
    codes = rows["label"].map({name: at for at, name in enumerate(classes)})
    chances = {f"_chance_{at}": predicted[:, at] for at in range(len(classes))}
    return (
        pd.DataFrame({"label": codes, "_predicted": predicted.argmax(axis=1), **chances})
        .dropna()
        .astype({"label": int})
    )


def write_step(folder: Path, reference: pd.DataFrame, windows: list[pd.DataFrame], features: list[str]) -> None:
    folder.mkdir()
    classes = [name.removeprefix("_chance_") for name in reference if name.startswith("_chance_")]
    about = {"features": features, "classes": classes, "cases": list(range(len(windows)))}
    (folder / "about.json").write_text(json.dumps(about))
    reference.to_parquet(folder / "reference.parquet")
    for at, window in enumerate(windows):
        window.drop(columns="label").to_parquet(folder / f"{at}.parquet")


def ask_nannyml(folder: Path) -> dict[str, float]:
    """Its estimate for each "step/case" in the folder, where it gives one."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*/*")))).hexdigest()
    kept = ROOT / ".peers/answers" / f"{digest[:20]}.json"
    if not kept.exists():
        subprocess.run([peer_python("nannyml"), ROOT / "benchmarks/performance_peers.py", folder], check=True)
        kept.parent.mkdir(exist_ok=True)
        kept.write_bytes((folder / "answers.json").read_bytes())
    return json.loads(kept.read_text())


def replay(table: str, folder: Path) -> list[dict]:
    results = []
    for seed in SEEDS:
        deployment = deploy(table, seed)
        strongest, sign = deployment.strongest(deployment.features), -1 if deployment.numeric else 1
        options = {"model": deployment.model, "metric": "neg_mean_absolute_error" if deployment.numeric else None}
        for step, reference, window in deployment.steps():
            random = np.random.default_rng([seed, step, *table.encode()])
            tried = list(cases(deployment, strongest, window, random))
            given = [for_nannyml(deployment, rows) for rows in (reference, *(rows for _, rows, _ in tried))]
            write_step(folder / f"{seed}-{step}", given[0], given[1:], deployment.features)
            for at, (kind, rows, changed) in enumerate(tried):
                found = fsops.estimate(reference, rows.drop(columns="label"), "label", **options)
                if found.estimated is None or np.isnan(truth := measure(deployment, rows)):
                    continue
                results.append(
                    {
                        "table": table,
                        "case": f"{seed}-{step}/{at}",
                        "kind": kind,
                        "numeric": deployment.numeric,
                        "truth": truth,
                        "fsops": sign * found.estimated,
                        "last": measure(deployment, deployment.windows[step - 1]),
                        "constant": measure(deployment, deployment.windows[TRAINED_ON]),
                        "loss": sign * (measure(deployment, window) - truth),
                        "cost": sum(found.costs.get(name, 0) for name in changed),
                        "covered": found.low <= sign * truth <= found.high,
                        "blamed": any(name in changed for name in found.blame.index[:1]),
                    }
                )
    answers = ask_nannyml(folder)
    return [result | {"nannyml": answers.get(result["case"], np.nan)} for result in results]


def census(folder: Path) -> pd.DataFrame:
    """NannyML's own example: logged chances, its whole reference, and chunks of 5,000 rows."""
    (data,) = Path(peer_python("nannyml")).parents[1].glob("lib/*/site-packages/nannyml/datasets/data")
    reference, later, labels = (
        pd.read_parquet(data / f"employment_MA_{part}.pq") for part in ("reference", "analysis", "analysis_target")
    )
    names = {"employed": "label", "prediction": "_predicted", "predicted_probability": "_chance_1"}
    reference, later = (rows.rename(columns=names).assign(_chance_0=0) for rows in (reference, later.merge(labels)))
    chunks = [later[start : start + 5000] for start in range(0, len(later) - 4999, 5000)]
    features = [name for name in reference if name.isupper()]
    write_step(folder / "census", reference[["label", "_predicted", "_chance_0", "_chance_1"]], chunks, features)
    answers, results = ask_nannyml(folder), []
    last = constant = roc_auc_score(reference["label"], reference["_chance_1"])
    for at, chunk in enumerate(chunks):
        found = fsops.estimate(
            reference, chunk.drop(columns="label"), "label", prediction="_chance_1", features=features
        )
        truth = roc_auc_score(chunk["label"], chunk["_chance_1"])
        estimates = {"fsops": found.estimated, "nannyml": answers[f"census/{at}"], "last": last, "constant": constant}
        results.append({"table": "census", "kind": "untouched", "numeric": False, "truth": truth, **estimates})
        results[-1]["covered"], last = found.low <= truth <= found.high, truth
    return pd.DataFrame(results)


def summary(results: pd.DataFrame, by: list[str], columns: list[str] | None = None) -> list[list]:
    """Errors are in points of AUC, or in percent of the realised error for a number. Only where all gave an answer."""
    results = results.dropna(subset=list(METHODS))
    scale = results["truth"].where(results["numeric"], 1) / 100
    errors = pd.DataFrame({title: (results[name] - results["truth"]).abs() / scale for name, title in METHODS.items()})
    rows = []
    for key, own in results.groupby(by, sort=False):
        digits, faulty = 1 if own["numeric"].any() else 2, own[own["kind"] != "untouched"]
        row = dict(zip(by, key, strict=True)) | {"Count": len(own)}
        row |= {title: f"{error:.{digits}f}" for title, error in errors.loc[own.index].mean().items()}
        row["In the 95% interval"] = f"{own['covered'].mean():.0%}"
        row["Broken feature blamed first"] = f"{faulty['blamed'].mean():.0%}" if len(faulty) else ""
        misses = ((own["cost"] - own["loss"]).abs() / scale[own.index]).dropna()
        row["Mean loss"] = f"{(own['loss'] / scale[own.index]).mean():.{digits}f}" if len(faulty) else ""
        row["Error of its cost"] = f"{misses.mean():.{digits}f}" if len(faulty) else ""
        rows.append(row)
    columns = [*by, *columns] if columns else list(rows[0])
    return [columns, *([row[name] for name in columns] for row in rows)]


def main(asked: list[str]) -> None:
    warnings.simplefilter("ignore")
    parts = []
    for table in TUNING if asked == ["tuning"] else asked or [*HELD_OUT, "census", *FURTHER]:
        with tempfile.TemporaryDirectory() as folder:
            parts.append(census(Path(folder)) if table == "census" else pd.DataFrame(replay(table, Path(folder))))
    results = pd.concat(parts, ignore_index=True)
    results.to_pickle(ROOT / ".peers/answers/performance.pickle")
    results["Label"] = results["numeric"].map({False: "Classes", True: "A number"})
    results.loc[results["table"] == "census", "Label"] = "NannyML's census data"
    results["Windows"] = np.where(results["kind"] == "untouched", "Untouched", "With a fault")
    results["Table"], results["Fault"] = "`" + results["table"] + "`", results["kind"]
    faulty, brief = (
        results[results["kind"] != "untouched"].sort_values(["numeric", "kind"]),
        ["Count", "fsops", "NannyML"],
    )
    is_further = results["table"].isin(FURTHER)
    tables = {
        "estimate": summary(results[~is_further], ["Label", "Windows"]),
        "further": summary(results[is_further], ["Label", "Windows"]) if is_further.any() else [],
        "tables": summary(results[results["table"] != "census"], ["Table", "Windows"], brief),
        "faults": summary(
            faulty.groupby(["numeric", "kind"]).filter(lambda own: len(own) >= 8), ["Label", "Fault"], brief
        )
        if not asked
        else [],
    }
    for name, rows in tables.items():
        if asked:
            print(*rows, sep="\n")
        else:
            write_table(PAGE, name, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
