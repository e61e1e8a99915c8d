"""Study A's grid beside a scikit-learn script, as whole processes. rarecast's includes its intervals and report.

python benchmarks/study_a.py [births] [identical] [registry]

births: 20,000 real births, rarecast at its own defaults. identical: the same, at the published settings.
registry: 255,000 simulated rows by 54; there the peer runs one fold with a fiftieth of its trees and epochs, scaled
up as if its networks ran every epoch.
"""

import json
import sys
import tempfile
from pathlib import Path

import polars as pl
import tomlkit
from harness import CORES, RARECAST, peer, timed
from public_tables import TABLES, simulated_registry

GRID = {
    "data": "table.csv",
    "outcome": "event",
    "models": ["logistic", "naive_bayes", "random_forest", "xgboost", "adaboost", "mlp", "ann"],
    "rebalance": ["none", "undersample", "oversample", "smote", "weights"],
    "folds": 5,
    "repeats": 1,
}
NETWORK = {"alpha": 0.0001, "learning_rate": 0.001, "early_stopping": False}
PUBLISHED = {
    "logistic": {"C": 1.0},
    "naive_bayes": {"var_smoothing": 1e-9},
    "random_forest": {"n_estimators": 100, "min_samples_leaf": 1, "max_samples": 1.0},
    "xgboost": {
        **{"n_estimators": 100, "max_depth": 3, "learning_rate": 0.3},
        **{"colsample_bynode": 1.0, "subsample": 1.0, "reg_lambda": 1.0, "max_bin": 256},
    },
    "adaboost": {"n_estimators": 50, "learning_rate": 1.0},
    "mlp": {"batch_size": 200, "max_epochs": 200, **NETWORK},
    "ann": {"batch_size": 2000, "max_epochs": 100, **NETWORK},
}


def with_rarecast(work, name, settings):
    (work / "grid.toml").write_text(tomlkit.dumps(GRID | settings))
    run = timed(*RARECAST, "run", work / "grid.toml", "--out", work / name)
    candidates = json.loads((work / name / "results.json").read_text())["candidates"]
    cells = [(each["model"], each["rebalance"], each["metrics"]["auroc"]["estimate"]) for each in candidates]
    return run, pl.DataFrame(cells, ["model", "rebalance", "ours"], orient="row")


def with_peer(work, share):
    run = timed(*peer("sklearn", "study_a_grid.py"), work / "table.csv", share)
    fits = pl.DataFrame(json.loads(run.output))
    cells = fits.group_by("model", "rebalance").agg(theirs=pl.mean("auroc"), noise=pl.std("auroc") / 5**0.5)
    return run.seconds if share == 1 else 5 * fits["seconds"].sum() / CORES, cells


def report(name, ours, seconds, cells):
    print(
        f"{name}, {CORES} core(s): rarecast {ours.seconds:.0f} s and {ours.peak_gb:.1f} GB, "
        f"the peer {seconds:.0f} s: {seconds / ours.seconds:.1f}x"
    )
    cells = cells.drop_nulls().with_columns(gap=pl.col("ours") - pl.col("theirs")).sort("gap")
    if cells.height:
        behind = cells.filter(pl.col("gap") < -0.005 - pl.col("noise"))
        print(
            f"AUROC less the peer's: {cells['gap'].min():+.3f} to {cells['gap'].max():+.3f}. "
            f"Beyond 0.005 and fold noise: {behind.rows()}",
            flush=True,
        )


def main(parts, work):
    if {"births", "identical"} & parts:
        TABLES["births"]().sample(20_000, seed=0).write_csv(work / "table.csv")
        seconds, theirs = with_peer(work, 1)
        for name, settings in [("births", {}), ("identical", {"settings": PUBLISHED, "scalings": ["minmax"]})]:
            if name in parts:
                run, ours = with_rarecast(work, name, settings)
                report(name, run, seconds, ours.join(theirs, ["model", "rebalance"]))
    if "registry" in parts:
        simulated_registry(255_000).write_csv(work / "table.csv")
        (run, ours), (seconds, theirs) = with_rarecast(work, "registry", {}), with_peer(work, 0.02)
        report("registry", run, seconds, ours.join(theirs, ["model", "rebalance"]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(set(sys.argv[1:] or ["births", "identical", "registry"]), Path(folder))
