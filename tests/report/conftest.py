import polars as pl
import pytest

import rarecast
from rarecast.simulate import OUTCOME, simulate

QUICK = {"folds": 3, "repeats": 1, "resamples": 100, "jobs": 1, "quiet": True}


@pytest.fixture(scope="session")
def quick_study():
    """Logistic regression alone, unless the settings say otherwise."""
    plain = {"outcome": OUTCOME, "models": "logistic", "rebalance": "none", "explain": False}
    return lambda table, **settings: rarecast.run(table, **QUICK | plain | settings)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="session")
def study(quick_study, folder):
    """One with every optional part, written to `folder`."""
    table = simulate(2400, prevalence=0.1).table.with_columns(
        year=2016 + pl.col("visit_id") // 801, hospital="H" + (pl.col("visit_id") % 3).cast(pl.String)
    )
    return quick_study(
        table,
        out=folder,
        models="logistic,lasso",
        rebalance="smote",
        impute="median,complete_case",
        include=["age >= 21"],
        rates_by="sex",
        site="hospital",
        time="year",
        comparator="crp",
        subgroups="sex",
        learning_curve=True,
        instability=3,
        leak_replay=True,
        explain=True,
    )
