import numpy as np
import pytest

from rarecast.selection.final_threshold import move_thresholds
from rarecast.selection.winner import choose, corrected_estimates
from rarecast.stats.logistic import expit
from rarecast.stats.outcome import Outcome
from rarecast.stats.predictions import Predictions
from rarecast.stats.thresholds import Threshold


def predictions_of(event, risk, threshold, seed):
    return Predictions.of(
        Outcome.of(("no", "yes"), event.astype(int)), risk, risk > threshold, seed=seed, resamples=200
    )


def compare(event, risks, metric, seed=0):
    candidates = [predictions_of(event, risk[None, :, None], 0.1, seed) for risk in risks]
    choice = choose(candidates, metric)
    return choice, candidates[choice.winner], corrected_estimates(candidates, choice, parameters=0)[-1]


def test_the_best_of_many_random_scores_looks_good_until_it_is_corrected():
    naive, corrected = [], []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        _, winner, estimates = compare(np.arange(300) < 40, rng.random((30, 300)), "auroc", seed)
        naive.append(winner.point("auroc"))
        corrected.append(estimates["auroc"].estimate)
    assert np.mean(naive) > 0.58
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.02)


def graded(noises):
    rng = np.random.default_rng(0)
    truth = rng.normal(-2, 1.5, 4000)
    return rng.random(4000) < expit(truth), [expit(truth + noise * rng.normal(size=4000)) for noise in noises]


def test_a_clear_winner_keeps_its_own_figures():
    choice, winner, estimates = compare(*graded([2, 0, 2]), "log_loss")
    assert choice.winner == 1
    for name, own in winner.estimates(["auroc", "log_loss"]).items():
        assert vars(estimates[name]) == pytest.approx(vars(own))


def test_the_simpler_candidate_wins_a_near_tie():
    event, (risk,) = graded([0])
    choice, _, _ = compare(event, [risk, risk + 1e-5 * (event - risk)], "log_loss")
    assert (choice.winner, choice.best) == (0, 1)


@pytest.mark.parametrize("seed", range(5))
def test_the_corrected_figures_at_the_threshold_are_of_one_table(seed):
    rng, event = np.random.default_rng(seed), np.arange(1500) < 30
    risks = rng.random((8, 2, 1500, 1)) + 0.3 * event[:, None]
    candidates = [predictions_of(event, risk / 1.3, rng.uniform(0.2, 1) / 1.3, seed) for risk in risks]
    found = corrected_estimates(candidates, choose(candidates, "auroc"), parameters=0)[-1]
    caught, cleared = 30 * found["sensitivity"].estimate, 1470 * found["specificity"].estimate
    assert found["ppv"].estimate == pytest.approx(caught / (caught + 1470 - cleared))
    assert found["npv"].estimate == pytest.approx(cleared / (cleared + 30 - caught))
    assert found["accuracy"].estimate == pytest.approx((caught + cleared) / 1500)
    assert found["ppv"].low < found["ppv"].estimate < found["ppv"].high


def test_a_final_model_that_ranks_as_the_folds_did_adds_next_to_no_error_to_its_threshold():
    rng = np.random.default_rng(0)
    risk, trained = rng.random((2000, 1)), np.arange(2000) % 5 != np.arange(5)[:, None]
    threshold = [Threshold(0.6, "sensitivity", 0.8, True, None)]
    (alike,), (unlike,) = (
        move_thresholds(threshold, np.tile(risk, (5, 1, 1)), trained, each) for each in (risk**2, rng.random((2000, 1)))
    )
    assert alike.threshold.value == pytest.approx(0.36, abs=0.005)
    assert alike.error < 0.005 < 0.012 < unlike.error
