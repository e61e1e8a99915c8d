import json

import numpy as np
import polars as pl
import pytest
from pytest import approx

from rarecast.stats.cox import fit_cox, fit_fine_gray


@pytest.fixture(scope="module")
def from_r(r_files):
    return json.loads((r_files / "time_to_event/expected.json").read_text())


def design_of(table):
    return table.select("age", "male", "marker", two=pl.col("stage") == "II", three=pl.col("stage") == "III").to_numpy()


@pytest.fixture(scope="module")
def cohort(r_files):
    table = pl.read_csv(r_files / "time_to_event/surv_cohort.csv")
    return design_of(table), table["time"].to_numpy(), table["status"].to_numpy()


def assert_agrees(fit, expected):
    assert fit.converged
    assert fit.coefficients == approx(list(expected["coef"].values()), abs=1e-6)
    assert np.sqrt(fit.covariance.diagonal()) == approx(list(expected["se"].values()), abs=1e-6)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_matches_r(cohort, from_r, ties):
    design, time, status = cohort
    causes = from_r["cohort"][f"cause_specific_{ties}"]
    cases = [(status > 0, from_r["cohort"][f"cox_{ties}"]), *((status == k, causes[f"cause{k}"]) for k in (1, 2))]
    for event, expected in cases:
        fit = fit_cox(design, time, event, ties=ties)
        assert_agrees(fit, expected)
        assert (fit.null_log_likelihood, fit.log_likelihood) == approx((expected["loglik_null"], expected["loglik"]))
        assert fit.baseline([12, 36, 60]) == approx(expected["baseline_cumhaz"], rel=1e-6)


def test_fine_gray_matches_r(cohort, from_r):
    fit, expected = fit_fine_gray(*cohort), from_r["cohort"]["fine_gray"]
    assert_agrees(fit, expected)
    patients = design_of(pl.DataFrame(from_r["cohort"]["new_patients"]))
    risks = [-np.expm1(-fit.baseline([12, 36, 60], at=each)) for each in patients]
    assert np.array(risks) == approx(np.array(expected["risk"]), abs=1e-6)


@pytest.mark.parametrize("name", ["surv_plain", "surv_competing", "surv_ties", "surv_ties_competing"])
def test_the_slope_on_the_hazard_scale_matches_r(r_files, from_r, name):
    time, status, risk, _ = pl.read_csv(r_files / f"time_to_event/{name}.csv").to_numpy().T
    horizon, expected = from_r["predictions"][name]["horizon"], from_r["predictions"][name]["risk"]
    rows = np.log(-np.log1p(-risk))[:, None], np.minimum(time, horizon), np.where(time > horizon, 0, status)
    fit, slope = (fit_fine_gray if "competing" in name else fit_cox)(*rows), expected["calibration_slope"]["hazard"]
    assert (fit.coefficients[0], fit.covariance[0, 0] ** 0.5) == approx((slope["est"], slope["se"]), abs=1e-6)


def breslow(design, time, status, **options):
    return fit_cox(design, time, status == 1, ties="breslow", **options)


@pytest.mark.parametrize("fit", [breslow, fit_fine_gray])
def test_a_weight_is_the_same_as_copies_of_one_patient(cohort, fit):
    weights = np.random.default_rng(0).integers(0, 4, 500)
    rows = np.repeat(np.arange(500), weights)
    weighted, copied = fit(*cohort, weights=weights), fit(*(each[rows] for each in cohort), patient=rows)
    assert weighted.coefficients == approx(copied.coefficients)
    assert weighted.covariance == approx(copied.covariance)
    assert weighted.baseline([5, 50]) == approx(copied.baseline([5, 50]))


def test_the_sandwich_with_efrons_ties_is_the_infinitesimal_jackknife(cohort):
    design, time, status = (each[:60] for each in cohort)
    fit = fit_cox(design, time, status > 0, weights=np.ones(60))
    nudged = [fit_cox(design, time, status > 0, weights=1 + 1e-4 * row).coefficients for row in np.eye(60)]
    influence = (np.array(nudged) - fit.coefficients) / 1e-4
    assert fit.covariance == approx(influence.T @ influence, rel=0.01, abs=1e-5)


def test_units_aliases_and_constants_change_no_hazard_ratio(cohort):
    design, time, status = cohort
    wide = np.column_stack([design * [1e6, 1, 1e-6, 1, 1] + [1e9, 0, 0, 0, 0], 1 - design[:, 3:].sum(axis=1)])
    wide = np.column_stack([wide, np.full(500, 0.1)])
    plain, fit = fit_cox(design, time, status > 0), fit_cox(wide, time, status > 0)
    assert fit.converged and fit.coefficients[-1] == 0
    assert (wide - wide[0]) @ fit.coefficients == approx((design - design[0]) @ plain.coefficients, abs=1e-6)


def test_separation_is_reported_and_a_prior_cures_it(cohort):
    design, time, status = cohort
    for column in ((status == 0) & (time > 30), -time):
        separated = np.column_stack([design, column])
        fit = fit_cox(separated, time, status > 0)
        assert not fit.converged and np.isfinite(fit.coefficients).all()
        held = fit_cox(separated, time, status > 0, prior_precision=np.full(6, 50))
        assert held.converged and held.score() == approx(50 * held.coefficients, abs=1e-3)


def test_without_columns_the_baseline_is_nelson_aalens_and_without_events_it_is_zero():
    time = np.array([0, 1, 2, 3])
    assert fit_cox(np.empty((4, 0)), time, [1, 0, 1, 0]).baseline([0, 1, 2]) == approx([1 / 4, 1 / 4, 3 / 4])
    for fit in (fit_cox(time[:, None], time, np.zeros(4)), fit_fine_gray(time[:, None], time, [0, 2, 0, 2])):
        assert not fit.converged and fit.baseline([3]) == 0 and fit.covariance == 0
