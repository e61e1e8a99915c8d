"""Every patient is given a number that nobody else has, and every shared file is searched for all of them."""

import base64
import datetime
import io
import json
import re
import zipfile
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest

import rarecast
from rarecast.catalogue.models import MODELS
from rarecast.model.file import save_model

MARK = 0.0371  # every planted value ends so, which no rounded number does
NEAR = 6e-4  # single precision holds these values to within this
SAVABLE = [name for name, model in MODELS.items() if not (model.holds_rows or model.needs_times) and name != "blend"]


def planted(table, seed=0):
    """With a marker that predicts the outcome. Its largest and smallest values are far out, and those of events."""
    rng, died = np.random.default_rng(seed), table["died"].to_numpy() > 0
    tenths = rng.permutation(np.arange(46_000, 54_000, 8))[: len(died)] + 1003 * died
    marker = tenths / 10 + MARK
    marker[np.flatnonzero(died)[:2]] = 3517.3 + MARK, 7861.9 + MARK
    marker[np.flatnonzero(~died)[::7]] = np.nan
    return table.with_columns(marker=pl.Series(marker).fill_nan(None))


def numbers_in_text(text):
    text = re.sub(r"(?<=\d),(?=\d{3})", "", re.sub(r'\sd="[^"]*"', "", text))  # a drawn path is in points
    packed = re.findall(r'"kind":"(f[48])","bytes":"([^"]*)"', text)
    arrays = [np.frombuffer(base64.b64decode(content), kind) for kind, content in packed]
    return np.concatenate([[float(each) for each in re.findall(r"\d+\.\d+", text)], *arrays])


def numbers_in(path):
    if not zipfile.is_zipfile(path):
        return numbers_in_text(path.read_text(errors="ignore"))
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist() if not name.endswith(".png")}
    arrays = [np.load(io.BytesIO(part)).ravel() for name, part in parts.items() if name.endswith(".npy")]
    texts = [part.decode(errors="ignore") for name, part in parts.items() if not name.endswith(".npy")]
    stored = np.concatenate([[], *(each for each in arrays if each.dtype.kind == "f")])
    scales = re.findall(r'"factors": \[\s*([^\s,\]]+)\s*\],\s*"offset": ([^\s,]+)', "".join(texts))
    # Among thousands of leaves and weights, one would land on a value by chance.
    places = re.findall(r'"(?:threshold|nodes|knots|low|high|rows|means)": {\s*"array": "([^"]+)"', "".join(texts))
    scaled = np.concatenate([[0, 1], *(np.load(io.BytesIO(parts[name])).ravel() for name in places)])
    unscaled = [(scaled - float(offset)) / float(factor) for factor, offset in set(scales)]
    return np.concatenate([stored, *unscaled, *map(numbers_in_text, texts)])


def among(numbers, values):
    values = np.sort(values.drop_nulls().to_numpy())
    numbers = numbers[np.isfinite(numbers)]
    return sorted(set(numbers[np.searchsorted(values, numbers - NEAR) < np.searchsorted(values, numbers + NEAR)]))


def leaks_in(folder, values):
    private = ("predictions.csv", ".png")
    files = [path for path in folder.rglob("*") if path.is_file() and not path.name.endswith(private)]
    shared = [path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts)]
    assert shared
    return {path.name: found for path in shared if (found := among(numbers_in(path), values))}


def write_findings(study, folder):
    study.write_findings(folder, folder)
    return folder


def test_the_search_finds_the_rows_that_a_model_of_neighbours_holds(quick_study, patients, tmp_path):
    table = planted(patients(200))
    study = quick_study(table, models="knn", include_rows=True)
    save_model(study.model.saved, tmp_path / "model.rarecast")
    assert len(leaks_in(tmp_path, table["marker"])["model.rarecast"]) > 150


@pytest.mark.parametrize("model", SAVABLE)
def test_no_model_keeps_a_patients_value(quick_study, patients, tmp_path, model):
    table = planted(patients(301))
    settings = {model: {"n_estimators": 20}} if "n_estimators" in MODELS[model].defaults() else {}
    study = quick_study(table, models=model, folds=2, settings=settings)
    assert leaks_in(write_findings(study, tmp_path), table["marker"]) == {}


@pytest.mark.parametrize("model", ["cox", "fine_gray", "spline_logistic", "xgboost"])
def test_no_model_with_a_horizon_keeps_a_patients_value_or_time(quick_study, patients, tmp_path, model):
    table = planted(patients(301))
    table = table.with_columns(days=np.random.default_rng(1).permutation(np.arange(301)) * 3.1 + 100 + MARK)
    study = quick_study(table, models=model, folds=2, follow_up="days", horizon=700)
    assert leaks_in(write_findings(study, tmp_path), pl.concat([table["marker"], table["days"]])) == {}


