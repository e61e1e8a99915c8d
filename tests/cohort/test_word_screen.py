import zipfile

import numpy as np
import polars as pl
import pytest

import rarecast
from rarecast.cohort.build import build_cohorts
from rarecast.errors import InputError
from rarecast.recipe.shown_words import patients_with, showable
from rarecast.spec.settings import Spec

ROWS = 1500
RNG = np.random.default_rng(0)
EVENT = RNG.random(ROWS) < 0.2
FINDINGS = ["cough", "rash", "head injury", "back ache", "dizzy", "sore throat", "cut finger", "nausea", "wheeze"]
BASE = [f"came with {first} after {second}" for first, second in RNG.choice(FINDINGS, (ROWS, 2))]
TABLE = pl.DataFrame({"age": RNG.integers(20, 90, ROWS), "y": EVENT.astype(int)})


def some(rows, count, start=0):
    return np.flatnonzero(rows)[start : start + count]


def notes(planted):
    cells = list(BASE)
    for words, rows in planted.items():
        for row in rows:
            cells[row] += f", {words}"
    return pl.Series("note", cells)


def build(cells, *more, rule=None, **settings):
    spec = {"outcome": "y", "independent_rows": True, "columns": {"note": {"kind": "text"} | (rule or {})}}
    return build_cohorts(Spec(**spec | settings), TABLE.with_columns(cells, *more))[0]


def used(cohort):
    documents = cohort.data.documents["note"]
    return {documents.label(each) for each in np.unique(documents.entries)}


def shown(cohort, fewest=10):
    documents, place = cohort.data.documents["note"], [each.name for each in cohort.predictors].index("note")
    may = showable(documents, cohort.x[:, place], cohort.outcome.patient, cohort.recipe.codings[place], fewest)
    return {documents.label(each) for each in np.flatnonzero(may)}


def listed(cohort):
    return {term for each in cohort.summary.term_leaks for term in each.terms}


LEAKY = notes(
    {
        "zorbled": some(EVENT, 60),
        "zorbling": some(EVENT, 6, 60),
        "zorlbed": some(EVENT, 6, 66),
        "admitted overnight": some(EVENT, 14, 80),
        "ADM": some(EVENT, 2, 100),
        "admits drinking": [*some(EVENT, 4, 110), *some(~EVENT, 20)],
        "discharged": some(~EVENT, 300),
        "hip fracture": [*some(EVENT, 70, 120), *some(~EVENT, 8, 400)],
        "cardiac arrest": some(EVENT, 20, 200),
    }
)


def test_words_that_state_the_outcome_go_with_their_forms_and_strong_findings_stay():
    cohort = build(LEAKY)
    assert listed(cohort) == {"zorbled", "admitted", "overnight", "discharged"}
    assert not used(cohort) & {"zorbled", "zorbling", "zorlbed", "admitted", "adm", "overnight", "discharged"}
    assert used(cohort) >= {"hip fracture", "cardiac arrest", "admits"}
    leak = next(each for each in cohort.summary.term_leaks if each.terms == ["zorbled"])
    assert (leak.patients, leak.share, leak.outcome) == (72, 1, "the event")


def test_the_reviews_setting_keeps_them_and_more_can_be_ignored():
    undo = build(LEAKY).summary.review.actions[-1].undo
    cohort = build(LEAKY, rule={"keep_words": undo.value, "ignore_words": ["Wheeze", "hip fracture"]})
    assert not cohort.summary.term_leaks
    assert used(cohort) & {"zorbled", "adm", "wheeze", "hip", "hip fracture"} == {"zorbled", "adm", "hip"}


@pytest.mark.parametrize(("column", "words"), [("note", "123"), ("note", "hip fracture pain"), ("age", "old")])
def test_words_that_cannot_be_ignored_are_refused(column, words):
    with pytest.raises(InputError, match="ignore_words") as error:
        build(LEAKY, columns={"note": {"kind": "text"}} | {column: {"ignore_words": words}}, text=["note"])
    assert error.value.column == column


def test_nothing_is_found_by_chance_or_with_the_screen_off():
    assert not build(LEAKY, pl.col("y").shuffle(1)).summary.term_leaks
    assert "zorbled" in used(build(LEAKY, leak_screen=False))


def test_held_out_rows_are_not_screened():
    held_out = np.arange(ROWS) % 3 == 0
    cells = notes({"died": some(EVENT & held_out, 60)})
    assert listed(build(cells)) == {"died"}
    assert not build(cells, pl.Series("test", held_out), holdout="test").summary.term_leaks


def test_a_word_may_tell_one_of_several_classes():
    y = np.where(EVENT, np.where(np.arange(ROWS) % 2, "ward", "theatre"), "home")
    (leak,) = build(notes({"zorbled": some(y == "ward", 50)}), pl.Series("y", y)).summary.term_leaks
    assert (leak.terms, leak.outcome) == (["zorbled"], 'the outcome "ward"')


