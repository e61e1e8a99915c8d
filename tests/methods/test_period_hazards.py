"""Discrete-time hazards: the rows that a learner is given, and the risks that come of them."""

import gc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarecast.catalogue.models import MODELS
from rarecast.cohort.dataset import Dataset
from rarecast.explain.contributions import contributions
from rarecast.methods.fit import fit_plan
from rarecast.methods.fit_plan import FitPlan, Preparing, Rebalancing, Search
from rarecast.methods.learners.periods import patient_periods
from rarecast.methods.training import TrainingSet
from rarecast.methods.training_fold import Fold
from rarecast.model.forms import Regression
from rarecast.model.hazards import PeriodHazards
from rarecast.model.pipeline import Calibrator, Member, RiskFunction
from rarecast.model.preparation import DesignColumn
from rarecast.model.timing import Timing
from rarecast.recipe.predictor import Predictor
from rarecast.stats.follow_up import COMPETING, EVENT, FollowUp
from rarecast.stats.logistic import logit
from rarecast.stats.outcome import Outcome

HORIZON = 5
TIMES = np.array([0, 0.3, 1, 2.5, HORIZON, 7])
QUICK = {"n_estimators": 30, "subsamples": 3, "max_rows": 600, "networks": 1, "trees": 5, "hidden_layers": [8]}


