from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rarecast.cohort.build import build_cohorts
from rarecast.errors import InputError
from rarecast.spec.data import DataSpec

START = datetime(2021, 4, 13, 8)
STAYS = pl.DataFrame(
    {
        "stay_id": range(1, 41),
        "admitted": [START + timedelta(days=n) for n in range(40)],
        "age": [50 + n * 7 % 11 for n in range(40)],
        "died": [1, 0, 0, 0] * 10,
    }
)
SUMMARIES = ["first", "last", "min", "max", "mean", "sum", "count", "any"]
LONG = {"key": "stay_id", "time": "at", "start": "admitted", "window": [0, 24], "window_unit": "hours"}
LONG |= {"name_column": "test", "value_column": "value", "summaries": SUMMARIES, "tests": {"Na": {}}}


def results(*rows):
    """From (stay, hours after its admission, test, value, unit)."""
    rows = [(stay, START + timedelta(days=stay - 1, hours=hours), *rest) for stay, hours, *rest in rows]
    return pl.DataFrame(rows, ["stay_id", "at", "test", "value", "unit"][: len(rows[0])], orient="row")


def build(labs, table=LONG, stays=STAYS, **spec):
    spec = DataSpec(**{"outcome": "died", "tables": {"labs": table}, "leak_screen": False} | spec)
    return build_cohorts(spec, stays, {"labs": labs})[0]


def test_summaries_match_a_hand_calculation():
    labs = results((1, 24, "Na", 130), (1, 0, "NA", 141), (1, 5, "Na", 146), (1, 24.01, "Na", 99), (1, -1, "Na", 99))
    cohort = build(pl.concat([labs, results((2, 1, "Na", 135), (77, 1, "Na", 1))]))
    summaries = cohort.frame.select(f"Na_{summary}" for summary in SUMMARIES)
    assert summaries.row(0) == (141, 130, 130, 146, 139, 417, 3, 1)
    assert summaries.row(2) == (None, None, None, None, None, None, 0, 0)
    (join,) = cohort.summary.joins
    assert (join.rows, join.rows_unmatched, join.rows_outside_window, join.patients_unmatched) == (7, 1, 2, 38)


TRENDS = LONG | {"summaries": ["slope", "sd", "since_last"], "tests": {"Na": {"unit": "mmol/L"}}}


def test_slope_spread_and_time_since_the_last_match_a_hand_calculation():
    labs = results(
        *[(1, 2, "Na", 130.1), (1, 12, "Na", 140.1), (1, 7, "Na", 135.1), (1, 20, "Na", None), (1, 25, "Na", 99.0)],
        *[(2, 0.1, "Na", 130.1), (2, 0.1, "Na", 132.1), (2, 0.1, "Na", 134.1), (3, 24, "Na", 135.0)],
        *[(5, hours, "Na", 130.1) for hours in (1, 2, 4)],
    )
    cohort = build(labs, TRENDS)
    expected = [(1, 5, 12), (np.nan, 2, 23.9), (np.nan, np.nan, 0), (np.nan,) * 3, (0, 0, 20)]
    assert_allclose(cohort.frame.select("Na_slope", "Na_sd", "Na_since_last").head(5), expected)
    assert [(each.label, each.unit, each.kind) for each in cohort.predictors[1:]] == [
        ("Na, slope", "mmol/L per hour", "numeric"),
        ("Na, standard deviation", "mmol/L", "numeric"),
        ("Na, time since the last", "hours", "numeric"),
    ]
    with pytest.raises(ValueError, match="need time and window"):
        build(labs, {"key": "stay_id", "summaries": ["slope"]})


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(0, 96), st.integers(120, 160)), min_size=2, unique_by=lambda each: each[0]))
def test_slope_and_spread_match_numpy_and_do_not_depend_on_the_batch(measured):
    hours, values = np.array(measured).T / [[4], [1]]
    others = [(stay, at, "Na", 130.0 + stay * at % 7) for stay in range(2, 41) for at in (1, stay % 9 + 2)]
    labs = results(*others, *((1, at, "Na", value) for at, value in zip(hours.tolist(), values.tolist(), strict=True)))
    cohort = build(labs, TRENDS)
    assert_allclose(cohort.x[0, 1:], [np.polyfit(hours, values, 1)[0], values.std(ddof=1), 24 - hours.max()], atol=1e-9)
    (alone,) = cohort.recipe.apply(STAYS.head(1), {"labs": labs})
    assert_array_equal(alone.x, cohort.x[:1])
    (without,) = cohort.recipe.apply(STAYS.head(1), {"labs": labs.filter(stay_id=2)})
    assert np.isnan(without.x[0, 1:]).all()


