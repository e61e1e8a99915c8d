import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rarecast.review import QuestionsError


def visits(ward, people=180, each=3, *, repeating=1.0, seed=0):
    """Shuffled visits, and whose each is. Only the pulse and the weight differ between a patient's visits."""
    random = np.random.default_rng(seed)
    who = random.permutation(np.repeat(np.arange(people), np.where(random.random(people) < repeating, each, 1)))
    weight = random.normal(75, 14, people)[who] + random.normal(0, 0.6, len(who))
    table = ward(people, seed)[who]
    return table.with_columns(pulse=random.normal(82, 13, len(who)).round(), weight=weight.round(1)), who


def keeps_together(cohort, who):
    assert cohort.outcome.patient is not None
    return pl.DataFrame({"who": who, "group": cohort.outcome.patient}).unique().height == len(np.unique(who))


KEYS = {
    "counted": lambda n: np.arange(n) + 1,
    "drawn": lambda n: np.random.default_rng(1).choice(10**7, n, replace=False),
    "by site": lambda n: 1000 * (1 + np.arange(n) % 4) + np.arange(n) // 4,
    "words": lambda n: np.array([f"{chr(65 + each % 26)}{chr(97 + each // 26)}ssen K" for each in range(n)]),
}


@pytest.mark.parametrize("opaque", [False, True])
@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
def test_the_key_is_found_from_the_values(ward, cohort_of, keys, opaque):
    table, who = visits(ward)
    table = table.with_columns(dossier=keys(180)[who]).rename({"age": "v1", "sex": "v2"} if opaque else {})
    cohort = cohort_of(table)
    assert (cohort.summary.group, cohort.summary.patients, list(cohort.summary.set_aside)) == (
        "dossier",
        180,
        ["dossier"],
    )
    assert keeps_together(cohort, who)
    assert cohort.summary.review.actions[0].undo.flag == "--set independent_rows=true"
    assert cohort_of(table, independent_rows=True).outcome.patient is None


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
def test_the_key_is_found_when_few_patients_repeat(ward, cohort_of, keys):
    table, who = visits(ward, 600, 2, repeating=0.02)
    assert cohort_of(table.with_columns(dossier=keys(600)[who])).summary.patients == 600 < len(who)


@pytest.mark.parametrize("written", ["{}.{}", "K{}-{}"])
def test_a_key_with_a_suffix_for_the_visit_names_the_patient(ward, cohort_of, written):
    table, who = visits(ward)
    turn = pl.DataFrame({"who": who}).select(pl.int_range(pl.len()).over("who") + 1).to_series()
    cohort = cohort_of(table.with_columns(lfd=pl.Series(map(written.format, who + 101, turn))))
    assert (cohort.summary.patients, list(cohort.summary.set_aside)) == (180, ["lfd"])


@pytest.mark.parametrize("names", [("postcode", "age", "sex"), ("v0", "age", "sex"), ("v0", "v1", "v2")])
@pytest.mark.parametrize("places", [25, 100])
def test_a_place_with_attributes_of_its_own_is_no_patient(ward, cohort_of, names, places):
    random = np.random.default_rng(2)
    place = random.integers(places, size=800)
    table = ward().with_columns(
        place=10_000 + place,
        deprivation=random.normal(size=places).round(2)[place],
        sampled_one_in=random.integers(200, 9000, places)[place],
        crp=random.gamma(2, 20, 800).round(),
        sodium=random.normal(139, 4, 800).round(),
    )
    cohort = cohort_of(table.rename(dict(zip(("place", "age", "sex"), names, strict=True))))
    assert (cohort.outcome.patient, cohort.summary.set_aside) == (None, {})


