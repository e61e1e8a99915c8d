"""Rule 1: nothing that is fitted for a fold can depend on that fold's test rows."""

from dataclasses import replace

import numpy as np
import pytest

from rarecast.catalogue.models import MODELS
from rarecast.cohort.build import build_cohorts
from rarecast.engine.splits import cross_validation
from rarecast.engine.task import Task, perform
from rarecast.methods.fit_plan import FitPlan, Preparing, Rebalancing, Search
from rarecast.methods.memo import Memo
from rarecast.model.plain import to_plain
from rarecast.simulate import OUTCOME, simulate
from rarecast.spec.data import DataSpec


@pytest.fixture(scope="module")
def data():
    return build_cohorts(DataSpec(outcome=OUTCOME), simulate(2000, prevalence=0.25).table)[0].data


def scrambled(data, rows):
    x, y, rng = data.x.copy(), data.outcome.y.copy(), np.random.default_rng(0)
    numeric = [each.kind == "numeric" for each in data.predictors]
    x[rows] = rng.permuted(x[rows], axis=0) * np.where(numeric, 7, 1)
    x[rows[::3], 0] = np.nan
    y[rows] = 1 - y[rows]
    return replace(data, x=x, outcome=replace(data.outcome, y=y))


@pytest.mark.parametrize(
    ("model", "rebalance", "preparing", "search"),
    [
        ("logistic", "smote", {"impute": "mice", "components": True}, None),
        ("spline_logistic", "undersample", {"impute": "median"}, None),
        ("xgboost", "adasyn", {"impute": "category", "scaling": "minmax"}, None),
        ("random_forest", "oversample", {"impute": "native"}, None),
        ("ann", "weights", {"impute": "complete_case"}, None),
        ("lasso", "smote_enn", {}, Search("forward", size=2, grid=({"lambda": 0.1}, {"lambda": 0.01}))),
    ],
)
def test_changing_the_test_rows_changes_nothing_that_was_fitted(data, model, rebalance, preparing, search):
    split = cross_validation(data.outcome, np.arange(2000), 4, 1, seed=0)[0]
    how = Preparing(tuple(range(len(data.predictors))), **preparing)
    task = Task(
        split, FitPlan(model, MODELS[model].defaults(), how, Rebalancing(rebalance), search), keep_pipelines=True
    )

    def fitted(rows):
        return to_plain(perform(rows, task, Memo()).fit.pipelines, np.ndarray.tobytes)

    original = fitted(data)
    assert fitted(scrambled(data, split.test)) == original
    assert fitted(scrambled(data, split.train[:40])) != original
