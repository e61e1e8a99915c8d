"""Text and codes are found from their values, read as typed, and described without a patient's words."""

import json

import numpy as np
import polars as pl
import pytest

import rarecast
from rarecast.api.init import study_toml
from rarecast.cohort.description import describe_cohort
from rarecast.errors import InputError
from rarecast.recipe.words import MOST_CHARACTERS
from rarecast.spec.data import DataSpec
from rarecast.tables import text_file

ROWS = 1500
RANDOM = np.random.default_rng(3)


def drawn(values, rows=ROWS):
    """Draw values whose frequencies fall with their rank, as those of words and codes do."""
    chances = 1 / np.arange(2, len(values) + 2)
    return RANDOM.choice(RANDOM.permutation(values), rows, p=chances / chances.sum())


def phrases(words, most, between=" ", least=1):
    lengths = RANDOM.integers(least, most + 1, ROWS)
    return [between.join(row[:length]) for row, length in zip(drawn(words, (ROWS, most)), lengths, strict=True)]


def made_up(count, letters="bdgklmnprtz"):
    return [
        "".join(f"{RANDOM.choice(list(letters))}{RANDOM.choice(list('aeiou'))}" for _ in range(3)) for _ in range(count)
    ]


def pairs(pattern, first, second):
    return [pattern.format(*each) for each in zip(first, second, strict=True)]


SIGNS = ["chest", "pain", "left", "fever", "cough", "fall", "head", "injury", "mild", "nausea", "arm", "rash", "back"]
ICD_10 = drawn(
    [f"{RANDOM.choice(list('AEIJKNRS'))}{RANDOM.integers(100):02}.{RANDOM.integers(10)}" for _ in range(200)]
)
ICD_9 = drawn([f"{RANDOM.integers(1, 1000):03}.{RANDOM.choice(['0', '00', '8', '10', '91'])}" for _ in range(200)])
NUMBERED = drawn([RANDOM.choice([10, 14, 15, 19, 23, 52, 58]) * 1000 + RANDOM.integers(1000) for _ in range(200)])
GIVEN, FAMILY = (drawn([each.title() for each in made_up(count)]) for count in (60, 200))
TEXT = {
    "complaints": phrases(SIGNS, 3),
    "capitals": [each.upper() for each in phrases(SIGNS, 3, least=2)],
    "another language": phrases(made_up(80), 4),
    "narratives": phrases(made_up(400), 40, least=12),
    "starting with an age": pairs("{} yo {}", RANDOM.integers(18, 90, ROWS), phrases(SIGNS, 5)),
    "Chinese": phrases(["发热", "咳嗽", "三天", "头晕", "腹泻", "乏力", "胸闷", "气短", "加重", "伴"], 5, "", 2),
    "Thai": phrases(["ปวด", "หัว", "ไข้", "ไอ", "ท้อง", "เจ็บ", "หน้าอก", "สองวัน"], 5, "", 2),
}
CODES = {
    "ICD-10": ICD_10,
    "without points": [each.replace(".", "") for each in ICD_10],
    "with fillers": [each[:3] + "-" if each[-1] < "4" else each.replace(".", "") for each in ICD_10],
    "described": [f"{each} Disorder of type {each[-1]}" for each in ICD_10],
    "lists": phrases(np.unique(ICD_10), 6, "; "),
    "ICD-9": ICD_9,
    "ICD-9 as numbers": ICD_9.astype(float),
    "ICD-9 with V and E": np.where(np.arange(ROWS) % 50, ICD_9, drawn(["V58", "E850", "V57.1"])),
    "ATC": drawn([f"{a}{n:02}{b}{m:02}" for a in "ACN" for n in (1, 7) for b in ("AB", "CA") for m in range(1, 6)]),
    "numbers": np.where(np.arange(ROWS) % 3, NUMBERED, -9),
    "another hierarchy": drawn([f"{a}{b}{n}{c}" for a in "EFH" for b in "ABDZ" for n in (1, 20) for c in "AB"]),
}
OUNCES = RANDOM.normal(116, 19, ROWS).round()
NEITHER = {
    "names": pairs("{} {}", GIVEN, FAMILY),
    "names in capitals": [each.upper() for each in pairs("{}, {}", FAMILY, GIVEN)],
    "Korean names": pairs("{}{}", drawn(list("김이박최정강조윤")), phrases(list("민서준지현우영수진하은도"), 2, "", 2)),
    "addresses": pairs("{} {} Road, Leeds", RANDOM.integers(1, 200, ROWS), FAMILY),
    "a sparse comment": [each if row % 12 == 0 else None for row, each in enumerate(TEXT["narratives"])],
    "words that nobody shares": pairs("{} {}", made_up(ROWS), made_up(ROWS)),
    "a list of phrases": drawn([f"{first} or other {second}" for first, second in np.reshape(made_up(160), (80, 2))]),
    "record numbers": [f"{RANDOM.choice(list('ABCDK'))}{each}" for each in 10**5 + RANDOM.choice(10**5, ROWS, False)],
    "postcodes": drawn([f"{a}{n} {n % 9}{b}" for a in ("E", "LS", "M") for n in range(10, 30) for b in ("AB", "QT")]),
    "times of day": RANDOM.integers(8, 23, ROWS) * 100 + drawn([0, 0, 0, 30, 15, 45, *range(60)]),
    "years": drawn(np.arange(1930, 2020)),
    "grams from ounces": np.where(RANDOM.random(ROWS) < 0.7, OUNCES * 28.35, (OUNCES * 2.835).round() * 10).round(),
    "rounded pressures": np.where(RANDOM.random(ROWS) < 0.6, OUNCES.round(-1) + 20, OUNCES + 20),
    "weights in pounds": (OUNCES * 0.7).round() * 2.2,
}


