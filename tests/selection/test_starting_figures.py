from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from rarecast.engine.splits import Split
from rarecast.engine.study_splits import Splits
from rarecast.selection.within_folds import starting_figures
from rarecast.stats.outcome import Outcome
from rarecast.stats.predictions import Predictions

FOLD = np.arange(600) % 3
SPLITS = Splits([Split(np.flatnonzero(each != FOLD), np.flatnonzero(each == FOLD), 0) for each in range(3)])


def start(event, risk, weights=None, patient=None):
    risk = risk[None, :, None]
    predictions = Predictions.of(Outcome.of(("no", "yes"), event.astype(int), patient, weights), risk)
    fitted = SimpleNamespace(
        candidate=SimpleNamespace(members=()), members=[SimpleNamespace(rescaled=risk)], predictions=predictions
    )
    return starting_figures(fitted, SPLITS, "bayesian")["auroc"][-1]


def sample(seed):
    rng = np.random.default_rng(seed)
    event = rng.random(600) < 0.1
    return event, (rng.random(600) + 0.3 * event) / 1.3, rng.uniform(0.5, 2, 600)


@pytest.mark.parametrize("seed", range(3))
def test_patients_are_ranked_only_against_those_of_their_own_fold(seed):
    event, risk, weights = sample(seed)
    folds = [each == FOLD for each in range(3)]
    each = [roc_auc_score(event[rows], risk[rows], sample_weight=weights[rows]) for rows in folds]
    expected = np.average(each, weights=[weights[rows & event].sum() for rows in folds])
    assert start(event, risk ** (1 + FOLD), weights) == pytest.approx(expected)


def test_a_fold_without_events_is_passed_over():
    event, risk, _ = sample(0)
    event &= FOLD == 0
    assert start(event, risk) == pytest.approx(roc_auc_score(event[FOLD == 0], risk[FOLD == 0]))


def test_a_few_large_groups_are_ranked_together():
    event, risk, _ = sample(0)
    risk **= 1 + FOLD
    assert start(event, risk, patient=np.arange(600) % 6) == pytest.approx(roc_auc_score(event, risk))
