import json
from dataclasses import asdict, astuple

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

from rarecast.cohort import description_missing
from rarecast.cohort.cohort import Cohort
from rarecast.cohort.dataset import Dataset
from rarecast.cohort.description import describe_cohort
from rarecast.cohort.description_hiding import hidden_rows
from rarecast.errors import InputError
from rarecast.recipe.predictor import Predictor
from rarecast.simulate import OUTCOME, simulate
from rarecast.stats.outcome import Outcome

TABLE = simulate(1500, prevalence=0.1).table.drop("visit_id")


def cohort_of(table, outcome=OUTCOME, levels=None):
    predictors, columns = [], []
    for column in table.drop(outcome):
        if column.dtype == pl.String:
            known = (levels or {}).get(column.name) or column.drop_nulls().unique().sort().to_list()
            predictors.append(Predictor(column.name, "category", column.name, levels=tuple(known)))
            column = column.cast(pl.Enum(known)).to_physical()
        else:
            predictors.append(Predictor(column.name, "numeric", column.name))
        columns.append(column.cast(pl.Float64).to_numpy())
    classes, y = np.unique(table[outcome].cast(pl.String).to_numpy(), return_inverse=True)
    return Cohort(
        outcome,
        Dataset(np.column_stack(columns), tuple(predictors), Outcome.of(tuple(classes), y)),
        np.arange(y.size),
        np.arange(y.size),
        table,
    )


def named(items):
    return {item.name: item for item in items}


def test_table_one_and_littles_test_match_r(r_files, expected):
    r = expected["cohort"]
    found = describe_cohort(cohort_of(pl.read_csv(r_files / "cohort.csv").drop("id", "risk"), "y", r["levels"]))
    variables = named(found.variables)
    for name, want in r["numeric"].items():
        got = variables[name]
        for summary, group in zip(got.summaries, ("overall", "y0", "y1"), strict=True):
            figures = summary.observed, summary.missing, *astuple(summary.mean), *astuple(summary)[4:]
            keys = "n", "missing", "mean", "mean_lo", "mean_hi", "sd", "q1", "median", "q3"
            assert figures == approx([want[group][key] for key in keys], abs=1e-8)
        assert astuple(got.mean_difference) == approx([want["welch"][key] for key in ("diff", "lo", "hi")], abs=1e-8)
        assert (got.p, got.welch_p) == approx((want["mann_whitney"]["p"], want["welch"]["p"]), rel=1e-5, abs=0)
        assert got.smd == approx(want["smd"], abs=1e-9)
        assert astuple(got.odds_ratio) == approx([want["crude_or"][key] for key in ("or", "or_lo", "or_hi")], rel=1e-6)
    for name, want in r["categorical"].items():
        got = variables[name]
        for place, group in ((1, "y0"), (2, "y1")):
            assert {level.label: level.counts[place].count for level in got.levels} == want["counts"][group]
            assert got.summaries[place].missing == want["missing"][group]
        assert got.chi_square_p == approx(want["chisq"]["p"], rel=1e-5, abs=0)
        assert got.p == approx(want["fisher_p"] if want["min_expected"] < 5 else want["chisq"]["p"], rel=1e-5, abs=0)
        assert got.smd == approx(want["smd"], abs=1e-9)
        for level in got.levels[1:]:
            odds = want["crude_or"][level.label]
            assert astuple(level.odds_ratio) == approx([odds[key] for key in ("or", "or_lo", "or_hi")], rel=1e-5)
    assert found.missing.little.statistic == approx(r["little_mcar"]["all_numeric"]["statistic"], abs=1e-3)


def test_rates_and_missing_values_agree_with_the_table():
    table = TABLE.with_columns(crp=pl.when((pl.col(OUTCOME) == "yes") | (pl.col("age") > 60)).then("crp"))
    found = describe_cohort(cohort_of(table), rates_by=["smoking", "sex"])
    for rate in found.rates:
        cell = table.filter(pl.col("smoking").fill_null("(blank)") == rate.levels[0], sex=rate.levels[1])
        assert (rate.rows, rate.events) == (len(cell), (cell[OUTCOME] == "yes").sum())
    assert sum(rate.rows for rate in found.rates) == len(table)
    crp = found.missing.columns[0]
    assert (crp.name, crp.counts[0].count) == ("crp", table["crp"].null_count())
    assert crp.odds_ratio.high < 0.5
    assert found.missing.complete_rows == len(table.drop_nulls())
    assert sum(each.rows for each in found.missing.patterns) + found.missing.rows_in_other_patterns == len(table)
    assert found.missing.little.p < 1e-6


