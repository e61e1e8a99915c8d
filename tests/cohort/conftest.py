"""Simulated wards, and a short way to their cohort."""

import numpy as np
import polars as pl
import pytest

from rarecast.cohort.build import build_cohorts
from rarecast.spec.data import DataSpec


@pytest.fixture(scope="session")
def ward():
    """Gives independent patients, about a fifth of whom are readmitted."""

    def make(rows=800, seed=0):
        random = np.random.default_rng(seed)
        age, urea = random.normal(68, 11, rows).round(), np.exp(random.normal(1.9, 0.45, rows)).round(1)
        chance = 1 / (1 + np.exp(1.6 - 0.04 * (age - 68) - 0.9 * np.log(urea / 7)))
        return pl.DataFrame(
            {
                "age": age,
                "sex": random.choice(["woman", "man"], rows),
                "pulse": random.normal(82, 13, rows).round(),
                "urea": urea,
                "readmitted": (random.random(rows) < chance).astype(int),
            }
        )

    return make


@pytest.fixture(scope="session")
def cohort_of():
    return lambda table, **spec: build_cohorts(DataSpec(**{"outcome": "readmitted"} | spec), table)[0]
