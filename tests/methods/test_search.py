import numpy as np
import pytest
from mlxtend.feature_selection import SequentialFeatureSelector
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rarecast.catalogue.models import MODELS
from rarecast.cohort.dataset import Dataset
from rarecast.methods.fit import fit_plan
from rarecast.methods.fit_plan import FitPlan, Preparing, Search
from rarecast.methods.subset_neighbours import SubsetNeighbours
from rarecast.methods.training_fold import Fold
from rarecast.recipe.predictor import Predictor
from rarecast.stats.outcome import Outcome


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
    return Fold(Dataset(x, tuple(predictors), Outcome.of(("no", "yes"), y)), np.arange(rows), 0)


def fit(fold, model, search, **settings):
    return fit_plan(
        fold,
        FitPlan(
            model, MODELS[model].defaults() | settings, Preparing(tuple(range(fold.data.x.shape[1]))), search=search
        ),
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
    ).fit(fold.data.x, fold.data.outcome.y)
    found = fit(fold, model, Search(selector, racing=False, metric=metric), **settings).found
    tied = [each["feature_idx"] for each in theirs.subsets_.values() if each["avg_score"] == theirs.k_score_]
    assert tuple(predictor for predictor, _ in found.units) == min(tied, key=len)
    assert dict(found.score_by_size) == pytest.approx(
        {size: each["avg_score"] for size, each in theirs.subsets_.items()}, abs=1e-6
    )


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_neighbours_after_many_moves_are_those_of_a_fresh_search(power, seed):
    rng = np.random.default_rng(seed)
    queries, rows = np.split((rng.normal(size=(340, 8)) * rng.uniform(0.5, 3, 8)).astype(np.float32), [40])
    moving, parent = SubsetNeighbours(queries, rows, power), np.ones(8, bool)
    for k in rng.choice([1, 5, 60], 30):
        columns = parent ^ (rng.random(8) < 0.2) | (np.arange(8) < 3)
        found, distance = moving.nearest(columns, parent, k)
        library = NearestNeighbors(n_neighbors=k, p=power).fit(rows[:, columns])
        np.testing.assert_allclose(distance, library.kneighbors(queries[:, columns])[0], atol=1e-4)
        apart = np.linalg.norm((rows[found] - queries[:, None])[..., columns], power, axis=2)
        np.testing.assert_allclose(apart, distance, atol=1e-4)
        parent = columns if rng.random() < 0.5 else parent


def test_a_removed_column_leaves_tied_rows_tied_and_the_earliest_win():
    rows = np.column_stack([np.arange(100) % 2, np.random.default_rng(0).normal(size=100)]).astype(np.float32)
    found, distance = SubsetNeighbours(rows[:2], rows, 2).nearest(np.array([True, False]), np.ones(2, bool), 3)
    assert found.tolist() == [[0, 2, 4], [1, 3, 5]]
    assert not distance.any()


def test_exhaustive_tuning_picks_what_grid_search_picks():
    fold, ks = fold_of(), [1, 5, 25, 200]
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    theirs = GridSearchCV(pipeline, {"kneighborsclassifier__n_neighbors": ks}, scoring="accuracy", cv=inner_folds(fold))
    best = theirs.fit(fold.data.x, fold.data.outcome.y).best_estimator_[-1].n_neighbors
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
