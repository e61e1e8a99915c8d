import json
from functools import partial

import numpy as np
import polars as pl
import pytest
from pytest import approx

from rarecast.stats.cox import fit_cox, fit_fine_gray
from rarecast.stats.cox_check import check_proportional_hazards
from rarecast.stats.cox_ridge import fit_ridge_cox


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


@pytest.mark.parametrize("fit", [breslow, fit_fine_gray])
def test_until_censors_for_the_coefficients_and_lets_the_baseline_go_on(cohort, fit):
    design, time, status = cohort
    found, cut = fit(*cohort, until=24), fit(design, np.minimum(time, 24), np.where(time > 24, 0, status))
    assert found.events == cut.events and found.log_likelihood == approx(cut.log_likelihood)
    assert found.coefficients == approx(cut.coefficients) and found.covariance == approx(cut.covariance, abs=1e-5)
    assert found.baseline([12, 24]) == approx(cut.baseline([12, 24])) and found.baseline([60]) > cut.baseline([60])


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_the_check_of_proportional_hazards_matches_r(cohort, from_r, ties):
    design, time, status = cohort
    tests = check_proportional_hazards(fit_cox(design, time, status > 0, ties=ties), [[0], [1], [2], [3, 4], range(5)])
    assert [each.p for each in tests] == approx(list(from_r["cohort"][f"cox_{ties}"]["ph_test_p"].values()), abs=1e-6)
    assert [each.degrees_of_freedom for each in tests] == [1, 1, 1, 2, 5]


def subdistribution_sample(rng, rows=400):
    """Fine and Gray's simulation, in which the subdistribution hazards are proportional."""
    x = rng.normal(size=(rows, 2))
    share = (1 - (1 - rng.random(rows)) ** np.exp(-x @ [0.6, -0.3])) / 0.4
    time = np.where(share < 1, -np.log1p(-np.minimum(share, 1 - 1e-12)), rng.exponential(1, rows))
    leaves = rng.exponential(3, rows)
    return x, np.minimum(time, leaves), np.where(leaves < time, 0, np.where(share < 1, 1, 2))


@pytest.mark.parametrize("copies", [1, 3])
def test_the_check_of_fine_gray_keeps_its_size_also_with_repeated_patients(copies):
    rng, rows = np.random.default_rng(0), np.repeat(np.arange(400), copies)
    samples = ([each[rows] for each in subdistribution_sample(rng)] for _ in range(200))
    fits = (fit_fine_gray(*each, patient=rows if copies > 1 else None) for each in samples)
    p = np.array([check_proportional_hazards(each, [[0, 1]])[0].p for each in fits])
    assert 0.015 <= (p < 0.05).mean() <= 0.09 and p.mean() == approx(0.5, abs=0.06)


def test_the_check_of_fine_gray_finds_an_effect_that_fades():
    rng = np.random.default_rng(1)
    x, time, status = subdistribution_sample(rng, 1500)
    early = rng.normal(size=1500) + ((status == 1) & (time < 0.3))
    steady, fading = check_proportional_hazards(fit_fine_gray(np.c_[x, early], time, status), [[1], [2]])
    assert fading.p < 1e-6 and steady.p > 0.01


def test_events_at_one_time_say_nothing_of_a_trend():
    fit = fit_cox(np.arange(8)[:, None] % 3, np.ones(8), np.arange(8) < 4)
    assert np.isnan(check_proportional_hazards(fit, [[0]])[0].p)


@pytest.mark.parametrize(("effect", "least", "most"), [(0, 0, 0.7), (0.5, 0.85, 1)])
def test_the_ridge_penalty_shrinks_noise_and_spares_a_signal(effect, least, most):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 30))
    fit = partial(fit_cox, x, rng.exponential(np.exp(-effect * x.sum(axis=1))), rng.random(300) < 0.7)
    assert (
        least < np.linalg.norm(fit_ridge_cox(fit, np.ones(30)).coefficients) / np.linalg.norm(fit().coefficients) < most
    )
