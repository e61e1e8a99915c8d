import numpy as np
import pytest

from rarecast.compare.scorecard import Scorecard, tally
from rarecast.compare.winner import choose, corrected_estimates
from rarecast.stats.bootstrap import Resamples
from rarecast.stats.logistic import expit


def contest(event, risks, metric, seed=0):
    resamples = Resamples(len(event), count=200, seed=seed)
    cards = [
        Scorecard(event[:, None], risk[None, :, None], risk[None, :, None] > 0.1, None, ["auroc", "log_loss"])
        for risk in risks
    ]
    tally(cards, resamples, lambda function, items: list(map(function, items)))
    choice = choose(cards, metric)
    return choice, cards[choice.winner], corrected_estimates(cards, choice, resamples, parameters=0)[-1]


def test_the_best_of_many_random_scores_looks_good_until_it_is_corrected():
    naive, corrected = [], []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        _, card, estimates = contest(np.arange(300) < 40, rng.random((30, 300)), "auroc", seed)
        naive.append(card.point["auroc"][-1])
        corrected.append(estimates["auroc"].estimate)
    assert np.mean(naive) > 0.58
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.02)


def graded(noises):
    rng = np.random.default_rng(0)
    truth = rng.normal(-2, 1.5, 4000)
    return rng.random(4000) < expit(truth), [expit(truth + noise * rng.normal(size=4000)) for noise in noises]


def test_a_clear_winner_keeps_its_own_figures():
    choice, card, estimates = contest(*graded([2, 0, 2]), "log_loss")
    assert choice.winner == 1
    for name, own in card.estimates(None).items():
        assert vars(estimates[name]) == pytest.approx(vars(own))


def test_the_simpler_candidate_wins_a_near_tie():
    event, (risk,) = graded([0])
    choice, _, _ = contest(event, [risk, risk + 1e-5 * (event - risk)], "log_loss")
    assert (choice.winner, choice.best) == (0, 1)
