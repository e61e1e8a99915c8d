"""Whether there were enough patients, by Riley's criteria."""

import numpy as np

from rarecast.cohort.dataset import Dataset
from rarecast.model.arrays import Integers
from rarecast.results.evidence import Adequacy
from rarecast.selection.final_model import FinalModel
from rarecast.stats.predictions import MEAN
from rarecast.stats.sample_size import EventRate, sample_size_for_study

__all__ = ["adequacy"]


def adequacy(final: FinalModel, data: Dataset, training_rows: Integers) -> Adequacy:
    """Compare the number of training rows with the sample size that Riley's criteria require for this model.

    With a horizon, follow-up is cut there, as it is for the C statistic.
    """
    outcome, metrics = data.outcome.take(training_rows), final.estimates[MEAN]
    rows, parameters = len(outcome), final.winner.candidate.count_parameters(data.predictors)
    if (follow_up := outcome.follow_up) is None:
        events = outcome.rarest
        needed = sample_size_for_study(events / rows, parameters=parameters, auroc=metrics["auroc"].estimate)
    else:
        events, followed = int(outcome.y.sum()), float(np.minimum(follow_up.time, follow_up.horizon).sum())
        rate = EventRate(events / followed, follow_up.horizon, followed / rows)
        needed = sample_size_for_study(rate, parameters=parameters, auroc=metrics["harrell_c"].estimate)
    return Adequacy(rows, events, parameters, events / parameters, needed, rows >= needed.n)
