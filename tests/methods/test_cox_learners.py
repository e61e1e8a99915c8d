import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pytest import approx

from rarecast.errors import NotApplicableError
from rarecast.methods.learners.cox import cox, fine_gray
from rarecast.methods.training import TrainingSet
from rarecast.stats.follow_up import FollowUp

PLAIN = {"penalty": "none", "ties": "efron", "follow_up": "all"}
TIMES = np.array([12.0, 36, 60])


def design_of(table):
    """A column for every level, and a constant one."""
    levels = {each: pl.col("stage") == each for each in ("I", "II", "III")}
    return table.select("age", "male", "marker", **levels, constant=0.3).to_numpy().astype(np.float32)


def training_of(design, time, status, horizon=36):
    follow_up = FollowUp.of(time, status, horizon)
    y = follow_up.by_horizon(1).astype(np.int64)
    return TrainingSet(design, y, 2, (), np.ones(len(y)), int(y.sum()), follow_up=follow_up)


@pytest.fixture(scope="module")
def from_r(r_files):
    return json.loads((r_files / "time_to_event/expected.json").read_text())["cohort"]


@pytest.fixture(scope="module")
def cohort(r_files):
    table = pl.read_csv(r_files / "time_to_event/surv_cohort.csv")
    return design_of(table), table["time"].to_numpy(), table["status"].to_numpy()


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_the_forms_give_the_risks_of_r(cohort, from_r, ties):
    (design, time, status), new = cohort, design_of(pl.DataFrame(from_r["new_patients"]))
    causes = from_r[f"cause_specific_{ties}"]
    for learner, endings, expected in [
        (cox, status > 0, [from_r[f"cox_{ties}"]["risk"]]),
        (cox, status, [causes["risk_cause1"], causes["risk_cause2"]]),
        (fine_gray, status, [from_r["fine_gray"]["risk"]]),
    ]:
        learned = learner(training_of(design, time, endings), PLAIN | {"ties": ties}, 0)
        assert learned.form.incidence(new, TIMES) == approx(np.swapaxes(expected, 0, 1), abs=1e-6)
        assert not learned.notes


@pytest.mark.parametrize("learner", [cox, fine_gray])
def test_cutting_at_the_horizon_is_censoring_there_but_risks_still_rise_later(cohort, learner):
    design, time, status = cohort
    cut = learner(training_of(design, np.minimum(time, 36), np.where(time > 36, 0, status)), PLAIN, 0).form
    form = learner(training_of(*cohort), PLAIN | {"follow_up": "horizon"}, 0).form
    assert form.probabilities(design) == approx(cut.probabilities(design))
    assert (np.diff(form.incidence(design, TIMES)) > 0).all()


@pytest.mark.parametrize("seed", range(12))
def test_risks_start_at_zero_never_fall_and_add_up_to_at_most_one(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([12, 40, 300]), rng.choice([0, 2, 25])
    design, time = rng.normal(size=(rows, columns)).astype(np.float32), rng.exponential(4, rows).round(seed % 3)
    settings = PLAIN | {"penalty": rng.choice(["none", "ridge"]), "follow_up": rng.choice(["all", "horizon"])}
    for learner in (cox, fine_gray):
        form = learner(training_of(design, time, rng.integers(0, 3, rows), 3), settings, 0).form
        risk = form.incidence(np.r_[design, 1000 * design], np.linspace(0, form.times[-1], 40))
        assert (risk[:, :, 0] == 0).all() and (np.diff(risk) >= -1e-15).all() and (risk.sum(axis=1) <= 1 + 1e-12).all()


def test_deaths_at_time_zero_count():
    time, status = np.r_[0, 0, 0, np.full(17, 9)], np.r_[1, 1, 2, np.zeros(17)]
    form = cox(training_of(np.empty((20, 0), np.float32), time, status, 5), PLAIN | {"ties": "breslow"}, 0).form
    assert form.incidence(np.empty((1, 0)), np.array([5.0]))[0, :, 0] == approx([0.1, 0.05])


def test_no_patients_own_time_is_kept(cohort):
    design, time, status = cohort
    time = time + np.random.default_rng(0).random(500)
    times = cox(training_of(design, time, status, 36.25), PLAIN, 0).form.times
    assert 200 <= len(times) <= 503 and 36.25 in times and not np.isin(time, times).any()


@pytest.mark.parametrize("learner", [cox, fine_gray])
def test_separation_or_too_many_columns_bring_a_penalty_and_a_note(cohort, learner):
    design, time, status = cohort
    noise = np.random.default_rng(0).normal(size=(500, 80))
    for more, words in [((status == 0) & (time > 30), "no finite estimate"), (noise, "under 2 events")]:
        learned = learner(training_of(np.c_[design, more].astype(np.float32), time, status), PLAIN, 0)
        assert words in learned.notes[0] and 0.3 < np.abs(learned.form.parts[0].coefficients).max() < 6


def test_rows_without_times_are_refused(cohort):
    with pytest.raises(NotApplicableError, match="follow-up time"):
        cox(replace(training_of(*cohort), follow_up=None), PLAIN, 0)