def test_a_measurement_that_determines_others_is_no_key(ward, cohort_of):
    years = pl.col("years")
    table = ward().rename({"age": "years"}).with_columns(age_score=years / 7, age_band=years // 10, old=years > 75)
    assert cohort_of(table).outcome.patient is None


@pytest.mark.parametrize("shape", [{}, {"people": 70}, {"people": 500, "repeating": 0.3}, {"people": 4000}], ids=str)
def test_near_copies_without_a_key_stay_in_one_fold(ward, cohort_of, shape):
    table, who = visits(ward, **shape)
    cohort = cohort_of(table)
    assert keeps_together(cohort, who)
    assert "near-copies" in cohort.summary.grouping_statement


@pytest.mark.parametrize("blur", [0.02, 0.15])
def test_near_copies_that_agree_in_nothing_exactly_are_asked_about(cohort_of, blur):
    random = np.random.default_rng(3)
    who = np.repeat(np.arange(150), 4)
    table = pl.DataFrame(random.normal(size=(150, 7))[who] + random.normal(0, blur, (600, 7)))
    table = table.with_columns(readmitted=(random.random(150) < 0.3)[who])
    with pytest.raises(QuestionsError, match="--group"):
        cohort_of(table)
    assert cohort_of(table, independent_rows=True).outcome.patient is None


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 6), st.sampled_from([0, 3, 30]), st.sampled_from([0, 2]))
def test_independent_rows_are_never_near_copies_however_steep_the_risk(cohort_of, seed, columns, steepness, digits):
    random = np.random.default_rng(seed)
    x = random.normal(size=(700, columns))
    score = steepness * x[:, 0] * x[:, 1] + random.logistic(size=700)
    table = pl.DataFrame((100 + 10 * x).round(digits)).with_columns(readmitted=score > np.quantile(score, 0.85))
    assert cohort_of(table).outcome.patient is None


@pytest.mark.parametrize("merged", [["chart"], ["chart", "age", "sex", "readmitted"]])
def test_a_key_that_stands_in_a_patients_first_row_only_is_filled_down(ward, cohort_of, merged):
    table, who = visits(ward)
    table = table.insert_column(0, pl.Series("chart", who + 500)).sort("chart")
    cohort = cohort_of(table.with_columns(pl.when(pl.col("chart").is_first_distinct()).then(pl.col(merged))))
    assert_array_equal(cohort.outcome.patient, np.sort(who))
    assert_array_equal(cohort.x, cohort_of(table).x)


def test_a_key_filled_down_in_the_hold_out_file_alone_is_listed(ward, cohort_of, tmp_path):
    table, who = visits(ward)
    table = table.insert_column(0, pl.Series("chart", who + 500)).sort("chart")
    early, late = table.filter(pl.col("chart") < 570), table.filter(pl.col("chart") >= 570)
    late.with_columns(pl.when(pl.col("chart").is_first_distinct()).then("chart")).write_csv(tmp_path / "late.csv")
    cohort = cohort_of(early, holdout=str(tmp_path / "late.csv"))
    (action,) = [each for each in cohort.summary.review.actions if "without a key" in each.topic]
    assert action.count == len(late) - late["chart"].n_unique()


def test_a_group_that_is_mostly_blank_for_strangers_is_asked_about(ward, cohort_of):
    table = ward().with_columns(family=pl.when(pl.int_range(800) % 4 == 0).then(pl.int_range(800)))
    with pytest.raises(QuestionsError, match=r"blank in 600 of 800 rows(.|\n)*fill_down=false"):
        cohort_of(table, group="family")
    assert cohort_of(table, group="family", fill_down=False).summary.patients == 800


def test_rows_whose_key_was_lost_join_their_near_copies(ward, cohort_of):
    table, who = visits(ward)
    lost = pl.Series(np.random.default_rng(4).random(len(who)) < 0.4)
    assert keeps_together(cohort_of(table.with_columns(mrn=pl.Series(who).set(lost, None))), who)


