"""How the time and memory of a cohort's description grow, on simulated tables of 50 predictors.

Forty are continuous, with no two values equal, and ten are categories. Half of each kind are 10% blank at random, so
nearly every row has a pattern of its own. Reading the file is not timed. Memory is what is allocated beyond the
cohort itself, measured in a second call.

    python benchmarks/describe.py
"""

import time
import tracemalloc

import numpy as np
import polars as pl

from rarecast.cohort.cohort import Cohort
from rarecast.cohort.description import describe_cohort
from rarecast.recipe.predictor import Predictor

NUMBERS, CATEGORIES, LEVELS = 40, 10, ("a", "b", "c", "d")


def simulated_cohort(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, NUMBERS + CATEGORIES))
    x[:, NUMBERS:] = rng.integers(len(LEVELS), size=(rows, CATEGORIES))
    y = (rng.logistic(size=rows) < x[:, 0] + x[:, 1] - 3.5).astype(np.int64)
    for column in x.T[::2]:
        column[rng.random(rows) < 0.1] = np.nan
    predictors = [Predictor(f"number_{i}", "numeric", f"number {i}") for i in range(NUMBERS)]
    predictors += [Predictor(f"category_{i}", "category", f"category {i}", levels=LEVELS) for i in range(CATEGORIES)]
    return Cohort("event", ("no", "yes"), y, tuple(predictors), x, np.arange(1, rows + 1), pl.DataFrame({"event": y}))


def main():
    print("rows       time      cohort  extra memory")
    for rows in (100_000, 300_000, 1_000_000):
        cohort = simulated_cohort(rows)
        start = time.perf_counter()
        describe_cohort(cohort)
        seconds = time.perf_counter() - start
        tracemalloc.start()
        describe_cohort(cohort)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{rows:<10,} {seconds:4.2f} s  {cohort.x.nbytes / 1e6:5.0f} MB  {peak / 1e6:9.0f} MB")


if __name__ == "__main__":
    main()
