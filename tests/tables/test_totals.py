import csv
import statistics

import numpy as np
import openpyxl
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from rarecast.spec.reading import Reading
from rarecast.tables import text_file
from rarecast.tables.read import read_batches, read_table

NAMES = ["ward", "years", "urea", "pulse", "sex", "icu"]
NUMERIC = [1, 2, 3, 5]
FIGURES = {
    "sum": sum,
    "mean": statistics.mean,
    "median": statistics.median,
    "sd": statistics.stdev,
    "count": len,
    "max": max,
}


def patients(count, seed=0):
    rng = np.random.default_rng(seed)
    return [
        [
            f"W{row * 4 // count}",
            int(rng.integers(18, 95)),
            round(rng.lognormal(1.8, 0.4), 1),
            int(rng.normal(85, 15)),
            "FM"[rng.integers(2)],
            int(rng.random() < 0.2),
        ]
        for row in range(count)
    ]


def summary(rows, figure, label="", digits=2):
    cells = {place: round(FIGURES[figure]([row[place] for row in rows]), digits) for place in NUMERIC}
    return [label, *(cells.get(place, "") for place in range(1, len(NAMES)))]


def saved(folder, rows, names=NAMES, separator=","):
    with (path := folder / "t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([names, *rows])
    return path


def heights(path, **reading):
    """In a study, and in scoring."""
    scored = read_batches(path, Reading(**reading), numbers=["years", "urea", "pulse"], identifiers=[])
    return read_table(path, Reading(**reading)).height, sum(batch.height for batch in scored)


@pytest.mark.parametrize("label", ["", "Yhteensä", "平均"])
@pytest.mark.parametrize("figure", ["sum", "mean", "sd", "count"])
def test_a_row_of_figures_is_known_by_its_values(tmp_path, figure, label):
    rows = patients(211)
    assert heights(saved(tmp_path, [*rows, summary(rows, figure, label)])) == (211, 211)


@pytest.mark.parametrize("figure", ["median", "max"])
def test_a_row_that_could_be_a_patient_is_skipped_in_a_study_but_scored(tmp_path, figure):
    rows = patients(211)
    path = saved(tmp_path, [*rows, summary(rows, figure)])
    assert heights(path) == (211, 212)


def test_a_whole_foot_is_counted_in_one_note_and_can_be_kept(tmp_path):
    rows = patients(150)
    foot = [summary(rows, each, each.title()) for each in FIGURES]
    path = saved(tmp_path, [*rows, [], *foot, ["IQR", "40-75", "4-8", "70-95", "", ""], ["Figures from the ward book"]])
    table = read_table(path, Reading())
    assert (table.height, heights(path, skip_totals=False)) == (150, (158, 158))
    assert "7 rows (153, 154, 155, 156, 157, ...)" in table.notes[0]
    assert "skip_totals = false" in table.notes[0]


def test_figures_are_read_as_people_write_them(tmp_path):
    rows = patients(300)
    mean, sd, total = (summary(rows, each, digits=1) for each in ("mean", "sd", "sum"))
    for last in (
        ["", *(f"{a} ± {b}" for a, b in zip(mean[1:4], sd[1:4], strict=True)), "", f"{total[5]} (20%)"],
        ["", f"{total[1]:,}", f"{total[2]:,}", f"{total[3]:,}".replace(",", " "), "", ""],
        ["", mean[1], str(mean[2]).replace(".", ","), mean[3], 300, f"{total[5] / 3:.1f}%"],
        ["", "", "", "", "", total[5]],
        ["", "=SUM(B2:B301)", "=AVERAGE(C$2:C$301)", "", "", ""],
    ):
        assert heights(saved(tmp_path, [*rows, last], separator=";")) == (300, 300), last


@pytest.mark.parametrize("figures", [["sum"], ["mean"], ["sum", "mean"]])
@pytest.mark.parametrize("sizes", [[40, 55, 31, 60], [1, 3, 2, 1, 4] * 12])
def test_subtotals_are_skipped_with_their_grand_total(tmp_path, figures, sizes):
    everyone, rows = patients(sum(sizes)), []
    for number, end in enumerate(np.cumsum(sizes)):
        group = everyone[end - sizes[number] : end]
        rows += [*group, *(summary(group, each, f"Ergebnis {number}") for each in figures)]
    table = read_table(saved(tmp_path, [*rows, summary(everyone, "sum")]), Reading())
    assert table.columns["years"].to_list() == [str(row[1]) for row in everyone]


def test_patients_who_were_added_below_a_total_are_kept(tmp_path):
    rows = patients(120)
    assert heights(saved(tmp_path, [*rows[:100], summary(rows[:100], "sum"), *rows[100:]])) == (120, 120)


@pytest.mark.parametrize("count", range(1000, 1040, 8))
def test_the_foot_of_a_streamed_file_is_found_wherever_its_blocks_end(tmp_path, monkeypatch, count):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(text_file, "_FIRST_BLOCK_BYTES", 2000)
    rows = patients(count)
    assert heights(saved(tmp_path, [*rows, summary(rows, "sum"), summary(rows, "mean")])) == (count, count)


@given(st.integers(0, 10**6), st.integers(2, 120), st.sampled_from([0, 0.05, 0.4]), st.integers(1, 3))
def test_no_patient_is_taken_for_a_total(tmp_path_factory, seed, count, blanks, visits):
    rng = np.random.default_rng(seed)
    rows = [row for row in patients(count, seed) for _ in range(visits)]
    rows = [[number, *("" if rng.random() < blanks else cell for cell in row)] for number, row in enumerate(rows)]
    assert heights(saved(tmp_path_factory.mktemp("t"), rows, ["id", *NAMES])) == (len(rows), len(rows))


def test_an_average_patient_and_one_with_only_a_number_are_scored(tmp_path):
    rows = patients(400)
    average = ["W1", *(summary(rows, "mean", digits=1)[1:4]), "F", 0]
    average[1], average[3] = round(average[1]), round(average[3])
    assert heights(saved(tmp_path, [*rows, average]))[1] == 401
    numbered = [[number, *row] for number, row in enumerate(rows)]
    assert heights(saved(tmp_path, [*numbered, [400, *[""] * 6]], ["id", *NAMES])) == (401, 401)


def test_a_frame_loses_its_row_of_sums_in_a_study_only():
    rows = patients(90)
    sums = [cell if cell != "" else None for cell in summary(rows, "sum")]
    frame = pl.DataFrame([*rows, sums], NAMES, orient="row")
    assert heights(frame) == (90, 91)


def test_formulas_are_no_patient_whether_or_not_their_results_were_stored(tmp_path):
    rows, formulas = patients(30), ["", "=SUM(B2:B31)", "=AVERAGE(C2:C31)", "=MEDIAN($D$2:$D$31)"]
    rows[-1][2] = "=AVERAGE(C2:C30)"  # a blank that was filled with the mean
    with xlsxwriter.Workbook(tmp_path / "zeros.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([NAMES, *rows, formulas]):
            sheet.write_row(number, 0, row)
    book = openpyxl.Workbook()
    for row in [NAMES, *rows, ["Keskiarvo", *formulas[1:]]]:
        book.active.append(row)
    book.save(tmp_path / "empty.xlsx")
    assert heights(tmp_path / "zeros.xlsx") == heights(tmp_path / "empty.xlsx") == (30, 30)


@given(st.integers(0, 10**6))
def test_no_visit_is_taken_for_a_subtotal_of_its_patients_others(tmp_path_factory, seed):
    rng, rows = np.random.default_rng(seed), []
    for number in rng.permutation(40):
        own = [1000 + number, rng.integers(20, 90), round(rng.normal(170, 9), 1), round(rng.normal(75, 9), 1)]
        rows += [[*own, 70, "clinic"], [*own, 90, "clinic"], [*own, rng.choice([75, 80]), ""]]
    path = saved(tmp_path_factory.mktemp("t"), rows, ["id", "years", "height", "weight", "pulse", "place"])
    assert heights(path) == (120, 120)


def test_figures_of_other_kinds_go_with_the_foot_that_they_stand_in(tmp_path):
    rows = [[["North", "South"][number % 2], *row[1:]] for number, row in enumerate(patients(80))]
    assert heights(saved(tmp_path, [*rows, summary(rows, "mean", "Mean"), ["SEM", 2.4, 0.3, 1.7, "", 0.04]])) == (
        80,
        80,
    )
    numbered = [[number, *row] for number, row in enumerate(rows)]
    path = saved(tmp_path, [*numbered, [], ["Admitted", 17], ["Rate", "21%"]], ["id", *NAMES])
    assert heights(path) == (80, 80)


def test_medians_of_flags_go_with_their_sums_but_the_last_patient_stays(tmp_path):
    rows = [["FM"[number % 2], *(int(number % each == 0) for each in (3, 5, 7))] for number in range(60)]
    foot = [["", 0, 0, 0], ["", 20, 12, 9]]
    assert heights(saved(tmp_path, [*rows, *foot], ["sex", "a", "b", "c"])) == (60, 60)
