"""Each method beside its library at the same settings, on one core, at 2,000 and 100,000 simulated rows.

Times are the processor's, and the best of a few at the small size. Each side is called once beforehand.
Where rarecast subsamples (knn, svm, svm_smote), the library is given a subsample of the same size.
The library's RUSBoost gives up after a few rounds, so its time is scaled to as many as ours makes.

    python benchmarks/methods.py [names]
"""

import sys
import time
import warnings
from dataclasses import replace

import numpy as np
from harness import print_table
from imblearn import combine, ensemble, over_sampling, under_sampling
from imblearn.pipeline import make_pipeline
from public_tables import TABLES, simulated_registry
from sklearn import ensemble as forests
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline as plain_pipeline
from sklearn.preprocessing import SplineTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from rarecast.catalogue.models import MODELS
from rarecast.cohort.build import build_cohorts
from rarecast.methods.fit_plan import FitPlan, Preparing, Rebalancing
from rarecast.methods.imputers import fit_preparation
from rarecast.methods.learners.table import learn
from rarecast.methods.library_samplers import SVM_SMOTE_ROWS
from rarecast.methods.rebalancers import rebalance
from rarecast.methods.subsample import capped
from rarecast.methods.training_fold import Fold
from rarecast.spec.data import DataSpec

TREES = {"n_estimators": 20}
LEAF = {"min_samples_leaf": 20}
BAGS = {**TREES, **LEAF, "max_samples": 0.3}
BOOSTING = {
    "n_estimators": 100,
    "max_depth": 4,
    "learning_rate": 0.08,
    "colsample_bynode": 0.25,
    "subsample": 0.7,
    "max_bin": 64,
}
EPOCHS = {"max_epochs": 10, "early_stopping": False, "batch_size": 500, "alpha": 0.1}


def network(*layers):
    return MLPClassifier(layers, max_iter=10, batch_size=500, alpha=0.1, learning_rate_init=0.002)


# Our settings, and the library's estimator for the same. subsample_vote has no library.
LEARNERS = {
    "logistic": ({"C": 1.0}, lambda n: LogisticRegression(max_iter=1000)),
    "lasso": ({"lambda": 0.002}, lambda n: LogisticRegression(l1_ratio=1, C=1 / (0.002 * n), solver="liblinear")),
    "spline_logistic": ({}, lambda n: plain_pipeline(SplineTransformer(n_knots=3), LogisticRegression(max_iter=1000))),
    "naive_bayes": ({}, lambda n: GaussianNB()),
    "tree": (LEAF, lambda n: DecisionTreeClassifier(max_depth=6, **LEAF)),
    "random_forest": (BAGS, lambda n: forests.RandomForestClassifier(**BAGS)),
    "bagging": (BAGS, lambda n: forests.BaggingClassifier(DecisionTreeClassifier(**LEAF), max_samples=0.3, **TREES)),
    "adaboost": (TREES, lambda n: forests.AdaBoostClassifier(learning_rate=0.5, **TREES)),
    "gbm": (TREES | LEAF, lambda n: forests.GradientBoostingClassifier(max_features=0.4, **TREES, **LEAF)),
    "xgboost": (BOOSTING, lambda n: XGBClassifier(n_jobs=1, reg_lambda=10, **BOOSTING)),
    "knn": ({"n_neighbors": 50}, lambda n: KNeighborsClassifier(50)),
    "svm": ({}, lambda n: SVC()),
    "mlp": (EPOCHS, lambda n: network(100, 100)),
    "ann": (EPOCHS, lambda n: network(32, 32)),
    "balanced_forest": (
        BAGS | {"max_samples": 1.0},
        lambda n: ensemble.BalancedRandomForestClassifier(**TREES, **LEAF),
    ),
    "balanced_bagging": (
        BAGS | {"max_samples": 1.0},
        lambda n: ensemble.BalancedBaggingClassifier(DecisionTreeClassifier(**LEAF), **TREES),
    ),
    "easy_ensemble": ({"subsamples": 3}, lambda n: ensemble.EasyEnsembleClassifier(3)),
    "rusboost": (TREES, lambda n: ensemble.RUSBoostClassifier(learning_rate=0.3, random_state=0, **TREES)),
    "subsample_vote": ({}, None),
}
SAMPLERS = {
    "weights": lambda x, y: compute_sample_weight("balanced", y),
    "undersample": under_sampling.RandomUnderSampler().fit_resample,
    "oversample": over_sampling.RandomOverSampler().fit_resample,
    "smote": over_sampling.SMOTE().fit_resample,
    "smotenc": lambda x, y: over_sampling.SMOTENC(np.isin(x, (0, 1)).all(axis=0).tolist()).fit_resample(x, y),
    "borderline1": over_sampling.BorderlineSMOTE().fit_resample,
    "borderline2": over_sampling.BorderlineSMOTE(kind="borderline-2").fit_resample,
    "svm_smote": lambda x, y: over_sampling.SVMSMOTE(
        sampling_strategy={1: int(y[:SVM_SMOTE_ROWS].sum() + len(y) - 2 * y.sum())}
    ).fit_resample(x[:SVM_SMOTE_ROWS], y[:SVM_SMOTE_ROWS]),
    "adasyn": over_sampling.ADASYN().fit_resample,
    "kmeans_smote": lambda x, y: over_sampling.KMeansSMOTE(
        k_neighbors=5, cluster_balance_threshold=1.1 * y.mean(), density_exponent=1.0, random_state=0
    ).fit_resample(x, y),
    "safe_level_smote": None,
    "smote_tomek": combine.SMOTETomek().fit_resample,
    "smote_enn": combine.SMOTEENN().fit_resample,
    "smote_undersample": lambda x, y: make_pipeline(
        over_sampling.SMOTE(sampling_strategy=np.sqrt(y.sum() / (1 - y).sum())), under_sampling.RandomUnderSampler()
    ).fit_resample(x, y),
}


