"""Small saved models, fitted to simulated cohorts."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import rarecast
from rarecast.api.load import Model
from rarecast.model.file import save_model
from rarecast.model.pipeline import Calibrator
from rarecast.output.package import package
from rarecast.simulate import OUTCOME, simulate, simulate_follow_up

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
def followed():
    """Patients with a follow-up in years, of whom a third are censored by year 5, and some have a competing event."""
    return simulate_follow_up(600, risk=0.25, censored=0.3, competing=0.15).table


@pytest.fixture(scope="session")
def fit_timed(fit, followed):
    timed = {"outcome": "status", "positive": "1", "follow_up": "years", "horizon": 5}

    def fit_one(*, competing=True, **settings):
        table = followed if competing else followed.with_columns(pl.col("status") % 2)
        return fit(table, **timed | ({"competing": "2"} if competing else {}) | settings)

    return fit_one


@pytest.fixture(scope="session")
def timed_file(fit_timed, tmp_path_factory):
    """A blend of Cox regressions and boosted trees, with fixed weights so that both are always in it."""
    path = tmp_path_factory.mktemp("timed") / "model.rarecast"
    cox, trees = (fit_timed(models=each).saved for each in ("cox", "xgboost"))
    members, stack = cox.function.members + trees.function.members, Calibrator(0.0, np.array([0.6, 0.4]))
    save_model(replace(cox, function=replace(cox.function, members=members, calibrators=(stack,))), path)
    return path


@pytest.fixture(scope="session")
def three_classes():
    """Gives a simulated table a third class: the oldest of those without the event."""
    ward = pl.when((pl.col(OUTCOME) == "no") & (pl.col("age") + pl.col("visit_id") % 40 > 92)).then(pl.lit("ward"))
    return lambda table: table.with_columns(ward.otherwise(OUTCOME).alias(OUTCOME))
