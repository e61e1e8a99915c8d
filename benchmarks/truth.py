"""What the default study reports, beside what its saved model does on a large fresh sample. All data are simulated.

A third of the cohorts have no signal, a third a weak one and a third a strong one. Each finished cohort is added to
a file, so an interrupted run goes on from there.

    python benchmarks/truth.py truth.jsonl [cohorts for each number of events]
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_table
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

import rarecast
from rarecast.simulate import OUTCOME, simulate

EVENTS = (500, 100, 25)
SIGNALS = {"none": 0.0, "weak": 0.4, "strong": 1.0}
PREVALENCE = 0.08
FRESH_ROWS = 25_000
SEEDS_FROM = 10**6  # the factors that widen the intervals were set on lower seeds
REPLAY_ONE_IN = 10  # resampling first is so far off that a few cohorts show it


def one_cohort(events, number):
    signal, seed = list(SIGNALS)[number % 3], SEEDS_FROM + 1000 * events + number
    table = simulate(round(events / PREVALENCE), prevalence=PREVALENCE, signal=SIGNALS[signal], seed=seed).table
    replay = number % REPLAY_ONE_IN == 0
    study = rarecast.run(table, outcome=OUTCOME, seed=number, explain=False, leak_replay=replay, jobs=1, quiet=True)
    fresh = simulate(FRESH_ROWS, prevalence=PREVALENCE, signal=SIGNALS[signal], seed=10**9 + seed)
    results, risk, chance = study.results, study.model.risk(fresh.table), fresh.true_risk
    # Each fresh patient counts as an event by their true risk, so the yardstick has almost no sampling error.
    true = {
        "auroc": roc_auc_score(
            np.repeat([1, 0], FRESH_ROWS), np.tile(risk, 2), sample_weight=np.r_[chance, 1 - chance]
        ),
        "sensitivity": float(np.average(risk >= results.final.threshold, weights=chance)),
        "specificity": float(np.average(risk < results.final.threshold, weights=1 - chance)),
        "ppv": float(chance[risk >= results.final.threshold].mean()),
    }
    row = {"events": events, "number": number, "signal": signal, "o_e": float(chance.sum() / risk.sum())}
    for name, value in true.items():
        told = results.final.metrics[name]
        row |= {name: value, f"{name}_told": told.estimate, f"{name}_low": told.low, f"{name}_high": told.high}
    return row | {
        "best_of_grid": max(each.raw_metrics["auroc"].estimate for each in results.candidates if each.status == "ok"),
        "resampled_first": max(each.leaked["auroc"] for each in results.leak_replay) if replay else None,
        "claims_benefit": results.verdicts.rebalancing.helped,
    }


def summary(rows, by):
    def covers(name):
        return pl.col(name).is_between(f"{name}_low", f"{name}_high").mean()

    def width(name):
        """Against the narrowest interval of fixed width that would have covered 95% of these cohorts."""
        return (pl.col(f"{name}_high") - pl.col(f"{name}_low")).mean() / (
            2 * (pl.col(f"{name}_told") - pl.col(name)).abs().quantile(0.95)
        )

    columns = {
        "cohorts": (pl.len(), "d"),
        "AUROC bias": ((pl.col("auroc_told") - pl.col("auroc")).mean(), "+.3f"),
        "covered": (covers("auroc"), ".0%"),
        "width": (width("auroc"), ".2f"),
        "sensitivity": (pl.col("sensitivity").mean(), ".3f"),
        "covered ": (covers("sensitivity"), ".0%"),
        "width ": (width("sensitivity"), ".2f"),
        "specificity covered": (covers("specificity"), ".0%"),
        "PPV covered": (covers("ppv"), ".0%"),
        "O/E": (pl.col("o_e").mean(), ".2f"),
        "claims a benefit": (pl.col("claims_benefit").mean(), ".1%"),
        "bias, best of grid": ((pl.col("best_of_grid") - pl.col("auroc")).mean(), "+.3f"),
        "bias, resampled first": ((pl.col("resampled_first") - pl.col("auroc")).mean(), "+.3f"),
    }
    table = rows.group_by(by).agg(value.alias(name) for name, (value, _) in columns.items()).sort(by)
    styles = [""] * len(by) + [style for _, style in columns.values()]
    print_table(
        table.columns,
        [
            ["" if cell is None else format(cell, style) for cell, style in zip(row, styles, strict=True)]
            for row in table.rows()
        ],
    )
    print()


def main(path, cohorts):
    rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    done = {(row["events"], row["number"]) for row in rows}
    waiting = [(events, number) for events in EVENTS for number in range(cohorts) if (events, number) not in done]
    for row in Parallel(-1, return_as="generator_unordered")(delayed(one_cohort)(*each) for each in waiting):
        rows.append(row)
        with path.open("a") as file:
            print(json.dumps(row), file=file)
    table = pl.DataFrame(rows, infer_schema_length=None)
    summary(table, ["events"])
    summary(table, ["events", "signal"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 201)
