import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import rarecast
from rarecast.review import QuestionsError
from rarecast.tables.odd_values import missing_codes, plausible_range, second_unit

ROW = np.arange(800)
RANDOM = np.random.default_rng(11)
BMI, TROPONIN = RANDOM.normal(27, 4.5, 800).round(1), np.exp(RANDOM.normal(2, 2.2, 800)).round(1)
EXCESS, AGE = RANDOM.normal(-1, 4, 800).round(1), RANDOM.normal(60, 14, 800).clip(18, 98).round()


@pytest.fixture
def read(ward, cohort_of):
    def values_of(cells, **spec):
        return cohort_of(ward().with_columns(new=pl.Series(list(cells))), columns={"new": spec}).frame["new"].to_numpy()

    return values_of


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (BMI, [99.9]),
        (BMI, [0]),
        (BMI, [-7, -8, 888, 999]),
        (EXCESS, [-99]),
        (AGE, [99]),
        (TROPONIN, [-1]),
        (TROPONIN, [999]),
        (ROW % 2 + 1, [97, 98, 99]),
        (ROW % 3, [8, 9]),
    ],
)
def test_codes_that_stand_apart_are_missing_unless_declared_real(read, values, codes):
    coded = np.where(ROW % 11 == 0, np.resize(codes, 800), values).astype(float)
    assert_array_equal(read(coded), np.where(ROW % 11 == 0, np.nan, values))
    assert_array_equal(read(coded, real_values=codes), coded)


@pytest.mark.parametrize(
    "values",
    [
        TROPONIN,
        np.where(ROW % 25 == 0, 300 * (TROPONIN + 0.1), BMI / 1000),
        EXCESS.round(),
        ROW % 10 - 5,  # a sedation score
        ROW % 3 - 1,
        np.minimum(100, 104 - RANDOM.gamma(4, 2, 800).round()),  # a saturation
        np.minimum(AGE + 15, 99),
        np.minimum(TROPONIN, 999),
        np.where(ROW == 0, 9, ROW % 4),
        np.where(ROW % 2, 0, BMI),
        np.where(ROW < 2, 9.5, BMI / 27 * np.exp(EXCESS / 14)),  # a creatinine, with two patients on dialysis
    ],
)
def test_real_values_stay(read, values):
    assert_array_equal(read(values.astype(float)), values)


@given(st.integers(0, 10**6), st.integers(30, 3000), st.floats(0.3, 2.5), st.integers(1, 3))
def test_a_skewed_test_keeps_its_tail(seed, rows, spread, digits):
    values = np.sort(np.exp(np.random.default_rng(seed).normal(1, spread, rows)).round(digits))
    low, high = plausible_range(values)
    assert low <= values[0] <= values[-1] <= high
    assert missing_codes(values) == []


@pytest.mark.parametrize(
    ("values", "absurd"), [(AGE, [-64, 650, 1957]), (BMI, [1.7, 2750]), (TROPONIN, [-250.0]), (EXCESS, [-4e4])]
)
def test_a_few_absurd_values_are_blanked_and_their_rows_named(ward, cohort_of, values, absurd):
    cohort = cohort_of(ward().with_columns(new=np.r_[absurd, values[len(absurd) :]]))
    assert_array_equal(cohort.x[:, -1], np.where(len(absurd) > ROW, np.nan, values))
    (action,) = cohort.summary.review.actions
    assert (action.column, action.rows) == ("new", list(range(1, len(absurd) + 1)))


def test_a_stated_range_replaces_the_one_that_is_found(read):
    assert read(np.r_[400, AGE[1:]], max=500)[0] == 400


def test_an_absurd_value_does_not_hide_a_code(ward, cohort_of):
    cohort = cohort_of(ward().with_columns(new=np.r_[70_000, 999, 999, AGE[3:]]))
    assert cohort.recipe.plan.types["new"].found_codes == (999,)


def test_a_column_in_two_units_is_asked_about(read):
    heights = 6.3 * BMI
    with pytest.raises(QuestionsError, match="two units"):
        read(np.where(ROW % 4 == 0, heights / 100, heights))


@pytest.mark.parametrize(
    ("written", "meant"),
    [("89+", 89), ("19.5 L", 19.5), ("41H", 41), ("38.2*", 38.2), ("44 (H)", 44), ("17↓", 17), ("(31.5)", 31.5)],
)
@pytest.mark.parametrize("every", [3, 400])
def test_a_number_with_a_mark_is_that_number(read, written, meant, every):
    assert_array_equal(
        read(np.where(ROW % every == 2, written, BMI.astype(str))), np.where(ROW % every == 2, meant, BMI)
    )


def test_brackets_are_a_minus_where_the_numbers_run_through_zero(read):
    assert_array_equal(read([f"({-each})" if each < 0 else str(each) for each in EXCESS]), EXCESS)


@pytest.mark.parametrize("every", [2, 100])
def test_fractions_beside_percentages_are_percentages(read, every):
    assert_allclose(read([f"{each}%" if n % every == 0 else f"{each / 100:.4f}" for n, each in enumerate(BMI)]), BMI)


