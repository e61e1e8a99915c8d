"""The evidence for a risk by a horizon, held to R and to plain calculations."""

import json
from dataclasses import asdict, astuple, replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rarecast
from rarecast.evidence.comparator import compare_with_score
from rarecast.evidence.curves import assessment_of
from rarecast.evidence.pooling import pool
from rarecast.stats.estimate import UNDEFINED
from rarecast.stats.follow_up import COMPETING, FollowUp
from rarecast.stats.observed_risk import observed_above, observed_share, pseudo_values
from rarecast.stats.outcome import Outcome
from rarecast.stats.predictions import Predictions
from rarecast.stats.small_counts import is_small

FILES = ("surv_plain", "surv_competing", "surv_ties", "surv_ties_competing")
HISTORIES = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 2)), min_size=2, max_size=25)


@pytest.fixture(scope="module")
def from_r(r_files):
    return json.loads((r_files / "time_to_event" / "expected.json").read_text())


def outcome_of(time, status, horizon, weights=None):
    follow_up = FollowUp.of(time, status, horizon, weights)
    return Outcome.of(("no", "yes"), follow_up.by_horizon(1).astype(np.int64), weights=weights, follow_up=follow_up)


def predictions_of(time, status, horizon, risk):
    risk = np.asarray(risk, float)[None, :, None]
    return Predictions.of(outcome_of(time, status, horizon), risk, risk >= 0.2, resamples=50).scored()


def cohort(rows, seed=0):
    """Simulate times, statuses and true risks by time 5, with censoring and a competing event."""
    rng = np.random.default_rng(seed)
    rate = 0.06 * np.exp(rng.normal(size=rows))
    times = np.array([rng.exponential(8, rows), rng.exponential(1 / rate), rng.exponential(20, rows)])
    return times.min(axis=0), times.argmin(axis=0), rate / (rate + 0.05) * -np.expm1(-5 * (rate + 0.05))


def aalen_johansen(time, status, horizon):
    risk, free = 0.0, 1.0
    for now in np.unique(time[time <= horizon]):
        here, at_risk = status[time == now], (time >= now).sum()
        risk, free = risk + free * (here == 1).sum() / at_risk, free * (1 - (here > 0).sum() / at_risk)
    return risk


@pytest.mark.parametrize("name", FILES)
def test_observed_risks_and_pseudo_values_match_r(name, from_r, r_files):
    r, table = from_r["predictions"][name], pl.read_csv(r_files / "time_to_event" / f"{name}.csv")
    outcome = outcome_of(table["time"].to_numpy(), table["status"].to_numpy(), r["horizon"])
    share, size = observed_share(outcome)
    assert share == pytest.approx(r["observed"]["est"], abs=1e-9)
    assert np.sqrt(share * (1 - share) / size) == pytest.approx(r["observed"]["se"], abs=1e-5)
    assert observed_share(outcome, COMPETING)[0] == pytest.approx(r["observed_competing"] or 0, abs=1e-9)
    assert pseudo_values(outcome)[:10] == pytest.approx(r["pseudo_values_first10"], abs=1e-9)


@given(HISTORIES)
def test_pseudo_values_equal_leaving_each_row_out(histories):
    time, status = np.array([*histories, (9, 0), (9, 0)]).T
    rows, without = len(time), [aalen_johansen(np.delete(time, i), np.delete(status, i), 4) for i in range(len(time))]
    plain = rows * aalen_johansen(time, status, 4) - (rows - 1) * np.array(without)
    assert pseudo_values(outcome_of(time, status, 4)) == pytest.approx(plain, abs=1e-9)


@given(HISTORIES, st.integers(0, 99))
def test_the_risk_above_a_threshold_is_that_of_those_rows_alone(histories, seed):
    rng, (time, status) = np.random.default_rng(seed), np.array(histories).T
    risk, copies = rng.integers(0, 5, len(time)) / 5, rng.integers(1, 4, len(time))
    thresholds = np.array([0.2, 0.5, 0.6, 0.9])
    shares, observed = observed_above(FollowUp.of(time, status, 4), risk, thresholds, copies.astype(float))
    time, status, risk = (np.repeat(each, copies) for each in (time, status, risk))
    for threshold, share, found in zip(thresholds, shares, observed, strict=True):
        above = risk >= threshold
        plain = aalen_johansen(time[above], status[above], 4) if (time[above] >= 4).any() else np.nan
        assert (share, found) == pytest.approx((above.mean(), plain), nan_ok=True)


def test_pseudo_values_are_not_given_where_they_would_be_biased():
    time, status, risk = cohort(300)
    outcome = outcome_of(time, status, 5)
    modelled = replace(outcome, follow_up=outcome.follow_up.reweighted(relative=risk / risk.mean()))
    found = assessment_of(Predictions.of(modelled, risk[None, :, None], resamples=20)).at_horizon
    assert found.pseudo_slope == found.pseudo_intercept == UNDEFINED
    assert found.hazard_slope.estimate > 0
    assert [each.incidence[-1] for each in found.risk_groups] == pytest.approx(
        [each.observed.estimate for each in found.risk_groups]
    )


