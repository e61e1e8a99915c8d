"""`rarecast score` beside the same job in pandas, scikit-learn and XGBoost: file to file, each a whole process.

    python benchmarks/scoring.py [--rows 1000000] [--models logistic,xgboost,blend]

The data are simulated. Each peer has the parts, and the number and depth of trees, that the study's model has.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from harness import RARECAST, print_table, timed

PEER_SCORING = """
import sys, joblib, pandas as pd
model, threshold = joblib.load(sys.argv[1])
table = pd.read_csv(sys.argv[2])
risk = model.predict_proba(table)[:, 1]
scores = pd.DataFrame({"visit_id": table["visit_id"], "risk": risk, "flagged": (risk >= threshold).astype(int)})
scores.to_csv(sys.argv[3], index=False)
"""
NOISE_COLUMNS = 9  # for 20 predictors


def peer_of(member, predictors):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import MissingIndicator, SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, SplineTransformer, StandardScaler
    from xgboost import XGBClassifier

    numbers, words = ([name for name, own in predictors.items() if own == kind] for kind in ("numeric", "category"))
    scaling = [StandardScaler()]
    if member.model == "spline_logistic":
        scaling = [QuantileTransformer(n_quantiles=64), SplineTransformer(n_knots=3)]
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), *scaling), numbers),
        (MissingIndicator(), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), words),
    )
    if member.model == "xgboost":
        return make_pipeline(columns, XGBClassifier(**member.chosen))
    return make_pipeline(columns, LogisticRegression(max_iter=500))


def fit_both(model, folder):
    """Saves the study's model and its peer, and says what they consist of."""
    import joblib
    import pandas as pd
    from sklearn.ensemble import StackingClassifier

    import rarecast
    from rarecast.model.file import save_model
    from rarecast.output.package import package
    from rarecast.simulate import OUTCOME, simulate

    table = simulate(20_000, noise_columns=NOISE_COLUMNS).table
    models = ["spline_logistic", "xgboost", "blend"] if model == "blend" else [model]
    settings = {"models": models, "primary": model, "rebalance": "none", "folds": 3, "resamples": 50, "explain": False}
    study = rarecast.run(table, outcome=OUTCOME, quiet=True, **settings)
    save_model(package(study.finished), folder / "model.rarecast")

    final = study.results.final
    parts = [(each.model, peer_of(each, study.results.cohort.predictors)) for each in final.members]
    peer = parts[0][1] if len(parts) == 1 else StackingClassifier(parts, cv=2)
    table.write_csv(folder / "training.csv")
    training = pd.read_csv(folder / "training.csv")
    joblib.dump((peer.fit(training, training[OUTCOME] == "yes"), final.threshold), folder / "peer.joblib")
    return " + ".join(each.model + trees_of(each) for each in final.members)


def trees_of(member):
    return f" ({member.chosen['n_estimators']} trees)" if "n_estimators" in member.chosen else ""


def write_tables(folder, rows):
    from rarecast.simulate import simulate

    table = simulate(rows, noise_columns=NOISE_COLUMNS, seed=1).table
    for count in (1, rows // 4, rows):
        table.head(count).write_csv(folder / f"{count}.csv")
    return 1, rows // 4, rows


def measured(command):
    """Seconds on the clock, seconds of CPU, and peak memory."""
    before, run, after = os.times(), timed(*command), os.times()
    return run.seconds, sum(after[2:4]) - sum(before[2:4]), run.peak_gb


def race(folder, rows, turns):
    """Each side's fastest run, taking turns."""
    data, out = folder / f"{rows}.csv", folder / "risks.csv"
    ours = [*RARECAST, "score", folder / "model.rarecast", data, "--out", out]
    theirs = [sys.executable, "-c", PEER_SCORING, folder / "peer.joblib", data, out]
    runs = [(measured(ours), measured(theirs)) for _ in range(turns)]
    return [min(side) for side in zip(*runs, strict=True)]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--models", default="logistic,xgboost,blend")
    parser.add_argument("--turns", type=int, default=2)
    arguments, lines = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sizes = write_tables(folder, arguments.rows)
        for model in arguments.models.split(","):
            parts = fit_both(model, folder)
            for rows in sizes:
                ours, theirs = race(folder, rows, arguments.turns)
                pairs = (f"{own:.2f} / {other:.2f}" for own, other in zip(ours, theirs, strict=True))
                lines.append([parts, f"{rows:,}", f"{theirs[0] / ours[0]:.1f}x", *pairs])
    print_table(["model", "rows", "faster by", "seconds, rarecast / pandas", "CPU seconds", "peak GB"], lines)


if __name__ == "__main__":
    main()
