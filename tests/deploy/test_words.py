"""Saving, scoring and validating a model with text and codes."""

import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import rarecast
from rarecast.api.load import Model
from rarecast.calculator.page import calculator_html
from rarecast.errors import InputError
from rarecast.model.checks import check_structure
from rarecast.model.file import read_model, save_model
from rarecast.model.pipeline import Calibrator
from rarecast.recipe import hashing
from rarecast.recipe.words import MOST_CHARACTERS


def one_patient(patients, **columns):
    """The same patient, with each of these cells in turn."""
    cells = pl.DataFrame({"complaint": "came in today, rash", "diagnoses": "S93.1"} | columns)
    return patients.drop_nulls().head(1).join(cells, how="cross")


def with_scores(saved, change):
    """The model's first member alone, with each of its term scores changed."""
    member = saved.function.members[0]
    [pipeline] = member.pipelines
    preparation = replace(pipeline.preparation, term_scores=tuple(map(change, pipeline.preparation.term_scores)))
    member = replace(member, pipelines=(replace(pipeline, preparation=preparation),))
    return replace(
        saved, function=replace(saved.function, members=(member,), calibrators=(Calibrator(0.0, np.ones(1)),))
    )


def test_the_file_gives_the_studys_own_risks_whatever_the_other_rows(
    words_study, words_file, training, with_words, tmp_path
):
    table, finished = with_words(training), words_study.finished
    table.write_csv(tmp_path / "patients.csv")
    risk = rarecast.score(words_file, tmp_path / "patients.csv").table["risk"].to_numpy()
    np.testing.assert_array_equal(risk, finished.model.risk(finished.cohort.x)[:, 0])
    model = rarecast.load(words_file)
    for rows in ([3], [699, 5, 5, 12]):
        np.testing.assert_array_equal(model.risk(table[rows]), risk[rows])


def test_the_file_and_the_calculator_hold_no_word_and_no_key(words_study, words_file):
    with zipfile.ZipFile(words_file) as archive:
        content = b"".join(map(archive.read, archive.namelist())) + calculator_html(read_model(words_file)).encode()
    assert not any(word in content.lower() for word in (b"sepsis", b"earache", b"in_hand"))
    for documents in words_study.finished.cohort.data.documents.values():
        assert not any(key.tobytes() in content or str(int(key)).encode() in content for key in documents.keys)


def test_a_row_is_told_what_the_model_could_not_read_without_being_quoted(words_file, new_patients):
    notes = ["rash", None, "Quimby hustet", "rash " + "x" * MOST_CHARACTERS, "rash", "rash", "rash", "rash"]
    codes = ["S93.1"] * 4 + ["A41.9", "Z99", "Z99, S93.1", None]
    scores = rarecast.score(words_file, one_patient(new_patients, complaint=notes, diagnoses=codes))
    assert scores.table["note"].to_list() == [
        None,
        '"complaint" is missing, which it never was in training',
        '"complaint" has no word that the model knows',
        'only the first 20,000 characters of "complaint" are read',
        '"diagnoses" has a new or rare code, which is scored by its parents',
        '"diagnoses" has no code that the model knows',
        '"diagnoses" has a code that the model does not know, which is left out',
        None,
    ]
    assert scores.scored == 8 and "Quimby" not in repr(scores)
    assert scores.table["risk"][4] > scores.table["risk"][0]


def test_another_language_or_coding_system_is_drift(words_file, new_patients, with_words):
    table = with_words(new_patients, seed=1)
    assert not any(each.drifted for each in rarecast.score(words_file, table).shifts)
    scores = rarecast.score(words_file, table.with_columns(complaint=pl.lit("Husten"), diagnoses=pl.lit("786.2")))
    assert {each.predictor: each.unknown_share for each in scores.shifts if each.drifted} == {
        "complaint": 1,
        "diagnoses": 1,
    }
    assert any('knows nothing of "complaint" in 100% of rows, against 0%' in each for each in scores.notes)


