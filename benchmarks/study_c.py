"""Study C's search beside mlxtend.

python benchmarks/study_c.py [exhaustive] [shortcuts] [full]

exhaustive: the same backward selection on a slice, by both, in this process.
shortcuts: racing on 3 inner folds against exhaustive search on 10, on slices, judged on held-out rows.
full: all 126 final models, beside the peer's time as estimated from single subsets. The table with 0.55 cases to a
control is simulated column by column from the paper's counts.
"""

import sys
import tempfile
import time
import tomllib
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import tomlkit
from harness import CORES, DATA, HERE, RARECAST, print_table, timed
from mlxtend.feature_selection import SequentialFeatureSelector
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from rarecast.catalogue.models import MODELS
from rarecast.cohort.build import build_cohorts
from rarecast.methods.fit import fit_plan
from rarecast.methods.fit_plan import FitPlan, Preparing, Search
from rarecast.methods.training_fold import Fold
from rarecast.spec.settings import Spec

SYPHILIS = DATA / "syphilis"
STUDY = tomllib.loads((HERE.parent / "examples" / "study_c_congenital_syphilis.toml").read_text())
STUDY |= {"data": str(SYPHILIS / "train.csv"), "holdout": str(SYPHILIS / "test.csv")}
# The library's estimator, and the settings that make ours the same.
LIBRARIES = {
    "tree": (DecisionTreeClassifier, {"max_depth": "none", "min_samples_leaf": 1}),
    "random_forest": (RandomForestClassifier, {"min_samples_leaf": 1, "max_samples": 1.0}),
    "adaboost": (AdaBoostClassifier, {"n_estimators": 50, "learning_rate": 1.0}),
    "gbm": (
        GradientBoostingClassifier,
        {"n_estimators": 100, "learning_rate": 0.1, "min_samples_leaf": 1, "max_features": 1.0},
    ),
    "xgboost": (
        lambda **settings: XGBClassifier(n_jobs=1, **settings),
        {
            "n_estimators": 100,
            "learning_rate": 0.3,
            "max_depth": 6,
            "colsample_bynode": 1.0,
            "subsample": 1.0,
            "reg_lambda": 1.0,
        },
    ),
    "knn": (KNeighborsClassifier, {"n_neighbors": 5}),
    "svm": (SVC, {}),
}


def training_fold(study=STUDY, seed=0):
    cohort = build_cohorts(Spec(**study))[0]
    return Fold(cohort.data, np.flatnonzero(~cohort.held_out), seed), np.flatnonzero(cohort.held_out)


def plan_of(model, inputs, search, encoding="onehot", **settings):
    preparing = Preparing(tuple(inputs), "category", encoding=encoding, scaling="minmax")
    return FitPlan(model, MODELS[model].defaults() | settings, preparing, search=search)


def processor_time(work):
    start = time.process_time()
    return work(), time.process_time() - start


def exhaustive():
    """A step or two from 14 columns for the slow models, and all the way from 25 for the quick."""

    def row(model, library, settings):
        inputs, size = (range(25), 1) if model in ("knn", "tree") else (range(14), 13 if model != "adaboost" else 12)
        fold, _ = training_fold()
        plan = plan_of(
            model, inputs, Search("backward", size, racing=False, folds=10, metric="accuracy"), "codes", **settings
        )
        fit_plan(
            training_fold()[0],
            plan_of(model, range(3), Search("backward", 2, racing=False, metric="accuracy"), **settings),
        )
        _, ours = processor_time(lambda: fit_plan(fold, plan))
        training, folds = fold.training(plan), [(inner.rows, test) for inner, test in fold.inner(10)]
        selector = SequentialFeatureSelector(library(), size, forward=False, scoring="accuracy", cv=folds)
        _, theirs = processor_time(lambda: selector.fit(training.design, training.y))
        return [model, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}x"]

    print_table(
        ["model", "rarecast, s", "mlxtend, s", "ratio"], (row(model, *each) for model, each in LIBRARIES.items())
    )


