import numpy as np
import polars as pl
import pytest

import rarecast

QUICK = {"folds": 3, "repeats": 1, "resamples": 50, "jobs": 1, "quiet": True}


@pytest.fixture(scope="session")
def quick_study():
    plain = {"outcome": "died", "models": "logistic", "rebalance": "none", "explain": False}
    return lambda table, **settings: rarecast.run(table, **QUICK | plain | settings)


@pytest.fixture(scope="session")
def patients():
    """Invented patients, of whom about a fifth die. An honest model reaches an AUROC of about 0.75."""

    def make(rows=500, seed=0):
        rng = np.random.default_rng(seed)
        age, pulse = rng.normal(60, 14, rows).round(), rng.normal(85, 15, rows).round()
        risk = 1 / (1 + np.exp(1.6 - 0.055 * (age - 60) - 0.04 * (pulse - 85)))
        columns = {"age": age, "pulse": pulse, "sex": rng.choice(["female", "male"], rows)}
        return pl.DataFrame(columns | {"died": (rng.random(rows) < risk).astype(int)})

    return make
