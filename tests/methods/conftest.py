import numpy as np
import pytest

from rarecast.catalogue.models import MODELS
from rarecast.methods.fit_plan import FitPlan, Preparing
from rarecast.methods.learners.table import learn
from rarecast.methods.training import TrainingSet
from rarecast.model.preparation import DesignColumn


def as_training(design, y, weights=None):
    columns = tuple(DesignColumn("number", (place,), (1.0,)) for place in range(design.shape[1]))
    weights = np.ones(len(y)) if weights is None else weights
    counts = np.bincount(y)
    return TrainingSet(design.astype(np.float32), y, len(counts), columns, weights, int(counts.min()))


@pytest.fixture
def training_of():
    return as_training


@pytest.fixture
def sample():
    """A training set with unequal classes. `levels` rounds each column to about that many values."""

    def make(rows=400, width=5, classes=2, *, weighted=False, levels=None, seed=0):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(rows, width))
        x = x if levels is None else np.round(x * levels / 6) * 6 / levels
        score = x[:, 0] + np.abs(x[:, 1]) + 0.5 * x[:, 2] + rng.normal(size=rows)
        y = np.searchsorted(np.quantile(score, [0.85] if classes == 2 else [0.65, 0.88]), score)
        return as_training(x, y, rng.uniform(0.5, 2, rows) if weighted else None)

    return make


@pytest.fixture
def fitted():
    def fit(model, training, seed=0, **settings):
        return learn(FitPlan(model, MODELS[model].defaults() | settings, Preparing(())), training, seed).form

    return fit
