"""Whether there were enough patients, by Riley's criteria."""

from rarecast.cohort.dataset import Dataset
from rarecast.model.arrays import Integers
from rarecast.results.evidence import Adequacy
from rarecast.selection.final_model import FinalModel
from rarecast.stats.predictions import MEAN
from rarecast.stats.sample_size import sample_size_for_study

__all__ = ["adequacy"]


def adequacy(final: FinalModel, data: Dataset, training_rows: Integers) -> Adequacy:
    """Compare the number of training rows with the sample size that Riley's criteria require for this model."""
    rows, events = len(training_rows), data.outcome.take(training_rows).rarest
    parameters, auroc = final.winner.candidate.count_parameters(data.predictors), final.estimates[MEAN]["auroc"]
    needed = sample_size_for_study(prevalence=events / rows, parameters=parameters, auroc=auroc.estimate)
    return Adequacy(rows, events, parameters, events / parameters, needed, rows >= needed.n)