@pytest.fixture(scope="module")
def table(ward):
    return ward(ROWS)


@pytest.fixture(scope="module")
def kinds(table, cohort_of):
    """The kind of each sample above, under a name that gives no hint."""
    samples = TEXT | CODES | NEITHER
    names = dict(zip(samples, made_up(len(samples), "qxj"), strict=True))
    columns = [pl.Series(names[title], list(values)) for title, values in samples.items()]
    summary = cohort_of(table.with_columns(columns)).summary
    assert summary.patients == ROWS
    return {title: summary.predictors.get(name) for title, name in names.items()}


@pytest.mark.parametrize("title", [*TEXT, *CODES])
def test_text_and_codes_are_found_from_their_values(kinds, title):
    assert kinds[title] == ("text" if title in TEXT else "code")


@pytest.mark.parametrize("title", NEITHER)
def test_what_only_looks_like_them_is_not(kinds, title):
    expected = {"a list of phrases": "category", "postcodes": "category"}.get(title)
    assert kinds[title] == ("numeric" if isinstance(NEITHER[title][0], np.number) else expected)


@pytest.mark.parametrize("name", ["zip", "hospital_code", "patient_id", "Cost"])
def test_a_name_can_show_that_numbers_are_no_codes(table, cohort_of, name):
    assert cohort_of(table.with_columns(**{name: NUMBERED})).summary.predictors.get(name) != "code"


def test_the_stated_setting_undoes_each_finding(table, cohort_of):
    table = table.with_columns(why=pl.Series(TEXT["complaints"]), what=ICD_10)
    undo = {each.column: each.undo.flag for each in cohort_of(table).summary.review.actions}
    assert undo == {"why": "--drop why", "what": "--set \"columns.what.kind='category'\""}
    undone = cohort_of(table, drop="why", columns={"what": {"kind": "category"}}).summary.predictors
    assert (undone.get("why"), undone["what"]) == (None, "category")


def test_declaring_overrules_the_values_but_needs_a_shared_term(table, cohort_of):
    sparse, few = pl.Series(NEITHER["a sparse comment"]), drawn(["I21", "I50", "J18"])
    table = table.with_columns(sparse=sparse, few=few, empty=pl.Series(made_up(8) + [None] * (ROWS - 8)))
    summary = cohort_of(table, text="sparse,empty", codes="fe*", columns={"few": {"missing_as": "R69"}}).summary
    assert (summary.predictors["sparse"], summary.predictors["few"]) == ("text", "code")
    assert summary.set_aside == {"empty": "no word, or part of one, is shared by 10 patients"}
    with pytest.raises(InputError, match="also given as"):
        cohort_of(table, text="few", codes="few")


def test_no_code_is_lost_as_a_number_and_none_is_too_many(ward, cohort_of):
    codes = np.r_[np.arange(10_000, 22_000).astype(str), ["999", "1E5", "-9", "99999"] * 50]
    cohort = cohort_of(ward(len(codes)).with_columns(icd=RANDOM.permutation(codes)))
    words = set(cohort.data.documents["icd"].words)
    assert {"00999", "1e5", "99999"} < words
    assert len(words) == 12_004  # with the blank that -9 is


def test_a_column_of_codes_still_serves_in_formulas(table, cohort_of):
    table = table.with_columns(rfv=CODES["numbers"])
    for declared in ({}, {"codes": "rfv"}):
        cohort = cohort_of(table, include=["coalesce(rfv, 0) < 20000 and age > 18"], **declared)
        assert (cohort.summary.predictors["rfv"], cohort.summary.rows) == ("code", (table["rfv"] < 20_000).sum())


