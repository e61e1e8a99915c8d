"""Logistic, LASSO and spline fits against glm, glmnet and rms."""

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def table(r_files):
    return pl.read_csv(r_files / "cohort.csv")


@pytest.fixture
def design(table, expected):
    """R's design: complete rows, and a column for each term but the intercept."""
    reference = expected["cohort"]["logistic"]
    complete = table.drop_nulls(reference["predictors"])
    terms = [term.partition("=") for term in list(reference["terms"])[1:]]
    columns = [complete[name] == level if level else complete[name] for name, _, level in terms]
    return np.column_stack(columns).astype(float), complete["y"].to_numpy()


def coefficients(form):
    return np.r_[form.intercept, form.coefficients[:, 0]]


def test_unpenalised_logistic_matches_glm(design, expected, fitted, training_of):
    theirs = [term["coef"] for term in expected["cohort"]["logistic"]["terms"].values()]
    np.testing.assert_allclose(
        coefficients(fitted("logistic", training_of(*design), penalty="none")), theirs, atol=1e-6
    )


@pytest.mark.parametrize("penalty", ["0.02", "0.005"])
def test_lasso_matches_glmnet(design, expected, fitted, training_of, penalty):
    theirs = np.array(list(expected["cohort"]["lasso"][penalty]["coef"].values()))
    ours = coefficients(fitted("lasso", training_of(*design), **{"lambda": float(penalty)}))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    np.testing.assert_array_equal(ours == 0, theirs == 0)


@pytest.mark.parametrize("name", ["age_3", "age_4", "bmi_4", "creatinine_5"])
def test_unpenalised_splines_match_rms(table, expected, fitted, training_of, name):
    theirs = expected["cohort"]["rcs"][name]
    rows = table.drop_nulls(theirs["variable"])
    training = training_of(rows.select(theirs["variable"]).to_numpy(), rows["y"].to_numpy())
    form = fitted("spline_logistic", training, knots=len(theirs["knots"]), transform="none", penalty="none")
    np.testing.assert_allclose(form.curves[0].knots, theirs["knots"], rtol=1e-6)
    grid = np.array(theirs["grid"], np.float32)[:, None]
    np.testing.assert_allclose(form.probabilities(grid)[:, 0], theirs["probability"], atol=1e-6)
