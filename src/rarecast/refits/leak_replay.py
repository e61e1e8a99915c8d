"""What a study would have claimed had it rebalanced before splitting. These figures are wrong on purpose.

It works on its own copy of the rows, after the study is settled, and nothing else reads its results.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rarecast.cohort.dataset import Dataset
from rarecast.engine.queue import Queue
from rarecast.engine.splits import cross_validation
from rarecast.engine.task import Task
from rarecast.errors import CannotFitError
from rarecast.methods.fit_plan import FitPlan, Preparing, Rebalancing
from rarecast.methods.seeds import seed_for
from rarecast.methods.training_fold import Fold
from rarecast.recipe.predictor import Predictor
from rarecast.results.refits import Replay
from rarecast.selection.fitted import FittedCandidate
from rarecast.selection.validator import Validator
from rarecast.stats.estimate import defined
from rarecast.stats.outcome import Outcome
from rarecast.stats.predictions import MEAN, Predictions
from rarecast.stats.thresholds import flag_likeliest

__all__ = ["replay_leak"]

_METRICS = ("auroc", "auprc", "sensitivity", "specificity", "ppv", "f1", "accuracy")
_FOLDS = 5


def replay_leak(validator: Validator, candidates: Sequence[FittedCandidate]) -> list[Replay]:
    """Cross-validate each rebalanced candidate again, wrongly rebalancing all the rows before they are split.

    Class weights move no rows, so they have no such leak. Blends and searches are not replayed, and nor are hazards.
    """
    if validator.data.outcome.follow_up is not None:
        return []
    everyone = Fold(validator.data, np.arange(len(validator.data.x)), seed_for(validator.seed, "replay"))
    replays = []
    for fitted in candidates:
        plan = fitted.candidate.plan
        if fitted.candidate.members or plan.search or plan.rebalancing.name in ("none", "weights"):
            continue
        if leaked := _leaked(validator.queue, everyone, plan):
            replays.append(Replay(fitted.candidate.id, _figures(leaked), _figures(fitted.uncalibrated)))
    return replays


def _figures(predictions: Predictions) -> dict[str, float | None]:
    return {name: defined(values[MEAN]) for name, values in predictions.points(_METRICS).items()}


def _leaked(queue: Queue, everyone: Fold, plan: FitPlan) -> Predictions | None:
    try:
        # Planning for a tree gives duplicated rows as rows, not weights, and holds none back for early stopping.
        rebalanced = everyone.training(FitPlan("tree", {}, plan.preparing, plan.rebalancing))
    except CannotFitError:
        return None
    columns = tuple(Predictor(str(place), "numeric", "") for place in range(len(rebalanced.columns)))
    outcome = Outcome(everyone.data.outcome.classes, rebalanced.y, given_fit_weights=rebalanced.weights)
    data = Dataset(rebalanced.design.astype(np.float64), columns, outcome)
    impute = "native" if plan.preparing.impute == "native" else "median"
    plain = replace(plan, preparing=Preparing(tuple(range(len(columns))), impute), rebalancing=Rebalancing())
    splits = cross_validation(outcome, np.arange(len(outcome)), _FOLDS, 1, everyone.seed)
    results = replace(queue, data=data).run([Task(split, plain) for split in splits], "Replaying the leak")
    raw = np.empty((1, *outcome.events.shape))
    for split, done in zip(splits, results, strict=True):
        if done.risk is None:
            return None
        raw[0, split.test] = done.risk
    return Predictions.of(outcome, raw, flag_likeliest(raw))