@pytest.mark.parametrize(("name", "first"), [("Imputation_", 0), ("_Imputation_", 1), (".imp", 1)])
def test_stacked_imputations_go_back_to_the_table_with_its_blanks(ward, cohort_of, name, first):
    random, table = np.random.default_rng(5), ward(300)
    table = table.with_columns(urea=pl.when(pl.Series(random.random(300) < 0.7)).then("urea"))
    copies = [table.with_columns(table["urea"].fill_null(pl.Series(random.gamma(5, 1.5, 300)))) for _ in range(4)]
    stacked = pl.concat(
        each.with_columns(pl.lit(n).alias(name)) for n, each in enumerate([table, *copies]) if n >= first
    )
    cohort = cohort_of(stacked)
    assert_array_equal(cohort.x, cohort_of(table).x)
    assert (cohort.summary.rows_read, cohort.summary.flow[0].excluded) == (len(stacked), len(stacked) - 300)


def test_a_predictor_named_like_an_imputation_stays(ward, cohort_of):
    assert cohort_of(ward().with_columns(imp=pl.int_range(800) % 4 + 1)).summary.rows == 800


def redcap(table):
    """Screening, baseline, two later visits and a repeating form. A readmission is recorded at one later visit."""
    table = table.with_row_index("study_no", 1)
    early = pl.col("study_no") % 2 == 0
    parts = {
        "screening_arm_1": table.select("study_no", "age", "sex"),
        "baseline_arm_1": table.select("study_no", "pulse", "urea", vitals_complete=2),
        "week_2_arm_1": table.select("study_no", pl.col("readmitted") * early, pulse=200.0, dose=pl.col("age") % 7),
        "week_6_arm_1": table.select("study_no", pl.col("readmitted") * ~early),
    }
    rows = [each.with_columns(redcap_event_name=pl.lit(event)) for event, each in parts.items()]
    drugs = table.select("study_no", drug=pl.lit("a"), redcap_event_name=pl.lit("baseline_arm_1"))
    rows += [drugs.with_columns(redcap_repeat_instrument=pl.lit("drugs"), redcap_repeat_instance=n) for n in (1, 2)]
    return pl.concat(rows, how="diagonal_relaxed").sort("study_no", maintain_order=True)


def test_a_redcap_record_is_one_row_with_its_baseline_and_its_later_outcome(ward, cohort_of):
    cohort, plain = cohort_of(redcap(ward())), cohort_of(ward())
    assert (cohort.predictors, cohort.summary.rows_read) == (plain.predictors, 4800)
    assert_array_equal(cohort.x, plain.x)
    assert_array_equal(cohort.outcome.y, plain.outcome.y)
    assert all("may follow the outcome" in cohort.summary.set_aside[name] for name in ("dose", "drug"))
    assert list(cohort_of(redcap(ward()), baseline_events="screening_arm_1").summary.predictors) == ["age", "sex"]


def test_a_sorted_redcap_export_keeps_its_baseline(ward, cohort_of):
    export = redcap(ward()).with_columns(pl.col("redcap_event_name").str.replace("week_", "a_week_"))
    assert_array_equal(cohort_of(export.sort("study_no", "redcap_event_name")).x, cohort_of(ward()).x)


def test_a_key_that_is_named_like_a_place_is_found(ward, cohort_of):
    table, who = visits(ward)
    assert cohort_of(table.with_columns(pl.Series("Unit No", 4000 + who))).summary.patients == 180


def test_yearly_visits_are_near_copies_although_the_age_rises(ward, cohort_of):
    table, who = visits(ward, each=4)
    turn = pl.int_range(pl.len()).over(pl.Series(who))
    assert keeps_together(cohort_of(table.drop("sex").with_columns(pl.col("age") + turn)), who)


def test_diagnosis_codes_that_share_a_letter_are_no_key(ward, cohort_of):
    codes = np.random.default_rng(6).integers(100, 400, 800)
    assert cohort_of(ward().with_columns(v9=pl.Series([f"I{each}" for each in codes]))).outcome.patient is None
