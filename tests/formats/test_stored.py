"""Files as each format's release wrote them, from simulated patients. They are never remade."""

import json
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import rarecast
from rarecast.api.request import request_of
from rarecast.results import results_json

FORMATS = sorted(path for path in Path(__file__).parent.iterdir() if path.name.isdecimal())
each_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda path: path.name)


def is_within(stored, now):
    """A later version may add keys, but loses and changes nothing."""
    if isinstance(stored, dict):
        return all(key in now and is_within(value, now[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(now) and all(map(is_within, stored, now))
    return stored == now


@each_format
@pytest.mark.parametrize("name", ["model", "every_form"])
def test_a_stored_model_gives_the_risks_that_it_gave(folder, name):
    risks = rarecast.load(folder / f"{name}.rarecast").risk(folder / "simulated_cohort.csv")
    stored = pl.read_csv(folder / "risks.csv")[name]
    np.testing.assert_allclose(risks[: len(stored)], stored, rtol=1e-9)


@each_format
def test_stored_results_open_whole_and_redraw(folder):
    study, stored = rarecast.open_study(folder), json.loads((folder / "results.json").read_text(encoding="utf-8"))
    assert is_within(stored, json.loads(results_json(study.results)))
    assert f"{stored['final']['metrics']['auroc']['estimate']:.3f}" in study.summary()
    assert study.report.figures


@each_format
def test_a_stored_study_file_keeps_every_choice(folder):
    stored = tomllib.loads((folder / "study.toml").read_text(encoding="utf-8"))
    spec = request_of(folder / "study.toml", {}).spec.with_paths(lambda path: Path(path).name)
    assert is_within(stored, spec.model_dump(mode="json") | {"format": int(folder.name)})
    now, then = rarecast.describe(folder / "study.toml").cohort, rarecast.open_study(folder).results.cohort
    assert (now.flow, now.classes, now.variables) == (then.flow, then.classes, then.variables)