def test_reasons_name_only_the_known_words_that_move_the_risk(words_file, words_of_three_classes, new_patients):
    table = one_patient(new_patients, complaint=["Quimby: sepsis, sepssis", "sprain"], diagnoses=["A41.9", "S93.1"])

    def reasons(model):
        found = rarecast.score(model, table, reasons=True).table
        return [set(row) for row in found.select(r"^main_reason_\d$").iter_rows()]

    model = rarecast.load(words_file)
    grave, mild = reasons(model)
    assert {"complaint: sepsis", "diagnoses: A41*"} <= grave and "diagnoses: S931" in mild
    assert "complaint: sepsis" in reasons(words_of_three_classes)[0]
    hiding = replace(model.saved, card=model.card.model_copy(update={"hide_below": 11}))
    assert {"complaint", "diagnoses"} <= reasons(Model(hiding))[0]


def test_a_large_blend_stores_its_equal_terms_once(words_of_three_classes, tmp_path):
    rng = np.random.default_rng(0)

    def large(score):
        terms = np.unique(rng.integers(2**32, size=50_000, dtype=np.uint32))
        weights = rng.normal(size=(len(terms), 3)).astype(np.float32)
        return replace(
            score, terms=terms, weights=weights, sizes=np.abs(weights[:, 0]) if score.sizes.size else score.sizes
        )

    saved = words_of_three_classes.saved
    stacks = (Calibrator(0.0, np.ones(6) / 6),) * 3
    members = with_scores(saved, large).function.members * 6
    saved = replace(saved, function=replace(saved.function, members=members, calibrators=stacks))
    save_model(saved, tmp_path / "model.rarecast")
    assert (tmp_path / "model.rarecast").stat().st_size < 2e6 and len(calculator_html(saved)) < 3e6
    assert len(read_model(tmp_path).function.term_scores()) == 12


@pytest.mark.parametrize(
    "change",
    [
        lambda score: replace(score, terms=score.terms[::-1]),
        lambda score: replace(score, weights=score.weights[1:]),
        lambda score: replace(score, weights=score.weights * np.nan),
        lambda score: replace(score, name="age"),
    ],
)
def test_terms_that_do_not_fit_together_are_refused(words_file, change):
    saved = read_model(words_file)
    check_structure(with_scores(saved, lambda score: score))
    with pytest.raises(ValueError, match="its terms"):
        check_structure(with_scores(saved, change))


def test_the_check_cases_notice_another_hash(words_file, monkeypatch):
    monkeypatch.setattr(hashing, "_PRIME", np.uint32(31))
    with pytest.raises(InputError, match="no longer gives the risks"):
        read_model(words_file)


def test_further_training_learns_the_words_of_a_new_language(words_file, new_patients, with_words, tmp_path):
    table = with_words(new_patients, seed=1)
    foreign = pl.col("complaint").str.to_lowercase().str.replace_many(list("aeios"), list("ooaez"))
    table = table.with_columns(
        foreign.str.replace_all("[^a-z ;,]+", ""),
        diagnoses=pl.col("diagnoses").str.replace_many(["A41", "S93", "0"], ["J96", "M25", "7"]),
    )
    validation = rarecast.validate(words_file, table, out=tmp_path)
    auroc = dict(validation.metrics.filter(metric="auroc").select("model", "estimate").iter_rows())
    assert auroc["further_training"] > auroc["unchanged"] + 0.02
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "The model knows nothing of diagnoses in" in report and "mostly known: 100" in report

    updated = rarecast.load(tmp_path / "model_further_training.rarecast")
    np.testing.assert_array_equal(updated.risk(table), validation.updated["further_training"].risk(table))
    assert not any(each.drifted or each.unknown_share for each in rarecast.score(updated, table).shifts)
    assert all(each.in_hand is None for each in validation.updated["further_training"].saved.function.term_scores())
