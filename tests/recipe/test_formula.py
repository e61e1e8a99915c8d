from datetime import datetime

import polars as pl
import pytest

from rarecast.errors import InputError
from rarecast.recipe.derive import age, bins, has_code
from rarecast.recipe.formula import evaluate
from rarecast.tables.column import TypedColumn

COLUMNS = {
    "age": TypedColumn(pl.Series([10.0, 70.0, None])),
    "Na [mmol/L]": TypedColumn(pl.Series([130.0, 140.0, 150.0])),
    "In-hospital_death": TypedColumn(pl.Series([0.0, 1.0, 0.0])),
    "sex": TypedColumn(pl.Series(["Male", "male ", "F"])),
    "readmitted": TypedColumn(pl.Series(["<30", "NO", "1"])),
    "shock": TypedColumn(pl.Series(["true", "Y", "No"])),
    "race": TypedColumn(pl.Series([1.0, 2.0, 1.0]), value_labels={"1": "White", "2": "Black"}),
    "seen": TypedColumn(pl.Series([datetime(2020, 1, 1), datetime(2021, 6, 1), None])),
    "year": TypedColumn(pl.Series([2020.0, 2020.0, 2020.0])),
}


def result(formula):
    return evaluate(formula, COLUMNS, COLUMNS.__getitem__, "t.csv").to_list()


@pytest.mark.parametrize(
    ("formula", "values"),
    [
        ("AGE<18", [True, False, None]),
        ("age ≥ 18 & Na [mmol/L] > 135", [False, True, None]),
        ('"Na [mmol/L]" between 135 and 145', [False, True, False]),
        ("In-hospital_death == 1", [False, True, False]),
        ("sex = 'MALE'", [True, True, False]),
        ("sex = male or age is null", [True, True, True]),
        ("sex not in ('f', 'x')", [True, True, False]),
        ("sex like 'M%'", [True, True, False]),
        ('readmitted = "<30"', [True, False, False]),
        ("readmitted = 1", [False, False, True]),
        ("shock = 'yes'", [True, True, False]),
        ("shock = 1", [True, True, False]),
        ("shock != false", [True, True, False]),
        ("shock in ('n', 'unsure')", [False, False, True]),
        ("race = 'black' or race = 3", [False, True, False]),
        ("seen >= '2021-01-01'", [False, True, None]),
        ("year(seen) - year", [0, 1, None]),
        ("age / 4 + power(2, 1) * (age > 50)", [2.5, 19.5, None]),
        ("case when age < 18 then 'Child' else 'Adult' end", ["Child", "Adult", "Adult"]),
    ],
)
def test_formulas_give_the_values_worked_out_by_hand(formula, values):
    assert result(formula) == values


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("agee < 18", 'no column "agee". Did you mean "age"'),
        ("age > avg(age)", 'no function "avg"'),
        ("age in (select 1)", 'no column "select"'),
        ("age <", "cannot be read"),
        ("age year", "cannot be read"),
        ("age; 1", "cannot be read"),
        ("sex > 3", "column of words"),
        ("race = 'Blak'", 'Did you mean "Black"'),
        ("1 < 2", "reads no column"),
    ],
)
def test_a_faulty_formula_gets_a_message(formula, message):
    with pytest.raises(InputError, match=message):
        result(formula)


def test_age_counts_completed_years():
    born = pl.Series([datetime(2000, 6, 15)] * 2 + [datetime(2000, 2, 29)])
    seen = pl.Series([datetime(2018, 6, 14), datetime(2018, 6, 15), datetime(2001, 3, 1)])
    assert age(born, seen, "years").values.to_list() == [17, 18, 1]


def test_a_cut_starts_its_bin():
    assert bins(pl.Series([0.5, 1, 3, None]), [1, 3], []).values.to_list() == ["<1", "1 to <3", "≥3", None]


def test_codes_match_by_prefix_and_range_whatever_their_case_and_points():
    cells = pl.Series(["e11.9", "E15", "I10; O24.4", "XE10", None, "D48.1", "C00"])
    assert has_code(cells, ["E10-E14", "O24.4"]).to_list() == [True, False, True, False, False, False, False]
    assert has_code(cells, ["C00-D48"]).to_list()[-2:] == [True, True]