def seconds(work, times):
    found = []
    for _ in range(times):
        start = time.process_time()
        work()
        found.append(time.process_time() - start)
    return min(found)


def data_of(table):
    return build_cohorts(DataSpec(outcome="event"), table)[0].data


def training_of(rows):
    fold = Fold(data_of(simulated_registry(rows)), np.arange(rows), 0)
    return fold.training(FitPlan("logistic", {}, Preparing(tuple(range(54)))))


def sides(name, training):
    """Our work and the library's. A fresh copy of the training set has no bins yet, so binning is timed."""
    if name in SAMPLERS:
        library = SAMPLERS[name]
        return lambda: rebalance(training, Rebalancing(name), 0), library and (
            lambda: library(training.design, training.y)
        )
    settings, library = LEARNERS[name]
    plan = FitPlan(name, MODELS[name].defaults() | settings, Preparing(()))
    given, new = capped(training, plan.settings.get("max_rows", 10**9), 0), training.design[:2000]
    if name == "knn":  # its work is in predicting
        return lambda: learn(plan, training, 0).form.probabilities(
            new
        ), lambda: library(0).fit(given.design, given.y).predict_proba(new)
    return lambda: learn(plan, replace(training), 0), library and (
        lambda: library(len(given.y)).fit(given.design, given.y)
    )


def cell(name, training, times):
    ours, theirs = sides(name, training)
    own = seconds(ours, times)
    share_done = len(theirs().estimators_) / TREES["n_estimators"] if name == "rusboost" else 1
    return [f"{own:.3g} s", f"{seconds(theirs, times) / share_done / own:.2f}x" if theirs else "no library"]


def mice():
    """A tenth of bacteraemia's known values are masked. Errors are in standard deviations."""
    data = data_of(TABLES["bacteraemia"]())
    masked = ~np.isnan(data.x) & (np.random.default_rng(0).random(data.x.shape) < 0.1)
    masked[:, [each.kind == "category" for each in data.predictors]] = False
    x, how = np.where(masked, np.nan, data.x), Preparing(tuple(range(data.x.shape[1])), "mice")
    for name, impute in [
        ("mice", lambda: fit_preparation(x, data.predictors, how).impute(x)[0].T),
        ("IterativeImputer", lambda: IterativeImputer().fit_transform(x)),
    ]:
        start = time.process_time()
        error = ((impute() - data.x) / np.nanstd(data.x, axis=0))[masked]
        print(
            f"{name}: {time.process_time() - start:.1f} s, "
            f"RMSE {np.sqrt(np.mean(error**2)):.3f}, MAE {np.abs(error).mean():.3f}"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    asked = sys.argv[1:] or [*LEARNERS, *SAMPLERS, "mice"]
    small, large = training_of(2000), training_of(100_000)
    with threadpool_limits(1):
        rows = ([name, *cell(name, small, 6), *cell(name, large, 1)] for name in asked if name != "mice")
        print_table(["method", "2,000 rows", "against the library", "100,000 rows", "against the library"], rows)
        if "mice" in asked:
            mice()
