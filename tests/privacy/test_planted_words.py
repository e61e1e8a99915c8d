"""Names, numbers and comments that few patients have are planted, and every shared file is searched for them."""

import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import rarecast
from rarecast.cohort.build import build_cohorts
from rarecast.spec.data import DataSpec

ROWS = 600


def words(count, seed):
    random = np.random.default_rng(seed)
    return ["Zq" + "".join(random.choice(list("bcdfghjkmpwy"), 7)) for _ in range(count)]


def scattered(values, rest=None):
    return pl.Series([rest] * ROWS, dtype=pl.String).scatter(np.arange(len(values)) * 7, values)


def found_in(folder, secrets):
    found = set()
    for path in folder.rglob("*"):
        if path.is_file() and path.name != "predictions.csv" and not any(part[0] == "." for part in path.parts):
            content = path.read_bytes()
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    content = b"".join(map(archive.read, archive.namelist()))
            found |= {(path.name, each) for each in secrets if each.lower().encode() in content.lower()}
    return found


def test_no_rare_word_reaches_a_study_or_its_validation(quick_study, patients, tmp_path):
    rare = {name: words(6, seed) for seed, name in enumerate(["job", "unit", "language", "remark", "test", "new"])}
    table = patients(ROWS).with_columns(
        patient_id=pl.int_range(ROWS) // 6,
        job=pl.Series(np.repeat(rare["job"], 6).tolist() + ["retired", "working"] * 282),  # six rows, but one patient
        unit=scattered(rare["unit"]).fill_null("U" + pl.Series(np.arange(ROWS) % 3).cast(str)),
        language=scattered(rare["language"]).fill_null(pl.Series(["a", "b"] * 300)),
        remark=scattered(rare["remark"] + ["see notes"] * 5),
    )
    labs = pl.DataFrame({"patient_id": range(100), "test": rare["test"] + ["crp"] * 94, "value": np.arange(100) % 17})
    joined = {"labs": {"key": "patient_id", "name_column": "test", "value_column": "value", "summaries": ["max"]}}
    settings = {"site": "unit", "subgroups": "language,job", "rates_by": "remark", "explain": True, "tables": joined}
    settings["derived"] = [{"name": "z", "z_score": "pulse", "within": "language"}]
    study = quick_study(table, frames={"labs": labs}, out=tmp_path / "study", **settings)
    assert {"job", "language", "crp_max"} <= set(study.results.cohort.predictors)
    new = table.with_columns(patients(ROWS, seed=1), language=scattered(rare["new"], "a"))
    rarecast.validate(study.model, new, tables={"labs": labs}, subgroups="language,unit", out=tmp_path / "validation")
    assert found_in(tmp_path, ["retired"])
    assert not found_in(tmp_path, [word for each in rare.values() for word in each])


def test_no_rare_label_of_a_code_reaches_the_model(quick_study, patients, tmp_path):
    secrets = words(3, 0)
    table = pd.DataFrame(patients(ROWS).to_dict(as_series=False)).assign(
        referrer=[3, 4, *[1, 2] * 299], source=[3, *[1] * 599]
    )
    labels = {"referrer": {1: "clinic", 2: "self", 3: secrets[0], 4: secrets[1]}, "source": {1: "in", 3: secrets[2]}}
    pyreadstat.write_sav(table, tmp_path / "t.sav", variable_value_labels=labels)
    study = quick_study(tmp_path / "t.sav", include=["source = 'in'"], out=tmp_path / "study")
    assert study.results.cohort.variables[-1].levels == ("clinic", "self", "(other)")
    assert not found_in(tmp_path / "study", secrets)
    assert rarecast.score(study.model, tmp_path / "t.sav").scored == ROWS


RANDOM = np.random.default_rng(5)
PERSONAL = {
    "national numbers": RANDOM.integers(10**10, 10**11, ROWS),
    "record numbers": RANDOM.choice(900_000, ROWS, replace=False) + 100_000,
    "record numbers from several decades": (1e6 + RANDOM.beta(5, 2, ROWS) * 4e6).astype(int),
    "phone numbers that households share, or 0": RANDOM.choice([0, 0, *RANDOM.integers(7e9, 8e9, 5)], ROWS),
    "phone numbers": [f"07{each:09}" for each in RANDOM.integers(10**9, size=ROWS)],
    "phone numbers with spaces": [f"+31 6 {each} {each * 7 % 9000}" for each in RANDOM.integers(1000, 9999, ROWS)],
    "serial numbers": RANDOM.permutation(ROWS) + 1,
    "serial numbers with suffixes": np.where(np.arange(ROWS) % 30 == 1, np.arange(ROWS) - 0.9, np.arange(ROWS)) + 1,
    "full names": [f"{first} {last}" for first, last in zip(words(ROWS, 1), words(ROWS, 2), strict=True)],
    "names that repeat": np.repeat(words(100, 3), 6),
}


@pytest.mark.parametrize("blank", [0, 0.02, 0.6])
@pytest.mark.parametrize("values", PERSONAL.values(), ids=PERSONAL)
def test_what_names_a_person_is_no_predictor_whatever_its_heading(patients, values, blank):
    cells = pl.Series(values).cast(str).set(pl.Series(np.random.default_rng(6).random(ROWS) < blank), None)
    cohort = build_cohorts(DataSpec(outcome="died"), patients(ROWS).with_columns(v9=cells))[0]
    assert list(cohort.summary.set_aside) == ["v9"]


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.normal(3300, 550, ROWS).round(),
        RANDOM.normal(250_000, 60_000, ROWS).round(),
        RANDOM.lognormal(10, 0.8, ROWS).round(),
        RANDOM.lognormal(15, 1, ROWS).round(),
        RANDOM.integers(1, 2000, ROWS),
    ],
)
def test_large_measurements_are_predictors(patients, values):
    assert not build_cohorts(DataSpec(outcome="died"), patients(ROWS).with_columns(v9=values))[0].summary.set_aside
