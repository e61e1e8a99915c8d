"""Trees and small networks, each fitted to its own balanced subsample."""

from typing import Any

import numpy as np

from rarecast.catalogue.models import MODELS
from rarecast.methods.learners.adaboost import balanced_subsample
from rarecast.methods.learners.forests import forest
from rarecast.methods.learners.networks import network
from rarecast.methods.training import Learned, TrainingSet
from rarecast.model.forms import Average

__all__ = ["subsample_vote"]


def subsample_vote(training: TrainingSet, settings: dict[str, Any], seed: int) -> Learned:
    """Fit trees and networks. The trees together have half the vote, and the networks the other half."""
    rng = np.random.default_rng(seed)
    shape = MODELS["ann"].defaults() | {"hidden_layers": settings["hidden_layers"], "learning_rate": 0.01}
    networks = Average(
        tuple(
            network(balanced_subsample(training, rng), shape, seed + each).form for each in range(settings["networks"])
        )
    )
    if settings["trees"] == 0:
        return Learned(networks)
    bagged = MODELS["balanced_bagging"].defaults() | {"n_estimators": settings["trees"]}
    return Learned(Average((forest(training, bagged, seed, balanced=True).form, networks)))
