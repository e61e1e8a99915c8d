"""Neural networks, trained by scikit-learn one epoch at a time so that the log loss can stop them."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.neural_network import MLPClassifier

from rarecast.errors import CannotFitError
from rarecast.methods.learners.stopping import Stopper
from rarecast.methods.training import Learned, TrainingSet
from rarecast.model.arrays import Design
from rarecast.model.forms import Network
from rarecast.stats.logistic import logit

__all__ = ["as_network", "network"]

_MOST_PRECISION = 25  # of the prior on each weight
_STEPS_WITHOUT_WATCH = 300
_ROWS_A_CALL = 50_000  # each call into scikit-learn checks its labels afresh
_STEPS_OF_PATIENCE = 100


def network(training: TrainingSet, settings: dict[str, Any], seed: int) -> Learned:
    rows = len(training.y)
    batch = settings["batch_size"]
    batch = min(rows, int(np.clip(rows // 30, 64, 1024)) if batch == "auto" else batch)
    steps_an_epoch = -(-rows // batch)
    shares = training.class_weights() / training.weights.sum()
    alpha = settings["alpha"]
    if alpha == "auto":
        # Copies and weights overstate the evidence in the cases, so the prior is strengthened to match.
        # With few cases a strong prior would win outright, and pull every weight to zero.
        precision = min(0.7 * np.sqrt(training.real_cases), _MOST_PRECISION)
        alpha = precision * batch * shares.min() / training.real_cases
    fitted = MLPClassifier(
        tuple(settings["hidden_layers"]),
        alpha=alpha,
        batch_size=batch,
        learning_rate_init=settings["learning_rate"],
        random_state=np.random.RandomState(seed),
    )
    # The first call makes the weights. Starting at the class shares saves the epochs spent in finding them.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        fitted.partial_fit(training.design[:batch], training.y[:batch], classes=np.arange(training.classes))
    fitted.coefs_[-1] *= 0.1
    fitted.intercepts_[-1][:] = logit(shares[1:]) if training.classes == 2 else np.log(shares)

    epochs, watch = settings["max_epochs"], training.watch
    if watch is None:
        if settings["early_stopping"]:
            epochs = min(epochs, -(-_STEPS_WITHOUT_WATCH // steps_an_epoch))
        at_a_time = max(_ROWS_A_CALL // rows, 1)
        for done in range(0, epochs, at_a_time):
            _train(fitted, training, min(at_a_time, epochs - done))
        best = as_network(fitted)
    else:
        stopper = Stopper(training, watch, patience=max(2, -(-_STEPS_OF_PATIENCE // steps_an_epoch)))
        best, epochs = _train_until_stopped(fitted, training, watch.design, stopper, epochs), stopper.best_round
    return Learned(best, {"alpha": float(alpha), "batch_size": batch, "epochs": epochs})


def _train_until_stopped(
    fitted: MLPClassifier, training: TrainingSet, watched: Design, stopper: Stopper, most: int
) -> Network:
    best = as_network(fitted)
    for done in range(1, most + 1):
        _train(fitted, training, 1)
        stop = stopper.should_stop(done, (latest := as_network(fitted)).output(watched))
        best = latest if stopper.best_round == done else best
        if stop:
            break
    return best


def _train(fitted: MLPClassifier, training: TrainingSet, epochs: int) -> None:
    """Several epochs are one shuffled pass over that many copies of the rows."""
    rows = slice(None) if epochs == 1 else np.tile(np.arange(len(training.y)), epochs)
    weights = None if (training.weights == 1).all() else training.weights[rows].astype(np.float32)
    try:
        with config_context(assume_finite=True, skip_parameter_validation=True):
            fitted.partial_fit(training.design[rows], training.y[rows].astype(np.int8), sample_weight=weights)
    except ValueError as error:
        raise CannotFitError("The network's weights diverged. Lower its learning_rate.") from error


def as_network(fitted: MLPClassifier) -> Network:
    return Network(*(tuple(each.astype(np.float64) for each in part) for part in (fitted.coefs_, fitted.intercepts_)))
