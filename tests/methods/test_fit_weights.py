"""Fit weights reach every rebalancer, learner and tuning score."""

from dataclasses import replace

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from sklearn.linear_model import LogisticRegression

from rarecast.catalogue.models import MODELS
from rarecast.cohort.dataset import Dataset
from rarecast.methods.fit_plan import FitPlan, Preparing, Rebalancing, Search
from rarecast.methods.learners import table
from rarecast.methods.learners.stopping import Stopper
from rarecast.methods.rebalancers import BUILDERS, rebalance
from rarecast.methods.training_fold import Fold
from rarecast.methods.trial_scores import FOLD_SCORES
from rarecast.methods.trials import Option, Trials
from rarecast.recipe.predictor import Predictor
from rarecast.stats.outcome import Outcome


def weighted_and_doubled(training):
    """Every third row counts twice: by its weight, and by being there twice."""
    times = 1 + (np.arange(len(training.y)) % 3 == 0)
    return replace(training, weights=times * 1.0), training.take_rows(np.repeat(np.arange(len(times)), times))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("rebalancer", ["none", "weights"])
@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("logistic", {}),
        ("logistic", {"penalty": "none"}),
        ("lasso", {}),
        ("adaboost", {"n_estimators": 30}),
        ("gbm", {"n_estimators": 20, "min_samples_leaf": 1, "max_depth": 2}),
        ("xgboost", {"subsample": 1.0}),
    ],
)
def test_a_weight_of_two_fits_the_same_as_a_doubled_row(sample, fitted, model, settings, rebalancer, classes):
    training = sample(classes=classes, levels=30)
    weighted, doubled, plain = (
        fitted(model, rebalance(each, Rebalancing(rebalancer), 0), **settings).probabilities(training.design)
        for each in (*weighted_and_doubled(training), training)
    )
    np.testing.assert_allclose(weighted, doubled, atol=1e-4)
    assert np.abs(weighted - plain).max() > 0.005


def test_the_users_own_classifier_is_given_the_weights(sample):
    plan = FitPlan("own", {}, Preparing(()), estimator=LogisticRegression(tol=1e-8))
    first, second = (table.learn(plan, each, 0).form.fitted.coef_ for each in weighted_and_doubled(sample()))
    np.testing.assert_allclose(first, second, atol=1e-3)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        *((name, {}) for name in table.BUILDERS if name in MODELS and not MODELS[name].needs_times),
        ("knn", {"max_rows": 300}),
        ("svm", {"max_rows": 300}),
    ],
)
def test_every_learner_follows_the_heavier_rows(training_of, fitted, model, settings):
    """The first column raises the risk in half the rows and lowers it in the others, so the weights decide."""
    rng = np.random.default_rng(0)
    x, rising = rng.normal(size=(600, 3)), np.arange(600) % 2 == 0
    y = (np.where(rising, x[:, 0], -x[:, 0]) > 0.5).astype(np.int64)
    ends = np.array([[-1.2, 0, 0], [1.2, 0, 0]], np.float32)
    for heavy, sign in ((rising, 1), (~rising, -1)):
        low, high = fitted(model, training_of(x, y, np.where(heavy, 2, 0.1)), **settings).probabilities(ends)[:, 0]
        assert sign * (high - low) > 0.05


@pytest.mark.parametrize(
    "how",
    [
        *map(Rebalancing, BUILDERS),
        Rebalancing("own", sampler=SMOTE()),
        Rebalancing("own", sampler=RandomUnderSampler()),
    ],
    ids=lambda how: how.name,
)
def test_no_rebalancer_loses_the_weights(sample, how):
    """A weight is a straight line in the first column, so a row's position tells what it should weigh."""
    training = sample(700)
    after = rebalance(replace(training, weights=5.0 + training.design[:, 0].astype(float)), how, 0).written_out()
    ratio = after.weights / (5.0 + after.design[:, 0])
    if how.name == "weights":
        assert max(np.ptp(ratio[after.y == label]) for label in (0, 1)) < 1e-6
        assert after.shares() == pytest.approx(0.5, abs=1e-3)
    elif how.name in ("own", "svm_smote", "borderline2"):  # some new rows weigh what one nearby case does
        assert np.abs(ratio - 1).mean() < 0.02
    else:
        np.testing.assert_allclose(ratio, 1, atol=1e-5)


@pytest.mark.parametrize("metric", FOLD_SCORES)
def test_a_tuning_score_counts_a_weight_of_two_as_a_doubled_row(sample, metric):
    training = sample()
    weighted, doubled, plain = (
        FOLD_SCORES[metric](each.y == 1, 1 / (1 + np.exp(0.7 - each.design[:, 0].astype(float))), each.weights)
        for each in (*weighted_and_doubled(training), training)
    )
    assert weighted == pytest.approx(doubled, rel=1e-9)
    assert weighted != pytest.approx(plain, rel=1e-4)


def test_early_stopping_weighs_the_held_back_rows(training_of):
    watch = training_of(np.zeros((4, 1)), np.array([0, 1, 0, 1]), np.array([1, 1, 0.1, 0.1]))
    stopper = Stopper(watch, watch, patience=5)
    stopper.should_stop(1, np.array([[0.0], [0], [-3], [3]]))
    stopper.should_stop(2, np.array([[-1.0], [1], [0], [0]]))
    assert stopper.best_round == 2


class WeighedInTheFit(Outcome):
    @property
    def fit_weights(self):
        return self.weights


def test_a_fold_fits_and_tunes_with_fit_weights_and_never_with_sampling_weights(sample):
    rows = sample(weighted=True)
    predictors = tuple(Predictor(name, "numeric", name) for name in "abcde")
    plan = FitPlan("logistic", MODELS["logistic"].defaults(), Preparing(tuple(range(5))))

    def fold_of(kind, weights):
        outcome = kind.of(("no", "yes"), rows.y, weights=weights)
        return Fold(Dataset(rows.design.astype(float), predictors, outcome), np.arange(100, 400), 0)

    def score_without_predictors(fold):
        return Trials(fold, plan, Search(metric="accuracy")).score(Option(frozenset(), 0))

    np.testing.assert_array_equal(fold_of(WeighedInTheFit, rows.weights).training(plan).weights, rows.weights[100:])
    np.testing.assert_array_equal(fold_of(Outcome, rows.weights).training(plan).weights, 1)
    # Nobody is flagged, so accuracy is the non-events' share of the weight.
    halved, others = np.where(rows.y == 1, 0.5, 1), np.mean(rows.y[100:] == 0)
    assert score_without_predictors(fold_of(Outcome, halved)) == pytest.approx(others, abs=0.002)
    assert score_without_predictors(fold_of(WeighedInTheFit, halved)) == pytest.approx(
        others / (others + (1 - others) / 2), abs=0.002
    )
    assert fold_of(WeighedInTheFit, halved).data.key != fold_of(Outcome, halved).data.key
