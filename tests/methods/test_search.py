import numpy as np
import pytest
from mlxtend.feature_selection import SequentialFeatureSelector
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rarecast.catalogue.models import MODELS
from rarecast.methods.fit import fit_plan
from rarecast.methods.fold import Fold, Rows
from rarecast.methods.plan import Plan, Preparing, Search
from rarecast.recipe.predictor import Predictor


def fold_of(rows=450, width=6, *, decimals=9, factor=False):
    """Columns 0, 2 and 4 matter; with `factor`, the last is a category whose third level does too."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, width)).round(decimals)
    predictors = [Predictor(str(each), "numeric", "") for each in range(width)]
    score = x[:, 0] + 0.8 * x[:, 2] - 0.7 * x[:, 4] - 1
    if factor:
        x[:, -1], predictors[-1] = rng.integers(0, 4, rows), Predictor("c", "category", "", levels=tuple("abcd"))
        score += 3 * (x[:, -1] == 2)
    y = (score + rng.logistic(size=rows) > 0).astype(int)
    return Fold(Rows(x, y, 2, tuple(predictors)), np.arange(rows), 0)


def fit(fold, model, search, **settings):
    return fit_plan(
        fold,
        Plan(model, MODELS[model].defaults() | settings, Preparing(tuple(range(fold.data.x.shape[1]))), search=search),
    )


def inner_folds(fold):
    return [(inner.rows, test) for inner, test in fold.inner(3)]


@pytest.mark.parametrize("selector", ["forward", "backward"])
@pytest.mark.parametrize(
    ("model", "settings", "library", "metric"),
    [
        ("logistic", {"C": 1.0}, LogisticRegression(tol=1e-10), "auroc"),
        ("knn", {"n_neighbors": 9}, KNeighborsClassifier(9), "auroc"),
        ("adaboost", {"n_estimators": 8, "learning_rate": 1.0}, AdaBoostClassifier(n_estimators=8), "auprc"),
    ],
)
def test_exhaustive_selection_picks_what_mlxtend_picks(selector, model, settings, library, metric):
    fold = fold_of(360)
    scoring = {"auroc": "roc_auc", "auprc": "average_precision"}[metric]
    theirs = SequentialFeatureSelector(
        make_pipeline(StandardScaler(), library),
        "best",
        forward=selector == "forward",
        scoring=scoring,
        cv=inner_folds(fold),
    ).fit(fold.data.x, fold.data.y)
    found = fit(fold, model, Search(selector, racing=False, metric=metric), **settings).found
    tied = [each["feature_idx"] for each in theirs.subsets_.values() if each["avg_score"] == theirs.k_score_]
    assert tuple(predictor for predictor, _ in found.units) == min(tied, key=len)
    assert dict(found.score_by_size) == pytest.approx(
        {size: each["avg_score"] for size, each in theirs.subsets_.items()}, abs=1e-6
    )


def test_exhaustive_tuning_picks_what_grid_search_picks():
    fold, ks = fold_of(), [1, 5, 25, 200]
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    theirs = GridSearchCV(pipeline, {"kneighborsclassifier__n_neighbors": ks}, scoring="accuracy", cv=inner_folds(fold))
    best = theirs.fit(fold.data.x, fold.data.y).best_estimator_[-1].n_neighbors
    ours = fit(fold, "knn", Search(grid=tuple({"n_neighbors": k} for k in ks), racing=False, metric="accuracy"))
    assert ours.chosen["n_neighbors"] == ours.pipelines[0].form.k == best


@pytest.mark.parametrize("selector", ["forward", "backward", "lasso", "top_k"])
def test_every_selector_finds_the_true_predictors_by_racing(selector):
    fitted = fit(fold_of(2000, 15), "logistic", Search(selector, size=3))
    assert fitted.pipelines[0].inputs.tolist() == [0, 2, 4]


def test_racing_makes_far_fewer_fits():
    fold = fold_of(400, 30)
    racing, exhaustive = (fit(fold, "naive_bayes", Search("forward", racing=each)).found.fits for each in (True, False))
    assert exhaustive == 3 * 30 * 31 // 2
    assert racing < exhaustive / 3


def test_whole_variables_are_selected_unless_levels_are_asked_for():
    fold = fold_of(1000, factor=True)
    whole, single = (
        fit(fold, "logistic", Search("forward", size=1, over=each)).pipelines[0] for each in ("variables", "levels")
    )
    assert [column.levels for column in whole.preparation.columns] == [(0,), (1,), (2,), (3,)]
    assert [column.levels for column in single.preparation.columns] == [(2,)]