@pytest.mark.parametrize(
    "settings",
    [
        {"impute": "mice", "scalings": "minmax"},
        {"impute": "native", "models": "xgboost", "holdout": 0.3},
        {"impute": "complete_case", "models": "tree", "rebalance": "oversample"},
        {"models": "spline_logistic", "settings": {"spline_logistic": {"transform": "none"}}},
        {"save": "points_score", "small_sizes": [1]},
        {"population_prevalence": 0.01},
    ],
    ids=str,
)
def test_no_option_keeps_a_patients_value(quick_study, patients, tmp_path, settings):
    table = planted(patients(301), seed=3)
    study = quick_study(table, explain=True, **settings)
    assert leaks_in(write_findings(study, tmp_path), table["marker"]) == {}


def test_no_file_of_a_study_or_its_validation_holds_a_patients_value(quick_study, patients, tmp_path):
    table, later = planted(patients(401)), planted(patients(401, seed=2), seed=2)
    by_marker = {"subgroups": "marker", "comparator": "marker"}
    table = table.with_columns(day="marker")
    quick_study(
        table, out=tmp_path / "a", models="spline_logistic", explain=True, rates_by="marker", time="day", **by_marker
    )
    validation = rarecast.validate(tmp_path / "a", later, out=tmp_path / "b", **by_marker)
    assert "further_training" in validation.updated
    assert leaks_in(tmp_path, pl.concat([table["marker"], later["marker"]])) == {}


@pytest.mark.parametrize("size", [2, 5])
def test_a_tiny_class_keeps_its_values(quick_study, patients, tmp_path, size):
    table = planted(patients(200))
    tiny = pl.int_range(pl.len()).is_in(np.flatnonzero(table["died"])[:size].tolist())
    table = table.with_columns(died=pl.when(tiny).then(2).otherwise("died"))
    variable = next(
        each for each in rarecast.describe(table, outcome="died").description.variables if each.name == "marker"
    )
    assert among(numbers_in_text(json.dumps(asdict(variable))), table["marker"]) == []
    if size == 2:
        assert (variable.summaries[-1].mean.estimate, variable.summaries[-1].sd) == (None, None)
        # Nor does the class's total follow from the other means.
        whole, *others, _ = (each.observed * (each.mean.estimate or 0) for each in variable.summaries)
        assert abs(whole - sum(others) - table.filter(tiny)["marker"].sum()) > 1


def test_the_visits_of_one_patient_do_not_pass_for_several_patients(quick_study, patients, tmp_path):
    people = planted(patients(150)).with_row_index("patient_id")
    table = pl.concat([people] * 6).with_columns(pulse=pl.int_range(pl.len()) * 37 % 61 + 50)
    study = quick_study(table, group="patient_id", models="spline_logistic", impute="mice", explain=True)
    assert leaks_in(write_findings(study, tmp_path), people["marker"]) == {}


def test_a_site_or_period_that_few_patients_have_is_not_named(quick_study, patients):
    table = patients(400).with_columns(
        clinic=pl.Series([40417, 40417, *np.arange(398) % 3 + 1]), year=pl.Series([1987, *np.arange(399) % 3 + 2020])
    )
    results = quick_study(table, site="clinic", time="year", subgroups="clinic", rates_by="clinic").results
    assert [each.label for each in results.sites.groups.groups] == ["1", "2", "3", "(other)"]
    assert [each.label for each in results.evidence.subgroups[0].groups] == ["1", "2", "3", "(other)"]
    assert [each.levels[0] for each in results.description.rates] == ["1", "2", "3", "(other)"]
    assert "1987" not in str(results.periods.notes)


def test_periods_start_on_the_first_of_a_month(quick_study, patients):
    days = [datetime.date(2019, 3, 17) + datetime.timedelta(3 * each) for each in range(400)]
    found = quick_study(patients(400).with_columns(seen=pl.Series(days)), time="seen").results.periods
    dates = re.findall(r"\d{4}-\d\d-(\d\d)", str([found.notes, [each.label for each in found.groups.groups]]))
    assert (len(found.groups.groups), set(dates)) == (4, {"01"})


def test_the_beeswarm_does_not_end_at_a_patients_shap_value(quick_study, patients):
    edges = quick_study(planted(patients()), explain=True).results.explanations.shap.classes[0].swarm_edges
    assert [edges[0], edges[-1]] == [round(edges[0], 2), round(edges[-1], 2)]


def test_evaluate_gives_no_extreme_of_a_subgroups_column(patients):
    table = planted(patients(301)).with_columns(risk=pl.col("age") / 200)
    found = rarecast.evaluate(table, outcome="died", risk="risk", subgroups="marker", resamples=20)
    assert len(found.risks["risk"].subgroups[0].groups) == 5
    assert among(numbers_in_text(json.dumps(found.as_json())), table["marker"]) == []
