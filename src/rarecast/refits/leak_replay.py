"""What a study would have claimed had it rebalanced before splitting. These figures are wrong on purpose.

It works on its own copy of the rows, after the study is settled, and nothing else reads its results.
"""

from dataclasses import replace

import numpy as np

from rarecast.engine.splits import cross_validation
from rarecast.engine.task import Task
from rarecast.errors import CannotFitError
from rarecast.methods.fit_plan import FitPlan, Preparing, Rebalancing
from rarecast.methods.seeds import seed_for
from rarecast.methods.training_fold import Fold, Rows
from rarecast.model.links import by_target
from rarecast.recipe.predictor import Predictor
from rarecast.results.refits import Replay
from rarecast.selection.contest import Contest
from rarecast.selection.crossfit import Risks
from rarecast.selection.fitted import FittedCandidate
from rarecast.selection.scorecard import Scorecard
from rarecast.stats.estimate import defined

__all__ = ["replay_leak"]

_METRICS = ("auroc", "auprc", "sensitivity", "specificity", "ppv", "f1", "accuracy")
_FOLDS = 5


def replay_leak(contest: Contest, raw_cards: dict[FittedCandidate, Scorecard]) -> list[Replay]:
    """Class weights move no rows, so they have no such leak. Searches are not replayed."""
    seed = seed_for(contest.spec.seed, "replay")
    everyone = Fold(contest.queue.data, np.arange(len(contest.cohort.outcome.y)), seed)
    replays = []
    for entry, card in raw_cards.items():
        plan = entry.candidate.plan
        if entry.parts or plan.search or plan.rebalancing.name in ("none", "weights"):
            continue
        if leaked := _leaked(contest, everyone, plan, seed):
            honest = {name: defined(card.point[name][-1]) for name in _METRICS}
            replays.append(Replay(entry.candidate.id, leaked, honest))
    return replays


def _leaked(contest: Contest, everyone: Fold, plan: FitPlan, seed: int) -> dict[str, float | None] | None:
    try:
        # A tree takes copies as rows and holds none back.
        rebalanced = everyone.training(FitPlan("tree", {}, plan.preparing, plan.rebalancing))
    except CannotFitError:
        return None
    columns = tuple(Predictor(str(place), "numeric", "") for place in range(len(rebalanced.columns)))
    data = Rows(rebalanced.design.astype(np.float64), rebalanced.y, rebalanced.classes, columns)
    impute = "native" if plan.preparing.impute == "native" else "median"
    plain = replace(plan, preparing=Preparing(tuple(range(len(columns))), impute), rebalancing=Rebalancing())
    splits = cross_validation(data, np.arange(len(data.y)), _FOLDS, 1, seed)
    outcomes = replace(contest.queue, data=data).run([Task(split, plain) for split in splits], "Replaying the leak")
    event = by_target(data.y, data.classes)
    raw = np.empty((1, *event.shape))
    for split, done in zip(splits, outcomes, strict=True):
        if done.risk is None:
            return None
        raw[0, split.test] = done.risk
    flagged = Risks(raw, raw.astype(np.float32), raw > 1).raw_flagged
    return {name: defined(values[-1]) for name, values in Scorecard(event, raw, flagged, None, _METRICS).point.items()}
