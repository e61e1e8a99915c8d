"""The statistics against the values that R gives, at the tolerances stated with them."""

from dataclasses import astuple

import numpy as np
import polars as pl
import pytest
from pytest import approx

from rarecast.evidence.pooling import pool
from rarecast.stats import splines
from rarecast.stats.contingency import chi_square, fisher_exact
from rarecast.stats.estimate import normal_p
from rarecast.stats.little import little_test
from rarecast.stats.logistic import expit, fit_logistic
from rarecast.stats.meta import random_effects
from rarecast.stats.net_benefit import net_benefit
from rarecast.stats.outcome import Outcome
from rarecast.stats.predictions import Predictions
from rarecast.stats.ranks import cuts
from rarecast.stats.sample_size import sample_size
from rarecast.stats.thresholds import choose_threshold

FILES = ["pred_rare", "pred_inflated", "pred_small", "pred_ties"]


def predictions_of(event, risk, threshold):
    risk = risk[None, :, None]
    return Predictions.of(Outcome.of(("no", "yes"), event.astype(int)), risk, risk >= threshold).scored()


@pytest.fixture(scope="module")
def cohort(r_files):
    return pl.read_csv(r_files / "cohort.csv")


@pytest.mark.parametrize("column", ["p_a", "p_b"])
@pytest.mark.parametrize("file", FILES)
def test_youden_net_benefit_and_standard_errors_match_r(r_files, expected, file, column):
    table, r = pl.read_csv(r_files / f"{file}.csv"), expected["predictions"][file][column]
    event, risk = table["y"].to_numpy() == 1, table[column].to_numpy()
    youden = choose_threshold(event, risk, "youden", None).value
    assert youden == approx(r["youden"]["threshold"], abs=1e-12)
    judged = predictions_of(event, risk, youden)
    at_youden = [judged.point(name) for name in ("informedness", "sensitivity", "specificity")]
    assert at_youden == approx([r["youden"][k] for k in ("j", "sensitivity", "specificity")], abs=1e-9)
    assert judged.error("auroc") == approx(r["auroc"]["se"], abs=1e-9)
    for name in ("calibration_intercept", "calibration_slope"):
        assert judged.error(name) == approx(r[name]["se"], abs=1e-6)
    assert judged.repeats[0].calibration.joint_intercept == approx(r["calibration_slope"]["joint_intercept"], abs=1e-6)
    model, everyone = net_benefit(cuts(event, risk), np.array([float(t) for t in r["net_benefit"]]))
    assert model == approx([each["model"] for each in r["net_benefit"].values()], abs=1e-9)
    assert everyone == approx([each["treat_all"] for each in r["net_benefit"].values()], abs=1e-9)


def test_chi_square_and_exact_fisher_match_r_for_any_number_of_levels(expected):
    for r in expected["cohort"]["categorical"].values():
        table = np.array([list(r["counts"][group].values()) for group in ("y0", "y1")]).T
        assert chi_square(table) == approx([r["chisq"][key] for key in ("statistic", "df", "p")], abs=1e-8)
        assert fisher_exact(table, most_tables=10**6) == approx(r["fisher_p"], rel=1e-5)


def test_logistic_regression_matches_glm(cohort, expected):
    r = expected["cohort"]["logistic"]
    rows = cohort.drop_nulls(r["predictors"]).with_columns(intercept=1)
    terms = [term.partition("=") for term in r["terms"]]
    design = np.column_stack([rows[name] == level if level else rows[name] for name, _, level in terms])
    fit = fit_logistic(design, rows["y"].to_numpy())
    errors = np.sqrt(fit.covariance.diagonal())
    assert fit.converged
    assert fit.log_likelihood == approx(r["log_likelihood"], abs=1e-6)
    assert fit.coefficients == approx([term["coef"] for term in r["terms"].values()], abs=1e-6)
    assert errors == approx([term["se"] for term in r["terms"].values()], abs=1e-6)
    assert [normal_p(z) for z in fit.coefficients / errors] == approx([t["p"] for t in r["terms"].values()], rel=1e-5)


