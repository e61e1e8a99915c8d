"""Whether there were enough patients, by Riley's criteria."""

import numpy as np

from rarecast.results.evidence import Adequacy
from rarecast.selection.contest import Contest, parameters_of
from rarecast.stats.sample_size import sample_size_for_study

__all__ = ["adequacy"]


def adequacy(contest: Contest) -> Adequacy:
    cohort = contest.cohort
    y = cohort.outcome.y[contest.layout.training_rows]
    parameters = parameters_of(contest.winner, cohort)
    events = int(np.bincount(y).min())
    needed = sample_size_for_study(
        prevalence=events / len(y), parameters=parameters, auroc=contest.estimates[-1]["auroc"].estimate
    )
    return Adequacy(len(y), events, parameters, events / parameters, needed, len(y) >= needed.n)