def cohort(rows, seed=0):
    """Give exponential times to two causes and to censoring, and the true risks by `TIMES` of the first cause."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3)).round(2)
    rates = np.array([np.full(rows, 0.1), 0.04 * np.exp(x[:, 0]), 0.08 * np.exp(0.8 * x[:, 1])])
    times = rng.exponential(1 / rates)
    follow_up = FollowUp.of(times.min(axis=0), times.argmin(axis=0), HORIZON)
    outcome = Outcome.of(("no", "yes"), follow_up.by_horizon(EVENT).astype(np.int64), follow_up=follow_up)
    either = rates[1:].sum(axis=0)[:, None]
    truth = rates[1][:, None] / either * -np.expm1(-either * TIMES)
    return Dataset(x, tuple(Predictor(name, "numeric", name) for name in "abc"), outcome), truth


def fitted(data, model, rows=None, **more):
    defaults = MODELS[model].defaults()
    plan = FitPlan(
        model, defaults | {key: QUICK[key] for key in QUICK if key in defaults}, Preparing((0, 1, 2)), **more
    )
    return fit_plan(Fold(data, np.arange(len(data.x)) if rows is None else rows, 0), plan).pipelines[0]


def curves(pipeline, x):
    return pipeline.form.incidence(pipeline.preparation.design(x), TIMES)


def test_a_patient_has_a_row_for_each_period_entered_and_a_cut_one_counts_in_part():
    follow_up = FollowUp.of(np.array([0, 3, 3.5, 2, 9, 0]), np.array([1, 1, 0, 2, 1, 0]), 4)
    design, column = np.arange(6, dtype=np.float32)[:, None], DesignColumn("number", (0,), (1.0,))
    patients = TrainingSet(design, np.zeros(6, int), 2, (column,), np.ones(6), 2, follow_up=follow_up)
    rows = patient_periods(patients, np.array([2.0, 4.0]), EVENT)
    found = np.column_stack([rows.design, rows.y, rows.weights]).tolist()
    # The patient, whether it is the second period, the event and the weight.
    assert found == [
        [0, 0, 1, 1],
        [1, 0, 0, 1],
        [1, 1, 1, 1],
        [2, 0, 0, 1],
        [2, 1, 0, 0.75],
        [3, 0, 0, 1],
        [4, 0, 0, 1],
        [4, 1, 0, 1],
    ]


def test_a_folds_periods_are_freed_without_the_garbage_collector():
    fold, plan = (
        Fold(cohort(300)[0], np.arange(300), 0),
        FitPlan("logistic", MODELS["logistic"].defaults(), Preparing((0,))),
    )
    gc.disable()
    try:
        fit_plan(fold, plan)
        training = weakref.ref(fold.training(plan))
        del fold
        assert training() is None
    finally:
        gc.enable()


def test_hazards_recover_the_true_risks_at_every_time_though_periods_are_sampled():
    data, truth = cohort(40_000)
    found = curves(fitted(data, "logistic"), data.x)
    assert found[:, 0, 1:].mean(axis=0) == pytest.approx(truth[:, 1:].mean(axis=0), rel=0.06)
    assert np.abs(found[:, 0] - truth).mean() < 0.005
    observed = data.outcome.follow_up.incidence(TIMES[-2:], status=COMPETING)
    assert found[:, 1, -2:].mean(axis=0) == pytest.approx(observed, rel=0.03)


@pytest.mark.parametrize("model", sorted(MODELS.keys() - {"blend"}))
def test_every_learner_gives_risks_that_rise_add_up_and_follow_the_truth(model):
    data, truth = cohort(900)
    found = curves(fitted(data, model), data.x)
    assert (found[..., 0] == 0).all() and (np.diff(found) >= 0).all() and (found.sum(axis=1) <= 1 + 1e-12).all()
    assert found[:, 0, -2].mean() == pytest.approx(truth[:, -2].mean(), rel=0.3)
    assert np.corrcoef(found[:, 0, -2], truth[:, -2])[0, 1] > 0.5


@pytest.mark.parametrize("rebalancer", ["weights", "undersample", "oversample"])
def test_rebalancing_does_not_compound_over_the_periods(rebalancer):
    data, truth = cohort(3000)
    found = curves(fitted(data, "xgboost", rebalancing=Rebalancing(rebalancer)), data.x)
    assert found[:, 0, 3:5].mean(axis=0) == pytest.approx(truth[:, 3:5].mean(axis=0), rel=0.15)


@pytest.mark.parametrize("selector", ["forward", "lasso", "top_k", "strongest"])
def test_selection_finds_the_predictor_of_the_event(selector):
    assert fitted(cohort(1500)[0], "logistic", search=Search(selector, 1)).inputs.tolist() == [0]


def test_a_fit_reads_no_time_or_status_of_a_test_row():
    (data, _), (other, _), rows = cohort(1200), cohort(1200, seed=1), np.arange(800)
    own, theirs, is_training = data.outcome.follow_up, other.outcome.follow_up, np.arange(1200) < 800
    mixed = FollowUp.of(
        np.where(is_training, own.time, theirs.time), np.where(is_training, own.status, theirs.status), HORIZON
    )
    changed = Dataset(data.x, data.predictors, Outcome.of(("no", "yes"), mixed.by_horizon(EVENT) * 1, follow_up=mixed))
    for search in (None, Search("lasso", 2)):
        first, second = (fitted(each, "spline_logistic", rows, search=search) for each in (data, changed))
        assert np.array_equal(first.risk(data.x), second.risk(data.x))


@pytest.mark.parametrize("model", ["spline_logistic", "xgboost", "cox", "ann"])
def test_shap_values_add_up_to_the_log_odds_by_the_horizon(model):
    data, _ = cohort(2000)
    function = RiskFunction((Member((fitted(data, model),)),), (Calibrator(0.1, np.array([0.9])),))
    found = contributions(function, data.x[:40], data.x[-60:])
    assert found.base + found.values.sum(axis=1) == pytest.approx(logit(function.risk(data.x[:40])), abs=1e-5)
    sizes = np.abs(found.values).mean(axis=0).ravel()
    assert sizes[0] > 3 * sizes[2]


@given(st.integers(0, 1000), st.floats(0.1, 30))
def test_any_hazards_give_risks_that_never_fall_and_add_up_to_at_most_one(seed, spread):
    rng = np.random.default_rng(seed)
    parts = tuple(Regression(np.zeros(1), rng.normal(0, spread, (2, 1))) for _ in range(2))
    form = PeriodHazards(parts, HORIZON, np.array([1.0, HORIZON, 6]), rng.normal(size=(2, 3)), False)
    found = form.incidence(rng.normal(size=(50, 2)).astype(np.float32), TIMES)
    assert (found >= 0).all() and (np.diff(found) >= 0).all() and (found.sum(axis=1) <= 1 + 1e-12).all()


@given(st.floats(-3, 3), st.floats(0.2, 2))
def test_a_recalibrated_curve_starts_at_zero_and_passes_through_the_risk(intercept, slope):
    data, _ = cohort(300)
    pipeline = fitted(data, "logistic")
    timing = Timing(HORIZON, np.array([1.0, HORIZON, 7]), np.array([2, 1, 0.5]))
    function = RiskFunction((Member((pipeline,)),), (Calibrator(intercept, np.array([slope])),), timing)
    found = function.risk_by(data.x, TIMES)
    assert (found[:, 0] == 0).all() and (np.diff(found) >= 0).all() and (found <= 1).all()
    assert np.array_equal(found[:, -2], function.risk(data.x)[:, 0])
