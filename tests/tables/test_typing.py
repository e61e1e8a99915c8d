from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarecast.errors import InputError
from rarecast.spec.columns import ColumnSpec
from rarecast.spec.reading import Reading
from rarecast.tables.column import read_column
from rarecast.tables.frames import from_frame
from rarecast.tables.infer import Typist
from rarecast.tables.keys import key_text
from rarecast.tables.unreadable import refuse_unreadable

LAB = [f"{n}.5" for n in range(20)]


def typed(cells, beside=None, spec=None, **reading):
    table = from_frame(pl.DataFrame({"x": cells, "other": beside or ["a"] * len(cells)}), "t.csv")
    kind, column = Typist(table, Reading(**reading)).read("x", spec or ColumnSpec())
    refuse_unreadable(column, kind, table, "x")
    return kind, column


def read(cells, **settings):
    return typed(cells, **settings)[1].values.to_list()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,5", "2", " 3,25 "], [1.5, 2, 3.25]),
        (["1,234.5", "2,500", "12"], [1234.5, 2500, 12]),
        (["1.234,5", "2.500", "0,5"], [1234.5, 2500, 0.5]),
        (["1\xa0234,5", "1'000", "−2", "(3)", "4-", "１２"], [1234.5, 1000, -2, -3, -4, 12]),
        (["709", "2,523", "3,100"], [709, 2523, 3100]),
        (["709", "2.523", "3.100"], [709, 2523, 3100]),
        (["1.020", "1.005", "999"], [1.02, 1.005, 999]),
        (["95%", "97 %", "88%"], [95, 97, 88]),
        (["1e3", "NA", "inf", "#DIV/0!", "."], [1000, None, None, None, None]),
    ],
)
def test_numbers_as_people_write_them(cells, numbers):
    assert read(cells) == numbers


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=20), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_with_decimals_always_read_back(hundredths, marks):
    numbers = [n / 100 for n in hundredths]
    cells = [f"{n:,.2f}".translate(str.maketrans(",.", marks)) for n in numbers]
    assert read(cells, spec=ColumnSpec(real_values=numbers)) == numbers


def test_a_comma_that_could_be_either_mark_is_settled_or_named():
    cells = ["1,234", "2,500"]
    with pytest.raises(InputError, match=r'"1,234" could have a decimal mark or a thousands mark.*`decimal = "\."`'):
        read(cells)
    assert read(cells, decimal=".") == [1234, 2500]
    assert read(cells, beside=["36,6", "37,1"]) == [1.234, 2.5]


def test_values_at_a_limit_are_read_there_and_counted():
    _, column = typed(["<0.01", "> 500", *LAB])
    assert (column.values.to_list()[:2], column.at_limit.sum()) == ([0.01, 500], 2)


def test_every_token_read_as_missing_is_counted():
    _, column = typed(["NA", "NA", "??", None, " ", "-9.0", *LAB], missing_values=[-9])
    assert column.missing_counts == {"NA": 2, "??": 1, "(blank)": 2, "-9": 1}


def test_a_word_far_down_a_column_of_numbers_is_named_with_its_row():
    with pytest.raises(InputError, match=r'column "x", row 2001: "haemolysed" is not a number. 1 more row has'):
        read(LAB * 100 + ["haemolysed"] * 2)


@pytest.mark.parametrize(
    "cells",
    [
        ["<5", "5-10", ">10"],
        ["0", "1", "2", ">2"],
        ["None", ">7", "Norm"],
        ["-", "+", "++"],
        ["Na", "K"],
        [*(f"{n}.1" for n in range(400, 450)), "V57", "E909"],
        ["12345678901234567891", "12345678901234567892"],
    ],
)
def test_levels_and_codes_stay_words(cells):
    assert read(cells) == cells


@pytest.mark.parametrize(
    "cell",
    ["2021-04-13", "13/04/2021", "4/13/2021", "13.4.2021", "2021/04/13", "13 April 2021", "Apr 13, 2021", "13APR2021"],
)
def test_dates_as_people_write_them(cell):
    assert read([cell]) == [datetime(2021, 4, 13)]


def test_times_of_day_and_offsets():
    cells = ["2021-04-13T22:30:15+02:00", "2021-04-13 12:05 AM", "2021-04-13 1:05 pm"]
    assert read(cells) == [datetime(2021, 4, 13, 20, 30, 15), datetime(2021, 4, 13, 0, 5), datetime(2021, 4, 13, 13, 5)]


def test_a_date_that_could_be_either_order_is_settled_or_named():
    with pytest.raises(InputError, match=r"day first or the month first.*`date_order"):
        read(["03/04/2021"])
    assert read(["03/04/2021"], date_order="month_first") == [datetime(2021, 3, 4)]
    assert read(["03/04/2021", "25/04/2021"])[0] == datetime(2021, 4, 3)
    with pytest.raises(InputError, match="four-digit year"):
        read(["13/04/21"])
    assert read(["13/04/21"], spec=ColumnSpec(date_format="%d/%m/%y")) == [datetime(2021, 4, 13)]
    assert read(["44299", "20210413"], spec=ColumnSpec(kind="date")) == [datetime(2021, 4, 13)] * 2


def test_a_new_cell_is_read_by_the_size_of_the_numbers_that_the_study_saw():
    grams, _ = typed(["2523", "709", "3100"])
    creatinine, _ = typed(["0.9", "1.25", "4.1"])
    cells = pl.Series(["2,523", "2.523"])
    assert read_column(cells, creatinine).values.to_list() == [2.523, 2.523]
    weights = read_column(cells, grams)
    assert weights.values.to_list() == [2523, None]
    assert "thousands mark" in weights.problems[1]
    assert read_column(pl.Series(["2.523", "3.100,5"]), grams).values.to_list() == [2523, 3100.5]


def test_keys_match_however_they_are_written_and_keep_every_digit():
    cells = pl.Series(["007", "7.0", " ab1", "AB1", "NA", "90071992547409931", "90071992547409932"])
    assert key_text(cells, []).to_list() == ["7", "7", "ab1", "ab1", None, "90071992547409931", "90071992547409932"]
    assert key_text(pl.Series([7.0, None]), []).to_list() == ["7", None]
