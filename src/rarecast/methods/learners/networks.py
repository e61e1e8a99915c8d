"""Neural networks, trained by scikit-learn one epoch at a time so that the log loss can stop them."""

from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier

from rarecast.errors import CannotFitError
from rarecast.methods.learners.stopping import Stopper
from rarecast.methods.training import Learned, TrainingSet
from rarecast.model.forms import Network
from rarecast.stats.logistic import logit

__all__ = ["as_network", "network"]

_PRIOR_PRECISION = 25  # of each weight, for a class share of one in ten
_STEPS_WITHOUT_WATCH = 300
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
        alpha = _PRIOR_PRECISION * batch * shares.min() / training.real_cases
    fitted = MLPClassifier(
        tuple(settings["hidden_layers"]),
        alpha=alpha,
        batch_size=batch,
        learning_rate_init=settings["learning_rate"],
        random_state=np.random.RandomState(seed),
    )
    # The first call makes the weights. Starting at the class shares saves the epochs spent in finding them.
    fitted.partial_fit(training.design[:batch], training.y[:batch], classes=np.arange(training.classes))
    fitted.coefs_[-1] *= 0.1
    fitted.intercepts_[-1][:] = logit(shares[1:]) if training.classes == 2 else np.log(shares)

    epochs, watch = settings["max_epochs"], training.watch
    if settings["early_stopping"] and watch is None:
        epochs = min(epochs, -(-_STEPS_WITHOUT_WATCH // steps_an_epoch))
    stopper = Stopper(training, watch, patience=max(2, -(-_STEPS_OF_PATIENCE // steps_an_epoch))) if watch else None
    best = as_network(fitted)
    for done in range(1, epochs + 1):
        try:
            fitted.partial_fit(training.design, training.y, sample_weight=training.weights.astype(np.float32))
        except ValueError as error:
            raise CannotFitError("The network's weights diverged. Lower its learning_rate.") from error
        latest = as_network(fitted)
        stop = stopper is not None and watch is not None and stopper.should_stop(done, latest.output(watch.design))
        if stopper is None or stopper.best_round == done:
            best = latest
        if stop:
            break
    chosen = {"alpha": float(alpha), "batch_size": batch, "epochs": stopper.best_round if stopper else epochs}
    return Learned(best, chosen)


def as_network(fitted: MLPClassifier) -> Network:
    return Network(*(tuple(each.astype(np.float64) for each in part) for part in (fitted.coefs_, fitted.intercepts_)))