def test_a_flag_set_only_in_events_is_noted_as_separation():
    is_event = pl.col(OUTCOME) == "yes"
    table = TABLE.with_columns(shock=(is_event & (is_event.cum_sum() <= 8)).cast(pl.String))
    shock = named(describe_cohort(cohort_of(table)).variables)["shock"]
    assert shock.separation
    assert '"true"' in shock.note
    assert (shock.test, shock.levels[1].odds_ratio.estimate) == ("Fisher's exact", None)


def test_more_classes_many_levels_and_correlated_columns():
    table = TABLE.with_columns(ward=(pl.int_range(pl.len()) % 90).cast(pl.String), months=pl.col("age") * 12)
    found = describe_cohort(cohort_of(table, "arrival"), rates_by=["age"])
    variables = named(found.variables)
    assert (variables["age"].test, len(variables["age"].summaries)) == ("Kruskal-Wallis", 4)
    assert len(variables["ward"].levels) == 20
    assert "71 rarest of 90" in variables["ward"].note
    assert (
        sum(level.counts[0].count for level in variables["ward"].levels) == sum(r.events for r in found.rates) == 1500
    )
    assert [group.predictors for group in found.correlated] == [["age", "months"]]


def test_a_subsample_for_littles_test_is_stated(monkeypatch):
    monkeypatch.setattr(description_missing, "_LITTLE_CELLS", 500 * 7)
    assert describe_cohort(cohort_of(TABLE)).missing.little.note == "On a random 500 of 1,500 rows."


def test_rates_by_an_unknown_column_is_refused():
    with pytest.raises(InputError, match='Did you mean "smoking"'):
        describe_cohort(cohort_of(TABLE), rates_by=["smokes"])


@given(arrays(np.int64, (5, 2), elements=st.integers(0, 14)))
def test_neither_shown_cells_nor_what_subtraction_leaves_are_small(table):
    hidden = hidden_rows(table, 5)
    assert not set(table[~hidden].ravel()) & {1, 2, 3, 4}
    assert hidden.all() or not set(table[hidden].sum(axis=0)) & {1, 2, 3, 4}


def test_a_hidden_count_cannot_be_read_from_another_table():
    nth_event = pl.when(pl.col(OUTCOME) == "yes").then((pl.col(OUTCOME) == "yes").cum_sum()).otherwise(99)
    table = TABLE.with_columns(
        arrival=pl.when(nth_event <= 2).then(pl.lit("air")).otherwise("arrival"),
        sodium=pl.when(nth_event > 3).then("sodium"),
    )
    for factors, place in ((["arrival", "sex"], 0), (["sex", "arrival"], 1)):
        found = describe_cohort(cohort_of(table), rates_by=factors, hide_below=5)
        assert {rate.levels[place] for rate in found.rates if rate.rows is None} == {"air", "transfer"}
    variables = named(found.variables)
    assert [level.label for level in variables["arrival"].levels if level.counts[0].count is None] == [
        "air",
        "transfer",
    ]
    assert variables["arrival"].p is None
    assert variables["sodium"].summaries[2].observed is named(found.missing.columns)["sodium"].counts[0].count is None
    assert all(each.rows >= 5 and "sodium" not in each.missing for each in found.missing.patterns)
    assert variables["sex"] == named(describe_cohort(cohort_of(table)).variables)["sex"]


@pytest.mark.filterwarnings("error")
@given(
    rows=st.integers(2, 30), blank=st.sampled_from([0, 0.2, 0.8, 1]), classes=st.integers(2, 3), below=st.integers(0, 4)
)
def test_tiny_and_empty_columns_give_plain_results(rows, blank, classes, below):
    rng = np.random.default_rng(rows)
    values = np.column_stack([rng.normal(size=(rows, 2)), rng.integers(2, size=(rows, 2)), np.ones(rows)])
    table = pl.DataFrame(np.where(rng.random(values.shape) < blank, np.nan, values), list("abcde"), orient="row")
    table = table.fill_nan(None).with_columns(pl.col("d").cast(pl.String), y=np.arange(rows) % classes)
    found = describe_cohort(cohort_of(table, "y"), rates_by=["a", "d"], hide_below=below)
    json.dumps(asdict(found), allow_nan=False)
    assert "np." not in repr(found)