@pytest.mark.parametrize("name", ["age_3", "age_4", "bmi_4", "creatinine_5"])
def test_splines_match_rms(cohort, expected, name):
    r = expected["cohort"]["rcs"][name]
    rows = cohort.drop_nulls(r["variable"])
    knots = splines.knots(cohort[r["variable"]].to_numpy(), int(name[-1]))
    design, grid = (
        np.column_stack([np.ones(len(x)), splines.basis(x, knots)]) for x in (rows[r["variable"]], r["grid"])
    )
    fit, line = (fit_logistic(each, rows["y"].to_numpy()) for each in (design, design[:, :2]))
    assert knots == approx(r["knots"], abs=1e-6)
    assert fit.coefficients == approx(r["coef"], abs=1e-6)
    assert expit(grid @ fit.coefficients) == approx(r["probability"], abs=1e-6)
    assert np.sqrt((grid @ fit.covariance * grid).sum(axis=1)) == approx(r["logit_se"], abs=1e-6)
    assert 2 * (fit.log_likelihood - line.log_likelihood) == approx(r["nonlinear_lr"]["statistic"], abs=1e-6)


def test_littles_test_matches_naniar(cohort, expected):
    for r in expected["cohort"]["little_mcar"].values():
        found = little_test(cohort.select(r["columns"]).to_numpy())
        assert (found.df, found.patterns, found.converged) == (r["df"], r["patterns"], True)
        assert found.statistic == approx(r["statistic"], abs=1e-3)
        assert found.p == approx(r["p"], rel=1e-3)


def test_sites_and_their_pooled_auroc_match_metafor(cohort, expected):
    sites, r = expected["cohort"]["site_auroc"]["sites"], expected["cohort"]["site_auroc"]["pooled"]["reml_knha"]
    risk = cohort["risk"].to_numpy()
    found = pool(predictions_of(cohort["y"].to_numpy() == 1, risk, 0.1), cohort["site"].to_numpy())
    for group, (label, site) in zip(found.groups, sites.items(), strict=True):
        assert (group.label, group.rows, group.events) == (label, site["n"], site["events"])
        half = 1.959963984540054 * site["se"]
        assert astuple(group.metrics["auroc"]) == approx(site["auroc"] + np.array([0, -half, half]), abs=1e-9)
    auroc = found.pooled[0]
    figures = *astuple(auroc.estimate), auroc.prediction_low, auroc.prediction_high, auroc.tau2, auroc.heterogeneity_p
    assert figures == approx([r[key] for key in ("auroc", "lo", "hi", "pi_lo", "pi_hi", "tau2", "q_p")], abs=1e-5)
    assert auroc.i2 == approx(r["i2"], abs=1e-3)
    fit = random_effects(*np.array([(site["logit"], site["logit_se"]) for site in sites.values()]).T)
    assert (fit.mean.estimate, fit.error, fit.q) == approx((r["logit"], r["logit_se"], r["q"]), abs=1e-5)


def test_sample_sizes_match_pmsampsize(expected):
    kinds = {"csrsquared": "r2", "nagrsquared": "nagelkerke", "cstatistic": "auroc"}
    for case in expected["sample_size"]:
        given = dict(case["input"])
        kind, value = kinds[given.pop("kind")], given.pop("value")
        for r in (case["package"], case["unrounded"]):
            found = sample_size(**given, r2=r["r2_cs"])
            counts = found.n_for_shrinkage, found.n_for_optimism, found.n_for_overall_risk, found.n
            assert counts == (r["n1"], r["n2"], r["n3"], r["n"])
            assert (found.events, found.events_per_parameter, found.max_r2) == approx(
                (r["events"], r["epp"], r["max_r2_cs"])
            )
        assert sample_size(**given, **{kind: value}).n == case["unrounded"]["n"]
