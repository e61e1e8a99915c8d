"""Small saved models, fitted to simulated cohorts."""

import polars as pl
import pytest

import rarecast
from rarecast.api.load import Model
from rarecast.model.file import save_model
from rarecast.output.package import package
from rarecast.simulate import OUTCOME, simulate

QUICK = {
    "outcome": OUTCOME,
    "rebalance": "none",
    "folds": 2,
    "repeats": 1,
    "resamples": 50,
    "explain": False,
    "jobs": 1,
}


@pytest.fixture(scope="session")
def training():
    return simulate(700, prevalence=0.15, signal=1.3).table


@pytest.fixture(scope="session")
def new_patients():
    return simulate(400, prevalence=0.15, signal=1.3, seed=1).table


@pytest.fixture(scope="session")
def study_of():
    return lambda table, **settings: rarecast.run(table, quiet=True, **QUICK | {"models": "logistic"} | settings)


@pytest.fixture(scope="session")
def fit(study_of):
    return lambda table, **settings: Model(package(study_of(table, **settings).finished))


@pytest.fixture(scope="session")
def blend_study(study_of, training):
    study = study_of(training, models="spline_logistic,xgboost,blend", primary="blend", seed=7)
    assert len(study.results.final.members) == 2
    return study


@pytest.fixture(scope="session")
def model_file(blend_study, tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "model.rarecast"
    save_model(package(blend_study.finished), path)
    return path


@pytest.fixture(scope="session")
def three_classes():
    """Gives a simulated table a third class: the oldest of those without the event."""
    ward = pl.when((pl.col(OUTCOME) == "no") & (pl.col("age") + pl.col("visit_id") % 40 > 92)).then(pl.lit("ward"))
    return lambda table: table.with_columns(ward.otherwise(OUTCOME).alias(OUTCOME))
