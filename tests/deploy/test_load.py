import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import is_classifier
from sklearn.calibration import CalibrationDisplay
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import get_scorer, log_loss, recall_score, roc_auc_score

import rarecast
from rarecast.errors import InputError
from rarecast.simulate import OUTCOME


def as_pandas(table):
    return pd.DataFrame(table.to_dict(as_series=False))


@pytest.mark.parametrize(
    ("no", "yes"), [("no", "yes"), (0, 1), (False, True), ("survived", "died"), (2, 1), (0.0, 1.0), ("F", "T")]
)
def test_scorers_take_the_users_own_outcome_column(fit, training, new_patients, no, yes):
    def recoded(table):
        return table.with_columns(pl.col(OUTCOME).replace_strict({"no": no, "yes": yes}))

    model, table = fit(recoded(training), predictors="age,heart_rate,arrival"), as_pandas(recoded(new_patients))
    y, event = table[OUTCOME], new_patients[OUTCOME] == "yes"
    risk = model.risk(table)
    assert is_classifier(model) and model.classes_.tolist() == sorted([no, yes])
    assert get_scorer("roc_auc")(model, table, y) == pytest.approx(roc_auc_score(event, risk))
    assert get_scorer("neg_log_loss")(model, table, y) == pytest.approx(-log_loss(event, risk))
    caught = np.mean(risk[event.to_numpy()] >= model.threshold)
    assert recall_score(y, model.predict(table), pos_label=yes) == pytest.approx(caught)


def test_frames_arrays_and_files_give_the_same_probabilities(model_file, new_patients, tmp_path):
    model = rarecast.load(model_file)
    new_patients.write_csv(tmp_path / "new.csv")
    expected, frame = model.predict_proba(new_patients), as_pandas(new_patients)
    assert expected.shape == (400, 2)
    for each in (frame, frame.convert_dtypes(), frame[model.feature_names_in_].to_numpy(), tmp_path / "new.csv"):
        np.testing.assert_array_equal(model.predict_proba(each), expected)
    with pytest.raises(InputError, match="11 columns in order"):
        model.predict_proba(np.zeros((3, 4)))


@pytest.mark.parametrize("convert", [as_pandas, lambda table: table], ids=["pandas", "polars"])
def test_inspection_functions_find_what_matters(fit, training, new_patients, convert):
    names = ["sex", "heart_rate", "sodium"]
    model, x, y = fit(training, predictors=names), convert(new_patients.select(names)), new_patients[OUTCOME].to_numpy()
    importance = permutation_importance(model, x, y, scoring="roc_auc", n_repeats=2, random_state=0)
    assert importance.importances_mean.argmax() == 1
    rows = x.to_numpy() if isinstance(x, pl.DataFrame) else x  # partial_dependence takes no polars frame
    assert (np.diff(partial_dependence(model, rows, [1], grid_resolution=5)["average"][0]) > 0).all()
    display = CalibrationDisplay.from_estimator(
        model, x, y, ax=pytest.importorskip("matplotlib.figure").Figure().subplots()
    )
    np.testing.assert_array_equal(display.y_prob, model.risk(x))


def test_an_array_with_its_columns_swapped_gets_no_risks(fit, training, new_patients):
    model = fit(training, predictors="age,sodium")
    with pytest.warns(UserWarning, match='no risk: column "age"'):
        risks = model.predict_proba(new_patients.select("sodium", "age").drop_nulls().to_numpy())
    assert np.isnan(risks).all()


def test_a_column_that_lies_mostly_outside_the_training_range_is_warned_about(fit, training, new_patients):
    model = fit(training, predictors="age,sodium")
    with pytest.warns(UserWarning, match='"sodium": most of its values are outside the training range'):
        model.predict_proba(new_patients.with_columns(pl.col("sodium") * 1.6))


def test_a_row_without_a_risk_is_never_passed_over(model_file, new_patients):
    model, table = rarecast.load(model_file), new_patients.head(2).with_columns(age=pl.Series(["50", "old"]))
    with pytest.warns(UserWarning, match='"old" is not a number'):
        assert np.isnan(model.predict_proba(table)).any(axis=1).tolist() == [False, True]
        with pytest.raises(InputError, match="cannot be scored"):
            model.predict(table)
