"""A code is read the same however it is written or stored."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rarecast.recipe.codes import code_rules, decimal_points
from rarecast.recipe.words import split
from rarecast.tables.cells import as_text

ICD_9 = ["038.9", "250.00", "250.80", "250.8", "401.9", "008", "V58.0", "E850", "999", "428.0", "486", "780.2"]
ICD_10 = ["I21.4", "R51", "S72.001A", "E11.9"]


def read(cells, study):
    found = split(as_text(pl.Series(cells)), code_rules(as_text(pl.Series(study * 10))))
    return found["word"].to_list()


@pytest.mark.parametrize(
    "cell",
    [
        "I21.4; R51",
        "i214,r51-",
        "I21.4|R51X",
        "I21.4/R51.-",
        "['I21.4', 'R51']",
        "I21.4†\nR51*",
        "Ｉ２１．４、Ｒ５１",
        "I21.4 - Acute infarction, type 1; R51-Headache with vitamin B12 deficiency",
        "Acute infarction (I21.4) + Headache (R51).",
    ],
)
def test_lists_fillers_and_descriptions(cell):
    assert read([cell], ICD_10) == ["i214", "r51"]


def test_typed_codes_keep_their_zeros():
    assert read(ICD_9, ICD_9) == [each.replace(".", "").lower() for each in ICD_9]
    assert read(["-9", "-9.0", "−9", "(9)", "1E5"], ICD_9) == ["1e5"]


def test_what_a_spreadsheet_lost_is_restored():
    typed = [each for each in ICD_9 if each != "250.8"]
    assert read([38.9, 250.0, 250.8, 8.0, 428.0], typed) == ["0389", "25000", "25080", "008", "4280"]
    assert read(["38,9"], typed) == ["0389"]
    assert read([389, 4019, 42], ["0389", "4019", "25000", "486", "042", "V5861"]) == ["0389", "4019", "042"]
    assert read([100, 99213], ["00100", "99213", "01402"]) == ["00100", "99213"]
    assert read(["10,100", "10 100", "10.100", "10100.0"], ["10100", "15451"]) == ["10100"] * 4
    assert decimal_points(pl.Series(["38.9"]), code_rules(pl.Series(typed))) == {"0389": 3}


def test_other_hierarchies_keep_their_shape():
    assert read(["1.12.3", "11.2.3"], ["1.12.3", "11.2.3", "4.1.1"]) == ["1.12.3", "11.2.3"]
    assert read(["1", "12", "123"], ["1", "12", "13", "123", "1234"]) == ["1", "12", "123"]
    assert read(["CARD; renal"], ["CARD", "RENAL"]) == ["card", "renal"]


def test_the_rules_spell_no_code_of_a_few_patients():
    cells = pl.Series(["250.00"] * 30 + ["401.10"] * 30 + ["038.9"] * 30)
    rules = str(code_rules(cells, np.r_[np.arange(30) % 9, 30 + np.arange(60)]))
    assert "401" in rules
    assert "250" not in rules
    assert "401" not in str(code_rules(cells, hide_below=31))


@settings(max_examples=25, deadline=None)
@given(st.dictionaries(st.integers(1, 999), st.sampled_from(["", ".0", ".00", ".1", ".10", ".01", ".93"]), max_size=8))
def test_a_study_and_a_new_file_may_each_hold_text_or_numbers(endings):
    typed = [f"{number:03}{ending}" for number, ending in endings.items()] + [f"{each}.5" for each in range(700, 730)]
    numbers = [float(each) for each in typed]
    for study in (typed, numbers):
        assert read(typed, study) == read(numbers, study)
