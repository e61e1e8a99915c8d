import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from rarecast.review import QuestionsError

ROW = np.arange(800)


@pytest.fixture(scope="module")
def event(ward):
    return ward()["readmitted"].to_numpy() == 1


def written(ward, values, name="readmitted"):
    return ward().drop("readmitted").with_columns(pl.Series(name, list(values), strict=False))


@pytest.mark.parametrize("positive", [None, "1", "yes"])
@pytest.mark.parametrize(("yes", "no"), [("TRUE y 1 Yes", "FALSE n 0 no"), ("Sim S sim 1", "Não N NAO 0")])
def test_every_spelling_of_an_answer_is_one_value(ward, cohort_of, event, yes, no, positive):
    cells = np.where(event, np.array(yes.split())[ROW % 4], np.array(no.split())[ROW % 4])
    assert_array_equal(cohort_of(written(ward, cells), positive=positive).outcome.y, event)


@pytest.mark.parametrize("unknown", ["Pending", "UNK", "lost to follow up", "Ignorado"])
@pytest.mark.parametrize(
    ("yes", "no", "spec"),
    [
        ("1", "0", {}),
        ("died", "home", {"positive": "died"}),
        ("died", "home", {"outcome": "readmitted != 'home'"}),
        ("1", "0", {"absent": "no_event"}),
    ],
)
def test_an_unknown_outcome_is_neither_an_event_nor_a_non_event(ward, cohort_of, event, unknown, yes, no, spec):
    cells = np.where(ROW % 9 == 0, unknown, np.where(event, yes, no))
    assert_array_equal(cohort_of(written(ward, cells), **spec).outcome.y, event[ROW % 9 != 0])


@pytest.mark.parametrize("positive", [None, "yes"])
def test_a_word_that_is_neither_yes_nor_no_is_asked_about(ward, cohort_of, event, positive):
    table = written(ward, np.where(ROW % 20 == 0, "moved away", np.where(event, "yes", "no")))
    with pytest.raises(QuestionsError, match='"moved away" \\(40\\)') as raised:
        cohort_of(table, positive=positive)
    unknown, real = raised.value.review.questions[0].answers
    for answer, rows in ((unknown, 760), (real, 800)):
        columns = {"readmitted": {answer.key[-1]: answer.value}}
        assert cohort_of(table, positive=positive, columns=columns).summary.rows == rows


@pytest.mark.parametrize(
    ("ill", "well"), [("Expired", "Survived"), ("óbito", "vivo"), ("malignant", "benign"), ("did not survive", "alive")]
)
def test_illness_is_the_event_however_common(ward, cohort_of, event, ill, well):
    assert_array_equal(cohort_of(written(ward, np.where(event, well, ill))).outcome.y, ~event)


@pytest.mark.parametrize(("rare", "common"), [("no AKI", "AKI"), ("recovered", "B"), ("nonseptic", "septic")])
def test_a_rare_word_for_health_is_not_taken_as_the_event(ward, cohort_of, event, rare, common):
    with pytest.raises(QuestionsError, match="--positive"):
        cohort_of(written(ward, np.where(event, rare, common)))


def test_yes_is_not_the_event_unasked_in_a_column_of_survival(ward, cohort_of, event):
    with pytest.raises(QuestionsError, match="--positive 0"):
        cohort_of(written(ward, event.astype(int), "Survived"), outcome="Survived")


@pytest.mark.parametrize("code", [-1, -99, 0, 9999])
@pytest.mark.parametrize("condition", ["grams < 2500", "grams >= 2500"])
def test_a_missing_code_meets_no_condition(ward, cohort_of, event, code, condition):
    grams = np.random.default_rng(0).normal(3200, 550, 800).round()
    cohort = cohort_of(written(ward, np.where(ROW % 12 == 0, code, grams), "grams"), outcome=condition)
    assert_array_equal(cohort.outcome.y, (grams < 2500 if "<" in condition else grams >= 2500)[ROW % 12 != 0])


def test_a_condition_may_name_a_code(ward, cohort_of):
    table = ward().with_columns(pulse=pl.when(pl.Series(ROW % 10 == 0)).then(-9).otherwise("pulse"))
    for where in ("pulse = -9", "pulse in (-8, -9)"):
        assert cohort_of(table, include=[{"where": where, "exclude": True}]).summary.rows == 720


@pytest.mark.parametrize("recorded_no", [0, 0.5])
@pytest.mark.parametrize("outcome", ["readmitted", "readmitted = 'yes'"])
def test_an_outcome_that_is_often_blank_is_asked_about(ward, cohort_of, event, recorded_no, outcome):
    table = written(ward, np.where(event, "yes", np.where(800 * recorded_no > ROW, "no", None)))
    with pytest.raises(QuestionsError, match=r"is blank in \d+ of 800 rows(.|\n)*--absent no_event"):
        cohort_of(table, outcome=outcome)
    assert_array_equal(cohort_of(table, outcome=outcome, absent="no_event").outcome.y, event)
    if recorded_no:
        assert cohort_of(table, outcome=outcome, absent="unknown").summary.rows == table["readmitted"].count()


@pytest.mark.parametrize(("ill", "well"), [("Dead died DECEASED", "Alive survived living"), ("✓ ✓ √", "x × x")])
def test_synonyms_of_the_event_are_the_event(ward, cohort_of, event, ill, well):
    cells = np.where(event, np.array(ill.split())[ROW % 3], np.array(well.split())[ROW % 3])
    assert_array_equal(cohort_of(written(ward, cells), positive=ill.split()[0]).outcome.y, event)


def test_a_slip_in_typing_the_event_is_asked_about(ward, cohort_of, event):
    cells = np.where(event, np.where(ROW % 25, "sepsis", "sepssis"), "other")
    with pytest.raises(QuestionsError, match='"sepssis"'):
        cohort_of(written(ward, cells), positive="sepsis")
