import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarecast.cohort.build import review_cohorts
from rarecast.review import QuestionsError
from rarecast.spec.data import DataSpec

CHANCE = np.random.default_rng(7).random(800)


@pytest.fixture(scope="module")
def event(ward):
    return ward()["readmitted"].to_numpy() == 1


def leaks(cohort):
    return [name for name, why in cohort.summary.set_aside.items() if "leaks" in why]


@pytest.mark.parametrize("names", [[f"q7___{n}" for n in range(1, 6)], ["zuhause", "reha", "heim", "kur", "rest"]])
def test_boxes_that_only_non_events_tick_are_set_aside(ward, cohort_of, event, names):
    answer = np.searchsorted([0.4, 0.65, 0.85, 0.97], CHANCE)
    table = ward().with_columns(pl.Series(name, ~event & (answer == n)) for n, name in enumerate(names))
    assert leaks(cohort_of(table)) == names


def test_a_level_that_only_non_events_have_is_set_aside_if_it_is_named_as_later(ward, cohort_of, event):
    table = ward().with_columns(status=np.where(~event & (CHANCE < 0.6), "recovered", np.where(CHANCE < 0.8, "a", "b")))
    assert leaks(cohort_of(table)) == ["status"]


def test_a_test_that_rules_the_event_out_is_asked_about(ward, cohort_of, event):
    table = ward().with_columns(d_dimer=np.where(~event & (CHANCE < 0.6), "low", "raised"))
    with pytest.raises(QuestionsError, match=r"--drop d_dimer\n.*--keep d_dimer"):
        cohort_of(table)
    assert "d_dimer" in cohort_of(table, keep="d_dimer").summary.predictors
    assert "d_dimer" not in cohort_of(table, drop="d_dimer").summary.predictors


@pytest.mark.parametrize("top", [4, 25])
def test_one_value_of_a_quantity_is_no_leak(ward, cohort_of, event, top):
    score = np.where(~event & (CHANCE < 0.6), 0, np.random.default_rng(8).integers(1, top, 800))
    assert "score" in cohort_of(ward().with_columns(score=score)).summary.predictors


@pytest.mark.parametrize("drop", [[], ["course"]])
def test_the_indicators_of_a_leak_go_with_it(ward, cohort_of, event, drop):
    course = np.where(event, np.where(CHANCE < 0.1, "x", "y"), np.where(CHANCE < 0.2, "u", "v"))
    table = ward().with_columns(course=course, is_u=course == "u", is_x=course == "x")
    assert {"is_u", "is_x"} <= set(leaks(cohort_of(table, drop=drop)))


def test_the_indicators_of_an_innocent_column_stay_when_it_is_dropped(ward, cohort_of):
    table = ward().with_columns(is_woman=pl.col("sex") == "woman")
    assert "is_woman" in cohort_of(table, drop="sex").summary.predictors


def test_a_band_of_what_defines_the_outcome_is_set_aside(ward, cohort_of):
    table = ward().with_columns(very_low=pl.col("pulse") < 55, high=pl.col("pulse") > 95)
    assert leaks(cohort_of(table, outcome="pulse < 68")) == ["very_low", "high"]


def test_a_second_copy_of_the_outcome_is_found_despite_blanks_and_slips(ward, cohort_of, event):
    assert leaks(cohort_of(ward().with_columns(again=pl.Series(event).set(pl.Series(CHANCE < 0.85), None)))) == [
        "again"
    ]
    with pytest.raises(QuestionsError, match="--drop again"):
        cohort_of(ward().with_columns(again=event ^ (CHANCE < 0.04)))


@pytest.mark.parametrize("drop", [[], ["dead_by_now"]])
def test_a_wider_outcome_and_its_follow_up_time_are_set_aside(ward, cohort_of, event, drop):
    random, later = np.random.default_rng(9), CHANCE < 0.6
    days = np.where(
        event, random.exponential(25, 800), np.where(later, random.exponential(300, 800), 400 + 900 * CHANCE)
    )
    cohort = cohort_of(ward().with_columns(dead_by_now=event | later, t2=days.round()), drop=drop)
    assert list(cohort.summary.set_aside) == ["dead_by_now", "t2"]


def test_a_follow_up_time_is_set_aside_but_a_length_of_stay_is_not(ward, cohort_of, event):
    days = (CHANCE * np.where(event, 300, 700)).round()
    table = ward().with_columns(fu_days=days, time_in_hospital=days // 20)
    assert leaks(review_cohorts(DataSpec(outcome="readmitted"), table)[0]) == ["fu_days"]


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.sampled_from([120, 300, 800]))
def test_many_rare_flags_that_mean_nothing_raise_no_alarm(ward, cohort_of, seed, rows):
    flags = np.random.default_rng(seed).random((rows, 80)) < 0.03
    assert not leaks(cohort_of(ward(rows, seed).hstack(pl.DataFrame(flags, [f"dx___{n}" for n in range(80)]))))