def test_codes_that_give_or_define_the_outcome_are_no_predictors(table, cohort_of):
    table = table.with_columns(what=ICD_10, later=pl.when(pl.col("readmitted") == 1).then(pl.Series(ICD_9)))
    assert "filled in only for events" in cohort_of(table, codes="later").summary.set_aside["later"]
    by_codes = [{"name": "heart", "codes": ["I"], "code_columns": ["what"], "absent": "no_event"}]
    summary = cohort_of(table, outcome=None, outcomes=by_codes, codes="what").summary
    assert summary.set_aside["what"] == "it defines the outcome"


def test_a_shared_complaint_makes_no_copies_but_a_shared_narrative_does(table, cohort_of):
    complaints = pl.Series(TEXT["complaints"])
    alike = table.select("sex", "readmitted", why=complaints, what="J" + (complaints.rank("dense") % 80 + 10).cast(str))
    assert cohort_of(alike, codes="what").outcome.patient is None
    twice = table.select("sex", "readmitted", why=pl.Series(TEXT["narratives"]))[np.arange(ROWS) % 1000]
    assert len(np.unique(cohort_of(twice).outcome.patient)) == 1000
    reworded = table[np.arange(ROWS) % 1000].with_columns(why=complaints)
    patient = cohort_of(reworded).outcome.patient
    assert (patient[:500] == patient[1000:]).all()


def test_long_cells_and_line_breaks_are_read_and_cuts_are_counted(table, cohort_of, tmp_path, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", 100_000)
    monkeypatch.setattr(text_file, "_FIRST_BLOCK_BYTES", 100_000)
    notes = [f'{each},\n"as told";\r\n' * 12 + "end" for each in TEXT["complaints"]]
    notes[0], notes[700] = "x y, z\n" * 25_000 + "unread", "and so on " * 15_000 + "unread"
    table.with_columns(note=pl.Series(notes)).write_csv(tmp_path / "notes.csv")
    cohort = cohort_of(tmp_path / "notes.csv")
    assert cohort.frame["age"].equals(table["age"])
    assert "unread" not in cohort.data.documents["note"].words
    assert [each.count for each in cohort.summary.review.actions if f"{MOST_CHARACTERS:,}" in each.topic] == [2]


@pytest.fixture(scope="module")
def noted(table):
    """One code is common among rows, but belongs to three patients."""
    rows = np.arange(ROWS)
    return table.with_columns(
        person=np.where(rows < 300, rows % 3, rows),
        note=pl.Series(TEXT["narratives"]).set(pl.Series(rows % 10 == 0), None),
        what=np.where(rows < 300, "Q99.9", ICD_10),
    )


def test_table_one_counts_words_and_only_codes_that_enough_patients_have(noted, cohort_of):
    description = describe_cohort(cohort_of(noted, group="person"))
    note, what = description.variables[-2:]
    assert (note.summaries[0].observed, note.levels) == (0.9 * ROWS, [])
    assert note.summaries[0].median == noted["note"].str.split(" ").list.n_unique().median()
    assert [(each.name, each.counts[0].count) for each in description.missing.columns] == [("note", 0.1 * ROWS)]
    counts = dict(noted["what"][300:].value_counts().iter_rows())
    assert [each.counts[0].count for each in what.levels] == sorted(counts.values(), reverse=True)[:8]
    assert all(counts[each.label] == each.counts[0].count for each in what.levels)
    hidden = describe_cohort(cohort_of(noted, group="person"), hide_below=11).variables[-1].levels
    assert all(cell.count is None or cell.count >= 11 for each in hidden for cell in each.counts)


def test_no_word_of_a_note_is_described_or_written_by_init(noted, tmp_path):
    noted.write_csv(path := tmp_path / "noted.csv")
    described = rarecast.describe(path, outcome="readmitted", group="person")
    written, _ = study_toml(DataSpec(data=str(path), outcome="readmitted", group="person"))
    assert 'kind = "text"' in written
    assert 'kind = "code"' in written
    assert "Different words" in str(described)
    shown = f"{described} {json.dumps(described.as_json(), default=str)} {written}".lower()
    assert not {*" ".join(TEXT["narratives"]).split(), "q99", "q999"} & set(
        pl.Series([shown]).str.extract_all(r"\w+")[0]
    )


def test_notes_never_label_subgroups(table, cohort_of):
    notes = table.with_columns(note=pl.Series(phrases(made_up(40), 3)))
    with pytest.raises(InputError, match="free text") as refused:
        cohort_of(notes, text="note", subgroups="note")
    assert refused.value.column == "note"
