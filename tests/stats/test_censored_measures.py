"""The measures at a horizon, held to R and to plain loops."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarecast.stats.censored_errors import observed_influence
from rarecast.stats.follow_up import COMPETING, EVENT, FollowUp
from rarecast.stats.metrics import CONCORDANCES, OF_CLASSES
from rarecast.stats.outcome import Outcome
from rarecast.stats.periods import latest_time, period_ends
from rarecast.stats.predictions import Predictions

FILES = ["surv_plain", "surv_competing", "surv_ties", "surv_ties_competing"]


def judged(follow_up, risk, threshold=0.1, weights=None):
    y = follow_up.by_horizon(EVENT).astype(np.int64)
    outcome = Outcome.of(("no", "yes"), y, None, weights, follow_up)
    return Predictions.of(outcome, risk[None, :, None], risk[None, :, None] >= threshold, resamples=400)


@pytest.fixture(params=FILES, scope="module")
def case(request, r_files):
    folder = r_files / "time_to_event"
    r = json.loads((folder / "expected.json").read_text())["predictions"][request.param]
    table = pl.read_csv(folder / r["file"])
    return r, table, FollowUp.of(table["time"].to_numpy(), table["status"].to_numpy(), r["horizon"])


def simulated(seed, rows=200, *, censor=True):
    rng = np.random.default_rng(seed)
    score = rng.normal(size=rows)
    times = np.ceil([rng.exponential(20, rows), rng.exponential(12 * np.exp(-score)), rng.exponential(25, rows)])
    times[0] = times[0] if censor else np.inf
    return FollowUp.of(times.min(axis=0), times.argmin(axis=0), 6), (1 / (1 + np.exp(1 - score))).round(1) * 0.9 + 0.05


def test_weights_and_observed_risks_equal_r(case):
    r, _, follow_up = case
    horizon = np.array([r["horizon"]])
    assert follow_up.weights[:10] == pytest.approx(r["ipcw_first10"], abs=1e-9)
    assert follow_up.incidence(horizon)[0] == pytest.approx(r["observed"]["est"], abs=1e-9)
    assert follow_up.incidence(horizon, status=COMPETING)[0] == pytest.approx(r["observed_competing"] or 0, abs=1e-9)
    assert np.linalg.norm(observed_influence(follow_up)) == pytest.approx(r["observed"]["se"], abs=1e-5)


@pytest.mark.parametrize("column", ["risk", "risk_b"])
def test_measures_and_their_errors_equal_r(case, column):
    r, table, follow_up = case
    own, r = judged(follow_up, table[column].to_numpy()).scored(), r[column]
    errors = 1e-4 if "ties" in case[0]["file"] else 1e-9
    for name, theirs, tolerances in [
        ("auroc", r["auc"], (1e-9, errors)),
        ("brier", r["brier"], (1e-9, errors)),
        ("harrell_c", r["harrell_c"], (1e-9, 1e-9)),
        ("uno_c", r["uno_c"], (1e-9, 1e-9)),
        ("calibration_slope", r["calibration_slope"]["ipcw_logistic"], (1e-6, 1e-6)),
        ("calibration_intercept", r["calibration_intercept"]["ipcw_logistic"], (1e-6, 1e-6)),
    ]:
        assert own.point(name) == pytest.approx(theirs["est"], abs=tolerances[0]), name
        if theirs["se"] is not None:
            assert own.error(name) == pytest.approx(theirs["se"], abs=tolerances[1]), name
    found = own.estimates()
    assert found["scaled_brier"].estimate == pytest.approx(r["ipa"], abs=1e-9)
    ratio = found["observed_expected"]
    assert ratio.estimate == pytest.approx(r["oe_ratio"]["est"], abs=1e-9)
    assert [ratio.low, ratio.high] == pytest.approx([r["oe_ratio"]["lo"], r["oe_ratio"]["hi"]], abs=1e-4)
    for name in ("sensitivity", "specificity"):
        assert found[name].estimate == pytest.approx(r["net_benefit"]["0.1"][f"{name}_ipcw"], abs=1e-9)


def test_paired_differences_equal_r(case):
    r, table, follow_up = case
    first = judged(follow_up, table["risk"].to_numpy()).scored()
    gaps = first.minus(first.with_risk(table["risk_b"].to_numpy()[None, :, None]), ["auroc", "brier"])
    for name, theirs in [("auroc", r["paired"]["auc"]), ("brier", r["paired"]["brier"])]:
        assert gaps[name].difference.estimate == pytest.approx(theirs["diff"], abs=1e-9)
        assert gaps[name].standard_error == pytest.approx(theirs["se"], abs=1e-4 if "ties" in r["file"] else 1e-9)


def test_the_bootstrap_agrees_with_the_formulas(case):
    _, table, follow_up = case
    own = judged(follow_up, table["risk"].to_numpy())
    for name in ("auroc", "brier", "observed_expected", *CONCORDANCES):
        assert own.error(name) == pytest.approx(own.scored().error(name), rel=0.15), name


@given(st.integers(0, 1000))
def test_with_nobody_censored_the_measures_are_the_binary_ones(seed):
    follow_up, risk = simulated(seed, censor=False)
    timed = judged(follow_up, risk)
    plain = replace(timed, outcome=replace(timed.outcome, follow_up=None))
    assert timed.scored().estimates(OF_CLASSES) == plain.scored().estimates()


def test_survivors_whose_records_end_at_the_horizon_are_non_events():
    follow_up = FollowUp.of(np.array([3, 10, 30, 30, 30, 45]), np.array([1, 0, 1, 0, 0, 0]), 30)
    assert follow_up.weights == pytest.approx([1, 0, 1.25, 1.25, 1.25, 1.25])


def test_nothing_is_said_of_a_horizon_that_nobody_reached():
    follow_up = FollowUp.of(np.array([1, 2, 3, 4.0]), np.array([1, 0, 1, 0]), 5)
    found = judged(follow_up, np.array([0.4, 0.2, 0.3, 0.1])).scored().estimates()
    assert {name for name, each in found.items() if each.estimate is not None} == {"harrell_c"}


@given(st.integers(0, 1000), st.booleans())
def test_the_weights_add_up_to_the_cohort(seed, varies):
    follow_up, risk = simulated(seed)
    sampling = np.random.default_rng(seed).uniform(0.5, 2, len(risk))
    weights = follow_up.reweighted(sampling, np.exp(risk) if varies else None).weights
    assert np.average(weights, weights=sampling) == pytest.approx(1)


@given(st.integers(0, 1000))
def test_a_sampling_weight_of_two_is_a_doubled_row(seed):
    follow_up, risk = simulated(seed)
    copies = np.random.default_rng(seed).integers(1, 3, len(risk))
    rows = np.repeat(np.arange(len(risk)), copies)
    weighted = judged(follow_up.reweighted(copies), risk, weights=copies.astype(float))
    doubled = judged(follow_up.take(rows).reweighted(), risk[rows])
    for name in ("auroc", "brier", "observed_expected", *CONCORDANCES):
        assert weighted.point(name) == pytest.approx(doubled.point(name)), name


def test_uno_c_allows_for_censoring_that_depends_on_the_patient():
    rng = np.random.default_rng(0)
    score = rng.normal(size=40_000)
    event, lost = rng.exponential(10 * np.exp(-score)), rng.exponential(8 * np.exp(-0.8 * score))
    truth = judged(FollowUp.of(event, np.ones(len(score)), 5), risk := 1 - np.exp(-0.5 * np.exp(score)))
    seen = FollowUp.of(np.minimum(event, lost), event <= lost, 5)
    modelled = judged(seen.reweighted(relative=np.exp(0.8 * score)), risk)
    for name in ("uno_c", "auroc", "observed_expected"):
        assert modelled.point(name) == pytest.approx(truth.point(name), abs=0.012), name
    assert judged(seen, risk).point("observed_expected") < 0.9


@given(st.integers(0, 1000), st.sampled_from([0.5, 6, 15.25]))
def test_periods_rise_include_the_horizon_and_end_where_patients_are_still_followed(seed, horizon):
    follow_up = replace(simulated(seed)[0], horizon=horizon)
    ends = period_ends(follow_up)
    assert ends[0] > 0 and (np.diff(ends) > 0).all() and horizon in ends and ends[-1] == latest_time(follow_up)
    assert ends[-1] == horizon or (follow_up.time >= ends[-1]).sum() >= 10
