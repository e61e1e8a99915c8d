"""Listeners to a study's progress."""

import pytest

import rarecast
from rarecast.simulate import OUTCOME, simulate

TABLE = simulate(600, prevalence=0.15).table
QUICK = {"outcome": OUTCOME, "rebalance": "none", "folds": 6, "repeats": 1, "resamples": 100, "explain": False}


class StopError(Exception):
    pass


class Listener:
    """It is no subclass of `Progress`, and it stops the work on hearing `stop_at` fits finish, or that stage begin."""

    def __init__(self, stop_at=None):
        self.messages, self.stages, self.fits, self.stop_at = [], [], 0, stop_at

    def say(self, message):
        self.messages.append(message)

    def begin(self, stage, work=None):
        self.stages.append(stage)
        if stage == self.stop_at:
            raise StopError

    def advance(self, work):
        self.fits += 1
        if self.fits == self.stop_at:
            raise StopError


def shown_files(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".rarecast-fits" not in path.parts
    }


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_listener_stops_a_study_which_keeps_earlier_results_and_resumes(tmp_path, capsys, jobs):
    settings = QUICK | {"out": tmp_path, "jobs": jobs}
    rarecast.run(TABLE, **settings, models="tree", quiet=True)
    earlier = shown_files(tmp_path)

    stopping = Listener(stop_at=5)
    with pytest.raises(StopError):
        rarecast.run(TABLE, **settings, models="logistic,naive_bayes", progress=stopping)
    assert (stopping.fits, stopping.stages[-1]) == (5, "Fitting the candidates")
    assert shown_files(tmp_path) == earlier

    resuming = Listener()
    resumed = rarecast.run(TABLE, **settings, models="logistic,naive_bayes", progress=resuming)
    assert any(f"{done} of 12 fits are reused" in message for message in resuming.messages for done in (4, 5))
    assert resuming.stages[-1] == "Writing the report"
    fresh = rarecast.run(TABLE, **QUICK, models="logistic,naive_bayes", quiet=True)
    assert resumed.results.final == fresh.results.final
    assert capsys.readouterr() == ("", "")


def test_a_listener_stops_the_demo():
    with pytest.raises(StopError):
        rarecast.demo(progress=Listener(stop_at="Describing the cohort"))


def test_a_listener_stops_a_validation_before_it_writes(tmp_path):
    rarecast.run(TABLE, **QUICK, models="logistic", out=tmp_path / "study", quiet=True)
    listener, new = Listener(stop_at="Updating the model by a new intercept"), simulate(600, prevalence=0.15, seed=1)
    with pytest.raises(StopError):
        rarecast.validate(tmp_path / "study", new.table, out=tmp_path / "new", progress=listener)
    assert listener.stages[0] == "Judging the model"
    assert not (tmp_path / "new").exists()
