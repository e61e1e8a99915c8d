"""The default study of tables with notes or codes: beside AutoGluon, beside the truth, and at scale.

python benchmarks/text_and_codes.py accuracy|more_splits|shuffled|scale [folder]

`accuracy` keeps AutoGluon's risks and times in the folder, and goes on from them. Times are in processor seconds: for
AutoGluon its fitting alone, and for rarecast its whole process, report included.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import RARECAST, peer, print_table, timed
from public_tables import WITH_WORDS, simulated_registry, write_split
from sklearn.metrics import log_loss, roc_auc_score

import rarecast

SPLITS = {"injuries": 3, "korean_triage": 10, "nhamcs": 3, "diabetes": 3}
SHUFFLES = 10


def with_autogluon(folder):
    if not (kept := folder / "autogluon.seconds").exists():
        output = timed(*peer("autogluon", "with_autogluon.py"), folder, folder / "autogluon.csv").output
        kept.write_text(output.splitlines()[-2])
    return pl.read_csv(folder / "autogluon.csv")["risk"].to_numpy(), float(kept.read_text())


def with_rarecast(folder):
    shutil.rmtree(study := folder / "study", ignore_errors=True)
    seconds = timed(*RARECAST, "run", folder / "train.csv", "--outcome", "event", "--out", study).processor_seconds
    reported = json.loads((study / "results.json").read_text())["final"]["metrics"]["auroc"]["estimate"]
    return rarecast.score(study, folder / "test.csv").table["risk"].to_numpy(), seconds, reported


def mean_and_error(values):
    return f"{np.mean(values):+.4f} ({np.std(values, ddof=1) / len(values) ** 0.5:.4f})"


def accuracy(work):
    rows, seconds, optimism = [], np.zeros(2), []
    for name, splits in SPLITS.items():
        found = []
        for seed in range(splits):
            event = write_split(name, folder := work / f"{name} {seed}", seed)
            (theirs, their_seconds), (ours, our_seconds, reported) = with_autogluon(folder), with_rarecast(folder)
            scores = [score(event, risk) for score in (roc_auc_score, log_loss) for risk in (ours, theirs)]
            found.append([*scores, our_seconds, their_seconds, reported - scores[0]])
            print(name, seed, found[-1], file=sys.stderr)
        found = np.array(found)
        means, gaps = found.mean(axis=0), [found[:, 2] - found[:, 3], found[:, 6]]
        pairs = [f"{means[at]:.{digits}f} / {means[at + 1]:.{digits}f}" for at, digits in [(0, 3), (2, 4), (4, 0)]]
        rows.append([name, splits, *pairs, *map(mean_and_error, gaps)])
        seconds += means[4:6]
        optimism += list(found[:, 6])
    header = [
        "test AUROC",
        "test log loss",
        "seconds",
        "log loss less AutoGluon's (SE)",
        "reported less test AUROC (SE)",
    ]
    print_table(["rarecast / AutoGluon", "splits", *header], rows)
    print(f"rarecast took {seconds[0] / seconds[1]:.2f} of AutoGluon's time.")
    print(f"Over every split, the reported less the test AUROC was {mean_and_error(optimism)}.")


def more_splits(work):
    """rarecast alone, on further splits of the two tables where three leave the AUROC in doubt."""
    rows = []
    for name in ("injuries", "nhamcs"):
        found = []
        for seed in range(SPLITS[name], 10):
            event = write_split(name, folder := work / f"{name} {seed}", seed)
            risk, _, reported = with_rarecast(folder)
            found.append([tested := roc_auc_score(event, risk), reported - tested])
        rows.append([name, len(found), *map(mean_and_error, np.transpose(found))])
        print(rows[-1], file=sys.stderr)
    print_table(["table", "further splits", "test AUROC (SE)", "reported less test AUROC (SE)"], rows)


def shuffled(work):
    rows = []
    for name, read in WITH_WORDS.items():
        table, found = read().head(3000), []
        for seed in range(SHUFFLES):
            noise = table.with_columns(pl.col("event").shuffle(seed))
            study = rarecast.run(noise, outcome="event", explain=False, quiet=True)
            found.append(study.results.final.metrics["auroc"].estimate)
        rows.append([name, len(table), mean_and_error(found).lstrip("+")])
        print(rows[-1], file=sys.stderr)
    print_table(["outcome shuffled", "rows", "reported AUROC (SE)"], rows)


def simulated_notes(event, rng):
    """Notes of 30 made-up words, whose frequencies follow Zipf's law. A hundred words are commoner with the event."""
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = pl.Series(["".join(rng.choice(letters, rng.integers(3, 11))) for _ in range(50_000)])
    shares = 1 / np.arange(1, len(words) + 1)
    drawn = rng.choice(len(words), (len(event), 30), p=shares / shares.sum())
    tells = rng.random(len(event)) < np.where(event, 0.6, 0.1)
    drawn[tells, 7] = rng.integers(500, 600, tells.sum())
    return pl.select(pl.concat_str([words.gather(each) for each in drawn.T], separator=" ")).to_series()


def scale(work):
    table, rows = simulated_registry(250_000), []
    notes = simulated_notes(table["event"].to_numpy(), np.random.default_rng(0))
    for name, each in [("without notes", table), ("with notes", table.with_columns(note=notes))]:
        each.write_csv(work / "table.csv")
        run = timed(*RARECAST, "run", work / "table.csv", "--outcome", "event", "--out", work / name)
        size = (work / name / "model.rarecast").stat().st_size / 1e6
        rows.append([name, f"{run.processor_seconds:.0f}", f"{run.peak_gb:.1f} GB", f"{size:.1f} MB"])
    print_table(["250,000 x 54", "seconds", "peak memory", "model file"], rows)


if __name__ == "__main__":
    folder = Path(sys.argv[2] if len(sys.argv) > 2 else tempfile.mkdtemp()).resolve()
    folder.mkdir(exist_ok=True)
    {"accuracy": accuracy, "more_splits": more_splits, "shuffled": shuffled, "scale": scale}[sys.argv[1]](folder)
