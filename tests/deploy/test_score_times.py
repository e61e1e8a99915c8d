"""`score --at` and `risk(at=)`: a time-to-event model's risks by other times than its horizon."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rarecast
from rarecast.api.load import Model
from rarecast.cli import main
from rarecast.errors import InputError
from rarecast.model.pipeline import RiskFunction
from rarecast.simulate import simulate_follow_up


@pytest.fixture(scope="module")
def model(timed_file):
    return rarecast.load(timed_file)


def test_the_command_adds_a_column_for_each_time_named_as_typed(timed_file, new_patients, tmp_path):
    table = new_patients.head(5).with_columns(lactate=pl.Series(["1", "haemolysed", "2", None, "9"]))
    table.write_csv(tmp_path / "new.csv")  # it has no follow-up and no status
    command = ["score", str(timed_file), str(tmp_path / "new.csv"), "--out", str(tmp_path / "risks.csv")]
    main([*command, "--at", "3"])
    main([*command, "--at", "0, 0.50,5", "--at", "8", "--reasons"])
    written = pl.read_csv(tmp_path / "risks.csv")
    assert written.columns[1:8] == ["risk", "flagged", "risk:0", "risk:0.50", "risk:5", "risk:8", "reason"]
    assert written["risk:5"].to_list() == written["risk"].to_list()
    assert written["risk:0"].to_list() == [0, None, 0, 0, 0]
    assert written["main_reason_1"].null_count() == 1


@given(st.lists(st.floats(0, 9) | st.floats(5 - 1e-14, 5 + 1e-14), min_size=1, max_size=5))
def test_risks_start_at_zero_pass_through_the_horizons_and_never_fall(model, times):
    saved, times = model.saved, np.sort([0, 5, *times])
    risk = saved.risk(saved.background)
    risks = saved.risk_by(saved.background, times, risk)
    assert (risks[:, 0] == 0).all() and (np.diff(risks) >= 0).all() and (risks <= 1).all()
    assert (risks[:, times == 5] == risk).all()
    alone = saved.risk_by(saved.background, times[1:2], risk)
    np.testing.assert_allclose(alone, risks[:, 1:2], atol=1e-12)


def test_the_risks_by_other_times_are_near_the_true_ones(model):
    fresh, times = simulate_follow_up(3000, risk=0.25, competing=0.15, seed=9), [1.5, 3, 8]
    true = np.array([fresh.true_risk(time).mean() / fresh.true_risk().mean() for time in times])
    np.testing.assert_allclose(
        model.risk(fresh.table, at=times).mean(0) / model.risk(fresh.table).mean(), true, rtol=0.2
    )


def test_a_loaded_model_gives_the_same_risks_for_one_time_or_several(model, new_patients):
    table = rarecast.score(model, new_patients, at=[7, 0.5]).table
    np.testing.assert_array_equal(model.risk(new_patients, at=[7, 0.5]), table.select("risk:7", "risk:0.5"))
    np.testing.assert_allclose(model.risk(new_patients, at=7), table["risk:7"], atol=1e-12)
    assert model.risk(new_patients, at=[7]).shape == (400, 1)


def test_without_times_only_the_horizon_is_computed(model, new_patients, monkeypatch):
    monkeypatch.delattr(RiskFunction, "hazard_shape")
    assert rarecast.score(model, new_patients).scored == 400


@pytest.mark.parametrize(
    ("at", "message"),
    [("-1", "-1 is negative"), ("1,soon", "not a number"), ("nan", "not a number"), ("99", "too late"), ("", "needs")],
)
def test_a_bad_time_gets_one_message_and_no_output(timed_file, new_patients, tmp_path, capsys, at, message):
    new_patients.write_csv(tmp_path / "new.csv")
    with pytest.raises(SystemExit) as stop:
        main(["score", str(timed_file), str(tmp_path / "new.csv"), "--at", at])
    printed = capsys.readouterr()
    assert (stop.value.code, printed.out) == (2, "")
    assert message in printed.err and "from 0 to 10, in years" in printed.err


def test_a_model_without_times_refuses_them_even_if_its_outcome_has_a_horizon(model, model_file, new_patients):
    untimed = Model(replace(model.saved, function=replace(model.saved.function, timing=None)))
    for each in (model_file, untimed):
        with pytest.raises(InputError, match="has no other times") as error:
            rarecast.score(each, new_patients, at=5)
        assert error.value.setting == "at"