def test_with_a_horizon_a_later_death_leaks_and_a_new_drug_does_not():
    time = np.random.default_rng(1).uniform(0, 10, ROWS)
    recent = [*some(EVENT & (time < 5), 40), *some(~EVENT & (time < 5), 200)]
    cells = notes({"deceased": some(EVENT & (time > 5), 30), "newmab": recent})
    assert listed(build(cells, pl.Series("time", time), follow_up="time", horizon=5)) == {"deceased"}


def test_a_code_for_death_goes_with_the_codes_under_it():
    codes = np.random.default_rng(2).choice(["I10", "E11.9", "J18.9", "R07.4"], ROWS).astype(object)
    codes[some(EVENT, 14)] = ["R96.0", "R96.1"] * 7
    codes[some(EVENT, 15, 20)] = "Z51.5"
    codes[some(EVENT, 20, 40)] = "I46.9"
    cohort = build(pl.Series("note", list(codes)), rule={"kind": "code"})
    assert used(cohort) == {"I10", "E119", "J189", "R074", "I469"}
    assert listed(cohort) == {"Z515"}


def test_a_leak_that_hide_below_covers_is_neither_named_nor_counted():
    cohort = build(notes({"autopsy": some(EVENT, 15)}), hide_below=20)
    assert "autopsy" not in used(cohort)
    assert "autopsy" not in repr(cohort.summary)
    assert [each.patients for each in cohort.summary.term_leaks] == [None]


NAMED = notes(
    {
        "seen by Okafor": range(30),
        "nurse Zawadi Mbeki aware": range(30, 60),
        "known Parkinson disease": range(60, 90),
        "Quillon is worried": range(90, 110),
        "john at bedside": range(110, 130),
        "seen by cardiology": range(130, 160),
        "seen by Rarename": range(160, 163),
    }
)
SURNAMES = pl.Series("surname", ["Head"] * 90 + ["Quillon"] * 20 + [f"Other{each}" for each in range(ROWS - 110)])


@pytest.mark.parametrize("case", [str, str.upper])
def test_names_are_left_out_and_doubtful_ones_never_shown(case):
    cohort = build(pl.Series("note", map(case, NAMED)), SURNAMES)
    assert not used(cohort) & {"okafor", "zawadi", "quillon"}
    assert used(cohort) >= {"parkinson", "john", "head"}
    assert not {word for each in shown(cohort) for word in each.split()} & {"mbeki", "john", "rarename"}
    assert shown(cohort) >= {"head injury", "aware"}
    assert ("parkinson" in shown(cohort)) == (case is str.upper)
    assert ("cardiology" in used(cohort)) == (case is str)


def test_no_hash_of_a_rare_name_is_kept():
    coding = build(notes({"seen by Rarename": range(9)})).recipe.codings[-1]
    assert coding.ignored == coding.unshown == ()


def test_capitals_mean_nothing_in_german():
    cells = pl.Series("note", [f"seit gestern {each.title()} und kein Durst" for each in FINDINGS] * 200)[:ROWS]
    assert "cough" in shown(build(cells))


def test_patients_are_counted_and_not_their_rows():
    cohort = build(notes({"itch": range(30)}))
    documents, keys = cohort.data.documents["note"], cohort.x[:, -1]
    itch = documents.words.index("itch")
    assert patients_with(documents, keys, None)[itch] == 30
    assert patients_with(documents, keys, np.arange(ROWS) // 4)[itch] == 8
    assert not showable(documents, keys, np.arange(ROWS) // 4, cohort.recipe.codings[-1], 0)[itch]


def test_a_study_lists_its_leaks_and_shows_no_name_however_well_it_predicts(tmp_path):
    def mostly_events(start):
        return [*some(EVENT, 50, start), *some(~EVENT, 25, start)]

    planted = ["admitted", "seen by Okafor", "lives near Bartholomew", "clammy"]
    cells = notes(dict(zip(planted, [some(EVENT, 30), *map(mostly_events, (30, 80, 130))], strict=True)))
    small = {"folds": 2, "repeats": 1, "resamples": 100, "jobs": 1, "models": "logistic", "rebalance": "none"}
    rarecast.run(TABLE.with_columns(cells), outcome="y", text="note", independent_rows=True, out=tmp_path, **small)
    report = (tmp_path / "report.html").read_text()
    assert "clammy" in report and "100% of 30 patients had the event" in report
    reasons = rarecast.score(tmp_path, TABLE.with_columns(cells), reasons=True).table
    contents = [" ".join(reasons["main_reason_1"].drop_nulls()).encode()]
    assert b"clammy" in contents[0]
    for path in filter(lambda each: each.is_file(), tmp_path.rglob("*")):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                contents += map(archive.read, archive.namelist())
        else:
            contents.append(path.read_bytes())
    assert not any(name in each.lower() for each in contents for name in (b"okafor", b"bartholomew"))
