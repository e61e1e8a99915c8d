"""Fitting the chosen candidate for use."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from rarecast.engine.queue import Queue
from rarecast.engine.splits import Split
from rarecast.engine.study_splits import Splits
from rarecast.engine.task import Task, TaskResult
from rarecast.methods.fit_plan import FitPlan
from rarecast.methods.learners.table import stops_early
from rarecast.methods.seeds import seed_for
from rarecast.selection.fitted import FittedCandidate

__all__ = ["final_plan", "fit_for_use"]

_MORE_ROUNDS = 1.15  # the final fit has more rows than any fold had, and holds none back
_PLENTY_OF_EVENTS = 10_000


def fit_for_use(members: Sequence[FittedCandidate], layout: Splits, queue: Queue, seed: int) -> list[TaskResult]:
    """With a hold-out, the model that was tested is the one that is deployed."""
    if layout.holdout is not None:
        return [TaskResult("ok", fit=each.fits[-1]) for each in members]
    everyone = Split(layout.training_rows, np.empty(0, np.int64), seed_for(seed, "final"))
    return queue.run([Task(everyone, final_plan(each), True) for each in members], "Fitting the final model")


def final_plan(entry: FittedCandidate) -> FitPlan:
    """A booster that stopped early in the folds takes its rounds from them, and so can learn from every row."""
    plan = entry.candidate.plan
    stopped = all(
        stops_early(plan.settings, min(fit.counts_before)) and "n_estimators" in fit.chosen for fit in entry.fits
    )
    if plan.search is not None or not stopped:
        return plan
    rounds = round(_MORE_ROUNDS * median(fit.chosen["n_estimators"] for fit in entry.fits))
    settings = plan.settings | entry.fits[0].chosen | {"n_estimators": rounds}
    # One fit can afford the same path in smaller steps, which is steadier while events are not plentiful.
    if plan.settings["learning_rate"] == "auto" and min(entry.fits[0].counts_before) < _PLENTY_OF_EVENTS:
        settings |= {"learning_rate": settings["learning_rate"] / 2, "n_estimators": 2 * rounds}
    return replace(plan, settings=settings)