def test_the_few_rows_in_another_unit_or_order_are_blamed(ward, cohort_of, read):
    with pytest.raises(QuestionsError, match=r'row 6: "7 months" is not a number\. 1 more row has'):
        read(["7 months" if n in (5, 9) else f"{each:g} years" for n, each in enumerate(AGE)])
    days = ["04/25/2021" if n == 7 else f"{1 + n % 28:02}/{1 + n % 11:02}/2021" for n in ROW]
    with pytest.raises(QuestionsError, match='row 8: "04/25/2021" has its day and month the other way round'):
        cohort_of(ward().with_columns(day=pl.Series(days)), time="day")


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["F", "female", "M", "Male"], ("female", "Male")),
        (["H", "homme", "femme", "F"], ("femme", "homme")),
        (["A", "B", "AB", "O"], ("A", "AB", "B", "O")),
        (["I", "II", "III", "IV"], ("I", "II", "III", "IV")),
        (["oui", None], ("(blank)", "oui")),
        (["tehty", None], ("(blank)", "tehty")),
        (["x", None, "X", None], ("(blank)", "X")),
        (["×", "√"], ("×", "√")),
    ],
)
def test_levels_are_told_from_spellings(ward, cohort_of, cells, levels):
    assert cohort_of(ward().with_columns(new=pl.Series(cells * (800 // len(cells))))).predictors[-1].levels == levels


def test_a_pressure_is_two_numbers_in_a_study_and_in_scoring(ward, cohort_of):
    high, low = AGE + 70, (2.7 * BMI).round()
    table = ward().with_columns(
        RR=pl.Series([f"{a:g} / {b:g}" if n else "NA" for n, (a, b) in enumerate(zip(high, low, strict=True))])
    )
    cohort = cohort_of(table)
    assert list(cohort.summary.predictors)[-2:] == ["RR_systolic", "RR_diastolic"]
    assert_array_equal(cohort.x[1:, -2:], np.c_[high, low][1:])
    assert_array_equal(next(cohort.recipe.apply(table.head(3))).x, cohort.x[:3])
    assert (
        len(cohort_of(table, drop="RR").predictors)
        == len(cohort_of(table, outcome="RR_systolic < 115", drop="readmitted").predictors)
        == 4
    )


@pytest.mark.parametrize("effects", [[0, 1.6, -1, 1.2, -0.5], [-1.5, -0.75, 0, 0.75, 1.5]], ids=["code", "count"])
def test_a_few_whole_numbers_are_described_by_level_and_fitted_rightly(effects):
    random = np.random.default_rng(12)
    number = random.integers(5, size=3000)
    risk = 1 / (1 + np.exp(1.5 - np.array(effects)[number]))
    table = pl.DataFrame({"number": number, "noise": random.normal(size=3000), "event": random.random(3000) < risk})
    study = rarecast.run(
        table,
        outcome="event",
        models="logistic",
        rebalance="none",
        folds=2,
        resamples=50,
        points_score=True,
        quiet=True,
    )
    assert [level.label for level in study.results.description.variables[0].levels] == list("01234")
    assert np.abs(study.model.risk(table) - risk).mean() < 0.02
    new = table.head(2).with_columns(number=pl.Series([4, 7]), noise=0.0)
    scores = rarecast.score(study.model, new).table
    assert scores["risk"][0] == scores["risk"][1]
    assert 'counts as "4"' in scores["note"][1]


def test_rare_ends_of_a_count_are_joined(ward, cohort_of):
    births = np.where(ROW < 3, 3 + ROW, ROW % 3)
    assert cohort_of(ward().with_columns(births=births)).predictors[-1].levels == ("0", "1", "2 or more")


def test_a_leap_beyond_a_skewed_tail_is_absurd_but_the_sickest_patients_are_not(read):
    crp = np.exp(3 + 1.2 * (BMI - 27) / 4.5).round(1)
    assert np.isnan(read(np.r_[65_526, 48_000, crp[2:]])).sum() == 2
    glucose = np.r_[480, 560, 710, (3.7 * BMI[3:]).round()]
    assert_array_equal(read(glucose), glucose)


def test_many_zeros_are_real_unless_the_column_is_a_body_measurement(ward, cohort_of):
    values = np.where(ROW % 4, BMI, 0)
    frame = cohort_of(ward().with_columns(bypass_minutes=values, skinfold=values)).frame
    assert (frame["bypass_minutes"].null_count(), frame["skinfold"].null_count()) == (0, 200)


def test_numbers_with_letters_are_levels(ward, cohort_of):
    beds = [f"{n % 12 + 1}{'AAB'[n % 5 % 3]}" for n in ROW]
    assert cohort_of(ward().with_columns(bed=pl.Series(beds))).summary.predictors["bed"] == "category"


ODD_NUMBERS = st.sampled_from([0, 0, 0, 1, -1, -9, 9, 99, 999, 0.5, 1e-30, 1e90]) | st.floats(-1e6, 1e6)


@settings(max_examples=150)
@given(st.lists(st.tuples(ODD_NUMBERS, st.sampled_from([1, 1, 2, 30])), min_size=1, max_size=40))
def test_any_column_of_numbers_keeps_most_of_its_values_plausible(runs):
    values = np.sort(np.repeat(*zip(*runs, strict=True)).astype(float))
    assert set(missing_codes(values)) < set(values)
    low, high = plausible_range(values) or (-np.inf, np.inf)
    assert ((values >= low) & (values <= high)).mean() >= 0.5
    assert second_unit(values) is None or values[0] < second_unit(values) < values[-1]