def shortcuts(slices=6, width=10):
    """Each slice is a random ten of the attributes."""
    gaps = []
    for seed, model, selector in product(range(slices), ["adaboost", "knn", "tree"], ["forward", "backward"]):
        fold, test = training_fold(seed=seed)
        inputs = sorted(np.random.default_rng(seed).choice(25, width, replace=False).tolist())
        searches = (
            Search(selector, racing=racing, folds=3 if racing else 10, metric="accuracy") for racing in (True, False)
        )
        settings = {"adaboost": {"n_estimators": 50}}.get(model, {})
        risks = [
            fit_plan(fold, plan_of(model, inputs, each, **settings)).pipelines[0].risk(fold.data.x[test])[:, 0]
            for each in searches
        ]
        racing, full = np.array(
            [
                [roc_auc_score(fold.data.outcome.y[test], each), np.mean((each > 0.5) == fold.data.outcome.y[test])]
                for each in risks
            ]
        )
        gaps.append(racing - full)
    for name, gap in zip(("AUROC", "accuracy"), np.transpose(gaps), strict=True):
        print(
            f"Held-out {name}, racing less exhaustive: {gap.mean():+.4f} "
            f"(SE {gap.std() / len(gap) ** 0.5:.4f}, {len(gap)} searches)"
        )


def simulated_sample(work):
    """826 cases and 1,502 controls. Ages are drawn from the real sample, whose counts the paper does not give."""
    rng, real = np.random.default_rng(0), pl.read_csv(SYPHILIS / "syphilis_balanced.csv")
    counts = pl.read_csv(SYPHILIS / "full_cohort_counts.csv").partition_by("attribute", as_dict=True)
    parts = []
    for code, side, rows in [(0, "positive", 826), (1, "negative", 1502)]:
        part = {"VDRL_RESULT": np.full(rows, code), "AGE": rng.choice(real.filter(VDRL_RESULT=code)["AGE"], rows)}
        drawn = {
            name: rng.choice(each["code"], rows, p=(each[side] / each[side].sum()))
            for (name,), each in counts.items()
            if name not in part
        }
        parts.append(pl.DataFrame(part | drawn))
    pl.concat(parts).with_columns(test=pl.int_range(pl.len()) % 5 == 0).write_csv(work / "simulated.csv")
    return {"data": str(work / "simulated.csv"), "holdout": "test"}


def peer_estimate(study):
    """Seconds of one core: the subsets of both selections, by ten folds, by the grid, at half the columns."""
    fold, seconds, rng = training_fold(study)[0], 0.0, np.random.default_rng(0)
    for encoding, (model, (library, _)) in product(study["encodings"], LIBRARIES.items()):
        training = fold.training(plan_of("tree", range(25), None, encoding))
        rows, width = training.design.shape
        x = training.design[:, rng.choice(width, width // 2, replace=False)]
        train = rng.random(rows) < 0.9
        for settings in ParameterGrid(study["grid"][model]):
            start = time.process_time()
            library(**settings).fit(x[train], training.y[train]).predict(x[~train])
            seconds += (time.process_time() - start) * 10 * width * (width + 1)
    return seconds


def full():
    with tempfile.TemporaryDirectory() as folder:
        work, ours, theirs = Path(folder), 0.0, 0.0
        for name, table in [("balanced", {}), ("simulated", simulated_sample(work))]:
            study = STUDY | table | {"select_over": "levels"}
            (work / "study.toml").write_text(tomlkit.dumps(study))
            ours += timed(*RARECAST, "run", work / "study.toml", "--out", work / name).seconds
            theirs += peer_estimate(study) / CORES
            print(
                f"To the end of {name}, {CORES} core(s): rarecast {ours / 60:.1f} min, "
                f"the peer about {theirs / 3600:.0f} h: {theirs / ours:.0f}x",
                flush=True,
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in [
            each for each in (exhaustive, shortcuts, full) if each.__name__ in sys.argv[1:] or len(sys.argv) == 1
        ]:
            part()
