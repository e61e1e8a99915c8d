import zipfile

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from rarecast.errors import InputError
from rarecast.spec.reading import Reading
from rarecast.tables.read import read_batches, read_table

KINDS = {
    "age": lambda rng: rng.integers(20, 90),
    "sex": lambda rng: rng.choice(["male", "female"]),
    "urea": lambda rng: round(rng.lognormal(1.8, 0.3), 1),
    "flag": lambda rng: rng.integers(2),
    "code": lambda rng: f"P{rng.integers(10**6)}",
    "seen": lambda rng: f"2021-03-{rng.integers(10, 29)}",
    "remark": lambda rng: rng.choice(["", "", "", f"seen by team {rng.integers(99)}"]),
}


def body(*kinds, count=50, seed=0):
    rng = np.random.default_rng(seed)
    return "".join(",".join(str(KINDS[kind](rng)) for kind in kinds) + "\n" for _ in range(count))


def saved(folder, text, encoding="utf-8"):
    (path := folder / "t.csv").write_bytes(text.encode(encoding))
    return path


FOUR_LABS = body("age", "urea", "urea", "urea", "urea", "flag")
JOINED = ["Age", "Day 1 Na", "Day 1 Urea", "Day 3 Na", "Day 3 Urea", "icu"]


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("Age,Day 1,,Day 3,,icu\n,Na,Urea,Na,Urea,\n", JOINED),
        (",Day 1,,Day 3,,\nAge,Na,Urea,Na,Urea,icu\n", JOINED),
        ("Age,Day 1,Day 1,Day 3,Day 3,icu\n,Na,Urea,Na,Urea,\n", JOINED),
        ("Renal audit,,,,,\n\nAge,Day 1,,Day 3,,icu\n,Na,Urea,Na,Urea,\nyears,mM,mM,mM,mM,\n", JOINED),
        ("Age,Urea,,,,icu\n,0,6,12,24,\n", ["Age", "Urea 0", "Urea 6", "Urea 12", "Urea 24", "icu"]),
        (
            "Age,Blood,,,,icu\n,Day 1,,Day 3,,\n,Na,Urea,Na,Urea,\n",
            ["Age", *(f"Blood {name}" for name in JOINED[1:5]), "icu"],
        ),
        (",Blood,,Urine,,\nAge,Na,K,pH,Urea,icu\n", ["Age", "Na", "K", "pH", "Urea", "icu"]),
        ("Renal audit,,,,,\nAge,Na,Na,K,K,icu\n", ["Age", "Na", "Na (2)", "K", "K (2)", "icu"]),
        ("Exported:,2021-03-04,,,,\n,a,b,c,d,icu\n", ["column 1", "a", "b", "c", "d", "icu"]),
    ],
)
def test_rows_of_names_are_joined_where_no_one_of_them_will_do(tmp_path, heading, names):
    table = read_table(saved(tmp_path, heading + FOUR_LABS), Reading())
    assert (list(table.columns), table.height) == (names, 50)


def test_header_row_takes_one_row_alone(tmp_path):
    path = saved(tmp_path, ",Day 1,,Day 3,,\nAge,Na,Urea,Na,Urea,icu\n" + FOUR_LABS)
    assert "`header_row = 2`" in read_table(path, Reading()).notes[0]
    assert list(read_table(path, Reading(header_row=2)).columns)[1:4] == ["Na", "Urea", "Na (2)"]


@pytest.mark.parametrize("more", ["", ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(4)) + "\n"])
def test_a_row_of_labels_is_no_patient_and_labels_its_columns(tmp_path, more):
    heading = "rid,q1,q2,q3\nResponse ID,How old are you?,What is your sex?,Were you admitted?\n" + more
    rows = body("code", "age", "sex", "flag")
    path = saved(tmp_path, heading + rows + heading + rows)
    table = read_table(path, Reading())
    assert (table.height, table.declared["q1"].label, table.declared["q1"].unit) == (100, "How old are you?", None)
    assert "skip_labels = false" in table.notes[0]
    assert read_table(path, Reading(skip_labels=False)).height == 103 + 2 * bool(more)


def test_a_first_patient_without_numbers_is_kept(tmp_path):
    text = "code,age,sex,urea\nP1,refused,male,haemolysed\n" + body("code", "age", "sex", "urea")
    assert read_table(saved(tmp_path, text), Reading()).height == 51


@given(st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=7), st.integers(0, 999), st.integers(12, 80))
def test_a_first_patient_never_becomes_the_header_and_a_header_never_a_patient(tmp_path_factory, kinds, seed, count):
    folder, kinds = tmp_path_factory.mktemp("t"), [*kinds, "age", "flag"]
    rows = body(*kinds, count=count, seed=seed)
    with pytest.raises(InputError, match=r"no header: row 1 .*header_row=0"):
        read_table(saved(folder, rows), Reading(), ["1"])
    table = read_table(saved(folder, rows), Reading(header_row=0))
    assert (table.height, list(table.columns)[-1]) == (count, f"column {len(kinds)}")
    names = [f"{kind}_{place}" for place, kind in enumerate(kinds)]
    table = read_table(saved(folder, ",".join(names) + "\n" + rows), Reading())
    assert (table.height, list(table.columns)) == (count, names)


