"""The default study beside AutoGluon, PyCaret and two plain models, on 70/30 splits of six public tables.

A peer's time is that of its fitting alone. rarecast's is its whole process, report included.
An interrupted run goes on from the results already in its folder.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import CORES, RARECAST, peer, print_table, timed
from public_tables import TABLES, write_split
from sklearn.metrics import log_loss, roc_auc_score


def with_peer(*command):
    def run(folder, risks):
        output = timed(*peer(*command[:2]), *command[2:], folder, risks).output.splitlines()[-1].split()
        return {"seconds": float(output[-1]), "models": output[:-1]}

    return run


def with_rarecast(folder, risks):
    shutil.rmtree(folder / "study", ignore_errors=True)
    study = timed(*RARECAST, "run", folder / "train.csv", "--outcome", "event", "--out", folder / "study")
    timed(*RARECAST, "score", folder / "study" / "model.rarecast", folder / "test.csv", "--out", risks)
    return {"seconds": study.seconds, "peak_gb": study.peak_gb}


SIDES = {
    "AutoGluon": with_peer("autogluon", "with_autogluon.py"),
    "PyCaret": with_peer("pycaret", "with_pycaret.py"),
    "logistic": with_peer("sklearn", "plain_model.py", "logistic"),
    "XGBoost": with_peer("sklearn", "plain_model.py", "xgboost"),
    "rarecast": with_rarecast,
}


def result(side, folder, event):
    if not (kept := folder / f"{side}.json").exists():
        found = SIDES[side](folder, folder / f"{side}.csv")
        risk = pl.read_csv(folder / f"{side}.csv")["risk"].to_numpy()
        found |= {
            "log_loss": log_loss(event, risk),
            "auroc": roc_auc_score(event, risk),
            "o_e": event.sum() / risk.sum(),
        }
        kept.write_text(json.dumps(found))
        print(folder.name, side, found, file=sys.stderr)
    return json.loads(kept.read_text())


def gap_to(side, folder, event):
    """rarecast's log loss less the side's, and the standard error of that paired difference."""
    risks = (pl.read_csv(folder / f"{each}.csv")["risk"].to_numpy() for each in ("rarecast", side))
    ours, theirs = (-np.log(np.where(event, risk, 1 - risk)) for risk in risks)
    return f"{np.mean(ours - theirs):+.4f} ({np.std(ours - theirs) / len(event) ** 0.5:.4f})"


def main(work):
    events = {name: write_split(name, work / name) for name in TABLES}
    found = {side: {name: result(side, work / name, events[name]) for name in TABLES} for side in SIDES}
    for measure, style in [("log_loss", ".4f"), ("auroc", ".3f"), ("o_e", ".2f"), ("seconds", ".0f")]:
        print_table(
            [measure, *SIDES],
            [[name, *(format(found[side][name][measure], style) for side in SIDES)] for name in TABLES],
        )
        print()
    print_table(
        ["less AutoGluon's", "log loss (SE)"],
        [[name, gap_to("AutoGluon", work / name, events[name])] for name in TABLES],
    )
    total = {side: sum(each["seconds"] for each in found[side].values()) for side in SIDES}
    for side in ("AutoGluon", "PyCaret"):
        print(f"On {CORES} core(s), rarecast took {total['rarecast'] / total[side]:.2f} of {side}'s time.")
    print(f"Its peak memory on births was {found['rarecast']['births']['peak_gb']:.2f} GB.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else tempfile.mkdtemp()).resolve())
