"""A new row is scored rightly, or says in its own cells what was wrong. A row that trained the model is not new."""

import polars as pl
import pytest

import rarecast
from rarecast.errors import InputError
from rarecast.simulate import simulate


@pytest.fixture(scope="module")
def model(fit, training):
    coded = training.with_columns(
        training["heart_rate"].clone().scatter(range(0, 700, 20), -9),
        training["arrival"].clone().scatter([1, 2, 3], ["by sea", "by air", "by air"]),
        frail=(pl.col("age") + pl.col("visit_id") % 30 > 85).cast(int),
    )
    return fit(coded, columns={"sodium": {"min": 100, "max": 180, "unit": "mmol/L"}})


@pytest.fixture(scope="module")
def patient(new_patients):
    return new_patients.drop_nulls().head(1).with_columns(frail=1, diabetes=pl.lit("yes"), sex=pl.lit("female"))


def scored(model, patient, **changes):
    changed = patient.with_columns(**{name: pl.lit(value) for name, value in changes.items()})
    return rarecast.score(model, changed).table.row(0, named=True)


@pytest.mark.parametrize(
    "same", [{"diabetes": 1}, {"diabetes": "Y"}, {"diabetes": True}, {"sex": "F"}, {"frail": "yes"}], ids=str
)
def test_another_spelling_gives_the_same_risk(model, patient, same):
    assert scored(model, patient, **same) == scored(model, patient)
    assert scored(model, patient)["note"] is None


@pytest.mark.parametrize(
    "wrong",
    [
        {"age": -40},
        {"age": 300},
        {"temperature": 99.1},
        {"temperature": 3.7},
        {"oxygen_saturation": 0.95},
        {"sodium": 14},
        {"crp": -1},
    ],
    ids=str,
)
def test_an_impossible_value_gives_no_risk(model, patient, wrong):
    row = scored(model, patient, **wrong)
    assert (row["risk"], row["flagged"]) == (None, None)
    assert row["reason"].startswith(f'column "{next(iter(wrong))}"')


@pytest.mark.parametrize(
    ("odd", "note"),
    [
        ({"age": 108}, '"age" is outside the training range'),
        ({"lactate": 28}, '"lactate" is outside the training range'),
        ({"oxygen_saturation": 45}, '"oxygen_saturation" is outside the training range'),
        ({"heart_rate": -9}, '"heart_rate" is -9, which stands for missing'),
        ({"crp": "<5"}, '"crp" is given as a limit'),
        ({"smoking": "pipe"}, '"smoking" is "pipe" in this row. That level is new, so it is treated as missing'),
        ({"arrival": "by air"}, '"arrival" is "by air" in this row. That level is new, so it counts as "(other)"'),
        ({"age": None}, '"age" is missing, which it never was in training'),
    ],
)
def test_an_unusual_value_gives_a_risk_and_a_note(model, patient, odd, note):
    row = scored(model, patient, **odd)
    assert (row["reason"], 0 < row["risk"] < 1) == (None, True)
    assert row["note"].startswith(note)


@pytest.mark.parametrize(("unit", "has_risk"), [("MMOL/l", True), ("mg/dL", False)])
def test_a_stated_unit_must_be_the_studys(model, new_patients, tmp_path, unit, has_risk):
    table = new_patients.head(5).with_columns(frail=0)
    header, rows = table.write_csv().split("\n", 1)
    units = ",".join({"sodium": unit, "age": "years"}.get(name, "") for name in table.columns)
    (tmp_path / "new.csv").write_text(f"{header}\n{units}\n{rows}")
    assert rarecast.score(model, tmp_path / "new.csv").scored == 5 * has_risk


def test_a_whole_column_in_another_unit_gives_no_risks_and_no_validation(model, new_patients):
    table = new_patients.with_columns(frail=0)
    scores = rarecast.score(model, table.with_columns(pl.col("lactate") * 18)).table
    assert scores["risk"].is_null().to_list() == table["lactate"].is_not_null().to_list()
    with pytest.raises(InputError, match=r'column "temperature".*another unit'):
        rarecast.validate(model, table.with_columns(pl.col("temperature") * 1.8 + 32))


@pytest.mark.parametrize("predictors", [[], ["sex", "arrival", "diabetes"]], ids=["fine", "coarse"])
def test_validation_leaves_out_the_training_rows_but_no_stranger(
    study_of, training, new_patients, tmp_path, predictors
):
    study_of(training, out=tmp_path, predictors=predictors)
    assert rarecast.validate(tmp_path, new_patients).results.cohort.rows == 400  # with the same identifiers
    later = new_patients.with_columns(pl.col("visit_id") + 700)
    cohort = rarecast.validate(tmp_path, pl.concat([later, training.head(500)])).results.cohort
    assert (cohort.rows, cohort.flow[-1].excluded) == (400, 500)
    with pytest.raises(InputError, match=r"All 700 rows .* trained this model"):
        rarecast.validate(tmp_path, training)


def test_held_out_rows_may_validate(study_of, tmp_path):
    table = simulate(900, prevalence=0.15).table
    study_of(table, out=tmp_path, holdout="visit_id > 600")
    assert rarecast.validate(tmp_path, table).results.cohort.rows == 300


@pytest.mark.parametrize("pair", [("rotterdam", "gbsg"), ("breast_development", "breast_validation")])
def test_cohorts_that_only_share_identifiers_lose_no_row(study_of, shared, tmp_path, pair):
    first, second = (shared / "data" / "time_to_event" / f"{name}.csv" for name in pair)
    new = pl.read_csv(second)
    timed = {"follow_up": "time", "horizon": 5, "competing": ["2"] if new["status"].max() == 2 else []}
    predictors = new.drop("time", "status").columns[1:]
    study_of(first, outcome="status", positive="1", predictors=predictors, out=tmp_path, **timed)
    assert rarecast.validate(tmp_path, second).results.cohort.rows == len(new)


def test_scores_to_which_a_column_was_added_are_not_replaced(model, patient, tmp_path):
    rarecast.score(model, patient).table.with_columns(reviewed=True).write_csv(tmp_path / "risks.csv")
    with pytest.raises(InputError, match="not replaced"):
        rarecast.score(model, patient, out=tmp_path / "risks.csv")
