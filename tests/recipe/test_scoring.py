import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from rarecast.cohort.build import build_cohorts
from rarecast.cohort.validation_cohort import build_validation_cohort
from rarecast.errors import InputError
from rarecast.recipe.coding import UnseenLevel
from rarecast.recipe.recipe import Recipe
from rarecast.simulate import OUTCOME, simulate
from rarecast.spec.data import DataSpec
from rarecast.tables import text_file

TABLE = simulate(600, prevalence=0.1).table


@pytest.fixture(scope="module")
def cohort():
    spec = DataSpec(
        outcome=OUTCOME,
        include=["age >= 25"],
        derived=[{"name": "pulse_z", "z_score": "heart_rate", "within": "age", "cuts": [60]}],
        columns={"sodium": {"min": 100, "max": 170}, "temperature": {"min": 25, "max": 45, "out_of_range": "drop"}},
    )
    return build_cohorts(spec, TABLE)[0]


@pytest.fixture(scope="module")
def recipe(cohort):
    return Recipe.model_validate_json(cohort.recipe.model_dump_json())


def prepared(recipe, data, **options):
    return np.vstack([batch.x for batch in recipe.apply(data, **options)])


def test_a_reloaded_recipe_gives_the_studys_own_matrix(cohort, recipe):
    assert recipe == cohort.recipe
    assert_array_equal(prepared(recipe, TABLE)[cohort.row - 1], cohort.x)


def test_a_row_is_the_same_alone_and_in_any_format(recipe, tmp_path):
    whole = prepared(recipe, TABLE)
    for row in range(8):
        TABLE[row].write_csv(tmp_path / "one.csv")
        assert_array_equal(prepared(recipe, tmp_path / "one.csv"), whole[[row]])
    changed = TABLE.select(reversed(TABLE.columns)).with_columns(pl.col(pl.String).str.to_uppercase(), extra=1)
    changed.rename(lambda name: name.replace("_", " ").title()).write_csv(
        tmp_path / "t.csv", separator=";", decimal_comma=True
    )
    TABLE.write_parquet(tmp_path / "t.parquet")
    TABLE.write_excel(tmp_path / "t.xlsx")
    for data in tmp_path / "t.csv", tmp_path / "t.parquet", tmp_path / "t.xlsx", TABLE.to_pandas():
        assert_array_equal(prepared(recipe, data), whole)


def test_a_long_file_streams_and_late_faults_stay_with_their_rows(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", 5000)
    monkeypatch.setattr(text_file, "_FIRST_BLOCK_BYTES", 5000)
    cells = TABLE.cast(pl.String).with_columns(pl.col("visit_id").str.zfill(6))
    cells[400, "age"], cells[500, "lactate"] = "old", "<0.1"
    (tmp_path / "t.csv").write_text(cells.write_csv(null_value="NA") + "\nTotal,99999\n")
    batches = list(recipe.apply(tmp_path / "t.csv", id_columns=["visit_id"]))
    assert len(batches) > 5
    assert_array_equal(np.vstack([batch.x for batch in batches]), prepared(recipe, cells))
    assert pl.concat([batch.ids for batch in batches]).equals(cells.select("visit_id"))
    reasons = pl.concat([batch.reasons for batch in batches])
    assert (reasons.count(), reasons[400]) == (1, 'column "age": "old" is not a number')


def test_unseen_levels_and_implausible_values_are_counted_or_explained(recipe):
    rows = TABLE.head(3).with_columns(
        arrival=pl.Series(["helicopter", "helicopter", "Transfer"]),
        sodium=pl.Series([14.0, 140, 140]),
        temperature=pl.Series([37.0, 98.6, 37]),
    )
    (batch,) = recipe.apply(rows)
    names = [predictor.name for predictor in recipe.predictors]
    assert batch.unseen == [UnseenLevel("arrival", "helicopter", 2)]
    assert np.isnan(batch.x[:, names.index("arrival")]).tolist() == [True, True, False]
    assert [reason and reason.partition(":")[0] for reason in batch.reasons] == [
        'column "sodium"',
        'column "temperature"',
        None,
    ]


def test_an_absent_column_is_named_and_a_small_model_needs_only_its_own(recipe):
    with pytest.raises(InputError, match='no columns "sex", "crp"'):
        prepared(recipe, TABLE.drop("sex", "crp"))
    small = recipe.only(["pulse_z", "lactate"])
    assert sorted(small.inputs) == ["age", "heart_rate", "lactate"]
    assert_array_equal(prepared(small, TABLE.select(small.inputs))[:, 0], prepared(recipe, TABLE)[:, -1])


def test_a_recipe_holds_no_path_and_no_identifier(tmp_path):
    TABLE.with_columns(pl.format("MRN{}", pl.col("visit_id") + 7000)).write_csv(tmp_path / "secret.csv")
    recipe = build_cohorts(DataSpec(data=str(tmp_path / "secret.csv"), outcome=OUTCOME))[0].recipe
    assert recipe.id_column == "visit_id"
    assert not any(word in recipe.model_dump_json() for word in ("secret", "MRN"))


def test_validation_keeps_the_criteria_and_the_coding_and_screens_nothing(cohort, recipe):
    new = simulate(300, prevalence=0.1, seed=1).table.filter(arrival="ambulance")
    new = new.with_columns(crp=(pl.col(OUTCOME) == "yes") * 100.0)
    found = build_validation_cohort(recipe, new, site="sex")
    adults = new.filter(pl.col("age") >= 25)
    assert found.predictors == cohort.predictors
    assert_array_equal(found.x, prepared(recipe, adults))
    assert_array_equal(found.outcome.y, adults[OUTCOME] == "yes")
    renamed = new.rename({OUTCOME: "icu"}).with_columns(pl.col("icu").replace({"yes": "1", "no": "2"}))
    assert_array_equal(build_validation_cohort(recipe, renamed, outcome="icu", positive="1").outcome.y, found.outcome.y)
    with pytest.raises(InputError, match="not one of the outcome's values"):
        build_validation_cohort(recipe, renamed.rename({"icu": OUTCOME}))