def test_sample_sizes_for_a_time_to_event_match_pmsampsize(from_r):
    names = {"csrsquared": "r2", "nagrsquared": "nagelkerke", "timepoint": "horizon", "meanfup": "mean_follow_up"}
    for r in from_r["sample_size"]:
        found = rarecast.sample_size(**{names.get(key, key): value for key, value in r["input"].items()})
        assert (found.n, found.n_for_shrinkage, found.n_for_optimism) == (r["n"], r["n1"], r["n2"])
        assert (found.max_r2, found.events) == pytest.approx((r["max_r2"], r["events"]))
        assert astuple(found.risk) == pytest.approx((r["risk"], r["risk_lo"], r["risk_hi"]), abs=5e-4)


def test_a_c_statistic_gives_the_r2_of_a_hand_calculation():
    # By hand: D = 1.115, Royston's R2 = 0.229, O'Quigley's = 0.328, and a likelihood ratio of 64.0 from 161 events.
    found = rarecast.sample_size(rate=0.065, horizon=2, mean_follow_up=161 / 1200 / 0.065, parameters=30, auroc=0.69)
    assert found.r2 == pytest.approx(1 - np.exp(-64.0 / 1200), abs=1e-4)


@pytest.mark.parametrize(
    ("given", "setting"),
    [
        ({"horizon": None}, "horizon"),
        ({"prevalence": 0.1}, "prevalence"),
        ({"rate": 65}, "rate"),
        ({"mean_follow_up": -1}, "mean_follow_up"),
        ({"horizon": float("nan")}, "horizon"),
        ({"r2": 0.7}, "r2"),
    ],
)
def test_a_sample_size_for_a_time_to_event_refuses_impossible_input(given, setting):
    with pytest.raises(rarecast.InputError) as error:
        rarecast.sample_size(**{"rate": 0.065, "horizon": 2, "mean_follow_up": 2, "parameters": 9, "r2": 0.05} | given)
    assert error.value.setting == setting


def test_true_risks_look_calibrated_though_a_third_are_censored():
    time, status, risk = cohort(20_000)
    found = assessment_of(predictions_of(time, status, 5, risk))
    assert found.at_horizon.censored > 20_000 / 3
    assert found.calibration.ici < 0.01
    assert max(abs(each.observed - each.risk) for each in found.calibration.smooth) < 0.05
    assert max(abs(each.observed.estimate - each.risk) for each in found.calibration.bins) < 0.03
    groups = found.at_horizon.risk_groups
    for group in groups:
        rows = (risk >= (group.low or 0)) & (risk < (group.high or 1))
        assert group.at_risk == [(time[rows] >= tick).sum() for tick in range(6)]
        assert group.incidence[-1] == pytest.approx(group.observed.estimate)
        assert group.incidence[-1] == pytest.approx(group.predicted, abs=0.02)
        assert group.incidence[5] == pytest.approx(aalen_johansen(time[rows], status[rows], 0.5))
    assert len(groups) == 4


@pytest.mark.parametrize(
    ("horizon", "ticks"),
    [(120, range(0, 121, 20)), (2, [0, 0.5, 1, 1.5, 2]), (1826, [0, 365, 730, 1096, 1461, 1826]), (7, range(8))],
)
def test_numbers_at_risk_are_given_at_round_times(horizon, ticks):
    time, status, risk = cohort(100)
    assert assessment_of(predictions_of(time * horizon / 5, status, horizon, risk)).at_horizon.ticks == list(ticks)


@given(st.integers(0, 999), st.sampled_from([80, 400]))
def test_no_small_count_follows_from_the_risk_groups(seed, rows):
    time, status, risk = cohort(rows, seed)
    found = assessment_of(predictions_of(time, status, 5, risk), hide_below=11).at_horizon
    assert found.times == found.ticks
    for group in found.risk_groups:
        own = (risk >= (group.low or 0)) & (risk < (group.high or 1))
        shown = [(tick, left) for tick, left in zip(found.ticks, group.at_risk, strict=True) if left is not None]
        events = [((time <= tick) & (status == 1) & own).sum() for tick, _ in shown]
        left = [each for _, each in shown]
        assert not is_small([*left, *-np.diff(left), *np.diff(events)], 11).any()


@given(HISTORIES, st.integers(0, 99), st.sampled_from([1, 2, 50]))
def test_any_small_censored_cohort_gives_an_assessment_without_nans(histories, seed, distinct):
    time, status = np.array(histories).T
    risk = np.random.default_rng(seed).integers(0, distinct, len(time)) / max(distinct - 1, 1)
    json.dumps(asdict(assessment_of(predictions_of(time, status, 4, risk))), allow_nan=False)


def test_a_period_not_followed_to_the_horizon_gets_a_note_and_is_not_pooled():
    time, status, risk = cohort(1600)
    period = np.arange(1600) % 4
    status[(period == 3) & (time > 3)] = 0
    time[period == 3] = np.minimum(time[period == 3], 3)
    thinned = np.flatnonzero((period == 2) & (time > 4))[3:]
    time[thinned], status[thinned] = 4, 0
    judged = predictions_of(time, status, 5, risk)
    found = pool(judged, period)
    first, _, barely, late = found.groups
    assert first.observed == pytest.approx(aalen_johansen(time[period == 0], status[period == 0], 5))
    assert late.events > 10
    assert set(late.metrics.values()) == {UNDEFINED}
    assert late.note == "Nobody was followed to the horizon."
    assert "Fewer than 10 were followed" in barely.note
    assert {each.metric: each.groups for each in found.pooled}["harrell_c"] == 2
    rival = compare_with_score(judged, pl.Series("score", np.where(period == 3, risk, np.nan)))
    assert not rival.contrasts
    assert "not followed to the horizon" in rival.note