@pytest.mark.parametrize(
    ("header", "kinds"),
    [
        ("2018,2019,2020,2021", ["age"] * 4),
        ("0,1,2,3", ["flag"] * 4),
        ("1,2,3,4", ["code", "sex", "age", "flag"]),
        ("icu,30,45,50,72", ["flag", *["age"] * 4]),
        ("icu,2021-01-04,2021-01-05,2021-01-09", ["flag", *["urea"] * 3]),
        ("male,icu", ["sex", "flag"]),
    ],
)
def test_names_that_are_numbers_or_values_are_still_names(tmp_path, header, kinds):
    table = read_table(saved(tmp_path, f"{header}\n{body(*kinds)}"), Reading())
    assert (list(table.columns), table.height) == (header.split(","), 50)


def test_a_file_without_a_header_is_read_for_whoever_asks_for_its_columns_by_place(tmp_path):
    path = saved(tmp_path, "Ward list\n" + body("age", "sex", "flag"))
    assert read_table(path, Reading(), ["column 3"]).height == 50
    assert [batch.height for batch in read_batches(path, Reading(), ["column 1"])] == [50]


def test_a_models_own_names_are_a_header_however_they_look(tmp_path):
    path = saved(tmp_path, "61,45,70\n" + body("age", "age", "age"))
    assert list(next(read_batches(path, Reading(), ["45", "70"])).columns) == ["61", "45", "70"]


def test_a_header_that_is_too_short_is_blamed_and_not_the_rows(tmp_path):
    with pytest.raises(InputError, match="row 1: the header has 2 names, but most rows have more"):
        read_table(saved(tmp_path, "age,icu\n" + body("code", "age", "flag")), Reading())
    with pytest.raises(InputError, match=r"row 2: .* 1 more of the 52 rows"):
        read_table(saved(tmp_path, "urea,icu\n6,5,1\n7,1,0\n" + body("urea", "flag")), Reading())


@pytest.mark.parametrize(
    ("names", "encoding", "wanted", "advice"),
    [
        ("возраст,исход", "cp1251", "исход", "encoding=cp1251"),
        ("возраст,icu", "cp1251", "icu", "set `encoding`"),
        ("年龄,死亡", "gbk", "死亡 = 1", "encoding=gbk"),
        ("年齢,転帰", "cp932", "転帰", "`encoding`"),
        ("wiek,płeć", "cp1250", "płeć", "encoding=cp1250"),
    ],
)
def test_garbled_names_point_to_the_encoding(tmp_path, names, encoding, wanted, advice):
    path = saved(tmp_path, f"{names}\n{body('age', 'flag')}", encoding)
    with pytest.raises(InputError, match=advice):
        read_table(path, Reading(), [wanted])
    assert list(read_table(path, Reading(encoding=encoding), [wanted]).columns) == names.split(",")


def test_western_names_are_not_taken_for_garbled_ones(tmp_path):
    names = ["âge à l'entrée", "Größe", "infecção", "décédé", "Hb (µmol/L) ±", "pääsy"]
    path = saved(tmp_path, f"{','.join(names)}\n{FOUR_LABS}", "cp1252")
    assert list(read_table(path, Reading(), ["décédé = 1", "naïve"]).columns) == names


def test_merged_cells_name_their_columns_and_fill_their_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("About").merge_range("C4:C30", "Read me")
        sheet = book.add_worksheet("Visits & labs")
        for cells, text in [("C2:C3", "bed"), ("E2:F2", "Urea"), ("G2:G3", "icu"), ("C4:C6", "A"), ("C8:C9", "C")]:
            sheet.merge_range(cells, text)
        sheet.write_row("E3", ["first", "last"])
        for row in range(3, 9):
            sheet.write_row(row, 4, [row, row + 0.5, row % 2])
    table = read_table(tmp_path / "t.xlsx", Reading(), ["icu"])
    assert list(table.columns) == ["bed", "Urea first", "Urea last", "icu"]
    assert table.columns["bed"].to_list() == ["A", "A", "A", None, "C", "C"]
    assert "cover (3). `fill_merged = false`" in table.notes[-1]
    assert read_table(tmp_path / "t.xlsx", Reading(fill_merged=False), ["icu"]).columns["bed"].count() == 2


def test_a_patient_whose_every_cell_is_two_rows_high_counts_once(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["age", "urea"])
        for row, column in np.ndindex(3, 2):
            sheet.merge_range(1 + 2 * row, column, 2 + 2 * row, column, 50 + row)
    assert read_table(tmp_path / "t.xlsx", Reading()).columns["age"].to_list() == ["50", "51", "52"]


def test_an_empty_column_keeps_its_place_in_a_sheet_without_a_header(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for row in range(5):
            sheet.write_row(row, 0, [None, 60 + row, None, row % 2])
    assert read_table(tmp_path / "t.xlsx", Reading(header_row=0)).columns["column 4"].to_list() == list("01010")


def test_merged_cells_fill_their_rows_in_an_open_document(tmp_path):
    def cell(text, rows=1):
        span = f'office:value-type="string" table:number-rows-spanned="{rows}"'
        return f"<table:table-cell {span}><text:p>{text}</text:p></table:table-cell>"

    rows = [cell("bed") + cell("age"), cell("A", 2) + cell(61), "<table:covered-table-cell/>" + cell(62)]
    spaces = " ".join(
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in ("office", "table", "text")
    )
    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">'
            + "".join(f"<table:table-row>{margin}{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert read_table(tmp_path / "t.ods", Reading()).columns["bed"].to_list() == ["A", "A"]