@settings(max_examples=10)
@given(
    st.lists(
        st.tuples(
            st.integers(1, 40), st.floats(24.01, 500), st.sampled_from(["Na", "new"]), st.sampled_from(["1,5", "?x"])
        ),
        min_size=1,
    )
)
def test_nothing_after_the_window_reaches_a_predictor(later):
    labs = results(*((stay, stay % 24, "Na", str(130 + stay % 9)) for stay in range(1, 36)))
    table = LONG | {"summaries": SUMMARIES + TRENDS["summaries"]}
    plain, with_later = build(labs, table), build(pl.concat([results(*later), labs]), table)
    assert plain.predictors == with_later.predictors
    assert_array_equal(plain.x, with_later.x)


def test_a_result_with_only_a_date_counts_only_if_its_whole_day_is_in_the_window():
    labs = results((1, -8, "Na", 130), (1, 16, "Na", 150), (2, -8, "Na", 135))  # midnights
    assert build(labs).frame["Na_max"][0] == 130


def test_names_and_units_become_one_and_a_unit_without_a_formula_is_refused():
    labs = results((1, 1, "Temp", 37.0, "°C"), (2, 1, "TEMP oral", 212.0, "°F"), (3, 1, "Temp", 38.0, "°C"))
    labs = pl.concat([labs, results((4, 1, "Temp", 95.0, "°F"))])
    test = {"names": ["Temp", "temp oral"], "unit": "°C", "max": 45}
    table = LONG | {"unit_column": "unit", "summaries": ["last"]}
    with pytest.raises(InputError, match=r'row 2: temperature is in "°F" here'):
        build(labs, table | {"tests": {"temperature": test}})
    cohort = build(labs, table | {"tests": {"temperature": test | {"convert": {"°F": "(value - 32) / 1.8"}}}})
    assert_allclose(cohort.frame["temperature_last"][:4], [37, np.nan, 38, 35])
    (batch,) = cohort.recipe.apply(STAYS.head(2), {"labs": results((2, 1, "Temp", 310.0, "K"))})
    assert batch.reasons.is_null().to_list() == [True, False]
    with pytest.raises(InputError, match='needs the table "labs"'):
        next(cohort.recipe.apply(STAYS))


def test_a_join_keeps_the_order_and_is_refused_if_it_would_multiply_rows():
    extra = pl.DataFrame({"Stay": ["003", "2.0", "1"], "age": [3, 2, 1], "ward": ["a", "b", "a"]})
    table = {"key": "Stay", "main_key": "stay_id"}
    assert build(extra, table).frame["labs.age"].to_list()[:4] == [1, 2, 3, None]
    with pytest.raises(InputError, match="rows 3 and 6 have the same key, so joining it would multiply rows"):
        build(pl.concat([extra, extra]), table)
    counted = build(pl.concat([extra, extra]), table | {"summaries": ["count"]})
    assert counted.frame["labs_count"].to_list()[:4] == [2, 2, 2, 0]
    with pytest.raises(InputError, match=r"No row of .* matches a patient"):
        build(extra.with_columns(Stay=pl.lit("x")), table)


DIAGNOSES = results(
    *((stay, 48, "I21.0") for stay in range(1, 9)), *((stay, -48, "E11") for stay in range(5, 21)), (5, -9, "I50")
).rename({"test": "code"})
CODED = {"key": "stay_id", "time": "at", "start": "admitted", "window": [-365, 0], "window_unit": "days"}
INFARCTION = {"codes": ["I21"], "code_columns": ["labs.code"]}


@pytest.mark.parametrize(("absent", "rows"), [("no_event", 40), ("unknown", 20)])
def test_the_user_says_what_the_absence_of_a_code_means(absent, rows):
    summary = build(DIAGNOSES, CODED, outcome=None, outcomes=[INFARCTION | {"absent": absent}]).summary
    assert (summary.rows, summary.events) == (rows, 8)
    with pytest.raises(ValueError, match="absent"):
        DataSpec(outcomes=[INFARCTION])


def test_a_history_of_codes_predicts_only_if_its_window_ends_before_the_outcomes():
    groups = {"diabetes": ["E10-E14"], "heart": ["I21", "I50"]}
    score = {"name": "score", "codes": groups, "points": {"heart": 2}, "count": True, "code_columns": ["labs.code"]}
    outcome = INFARCTION | {"absent": "no_event"}
    overlapping = build(DIAGNOSES, CODED, outcome=None, outcomes=[outcome], derived=[score])
    assert "define an outcome" in overlapping.summary.set_aside["score"]
    apart = build(DIAGNOSES, CODED, outcome=None, outcomes=[outcome | {"window": [1, 30]}], derived=[score])
    assert apart.x[3:6, -1].tolist() == [0, 3, 1]


def test_a_joined_date_that_a_spreadsheet_left_as_a_number_gives_an_age():
    born = pl.DataFrame({"stay_id": [1, 2], "born": [36_629, 36_631]})  # 13 and 15 April 2000
    derived = [{"name": "years", "age_from": "born", "age_at": "admitted"}]
    assert build(born, {"key": "stay_id"}, derived=derived).frame["years"].to_list()[:2] == [21, 20]
