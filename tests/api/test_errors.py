import pickle

import polars as pl
import pytest

import rarecast
from rarecast.simulate import OUTCOME, simulate

TABLE = simulate(300, prevalence=0.15).table.with_columns(
    weight=pl.when(pl.col("visit_id") == 4).then(-2).otherwise(1),
    urea=pl.when(pl.col("visit_id") == 7).then(pl.lit("high?")).otherwise((pl.col("age") / 9).cast(str)),
)


@pytest.mark.parametrize(
    ("settings", "place"),
    [
        ({"drop": []}, ("columns.urea.missing_values", "urea", 8)),
        ({"weights": "weight"}, ("weights", "weight", 5)),
        ({"site": "hospital"}, ("site", "hospital", None)),
        ({"positive": "maybe"}, ("positive", OUTCOME, None)),
        ({"outcome": "age > 500"}, ("outcome", None, None)),
        ({"include": ["agee > 5"]}, ("include", "agee", None)),
        ({"derived": [{"name": "half", "formula": "age / "}]}, ("derived.half", "half", None)),
        ({"columns": {"sex": {"reference": "other"}}}, ("columns.sex", "sex", None)),
        ({"columns": {"age": {"min": "low"}}}, ("columns.age.min", None, None)),
        ({"folds": 1}, ("folds", None, None)),
        ({"header_row": 500}, ("header_row", None, None)),
    ],
    ids=str,
)
def test_an_input_error_carries_its_setting_column_and_row(tmp_path, settings, place):
    TABLE.write_csv(tmp_path / "t.csv")
    with pytest.raises(rarecast.InputError) as raised:
        rarecast.describe(tmp_path / "t.csv", **{"outcome": OUTCOME, "drop": ["urea"]} | settings)
    error = pickle.loads(pickle.dumps(raised.value))  # as from a child process
    assert (error.setting, error.column, error.row) == place
    assert str(error) == str(raised.value)
