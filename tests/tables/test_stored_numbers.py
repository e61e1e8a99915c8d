import struct
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarecast.spec.reading import Reading
from rarecast.tables.read import read_table
from rarecast.tables.stored_numbers import from_short_sas, from_single

DAY, MOMENT = datetime(2019, 7, 2), datetime(2019, 7, 2, 8, 15, 30)
DAYS = (DAY - datetime(1960, 1, 1)).days
SAS_SECONDS, SPSS_SECONDS = (
    (MOMENT - origin).total_seconds() for origin in (datetime(1960, 1, 1), datetime(1582, 10, 14))
)
SUFFIXES = {"dta": "dta", "xport": "xpt", "sav": "sav"}


@pytest.mark.parametrize(
    ("writer", "display", "stored", "meant"),
    [
        ("dta", "%tdDD/NN/CCYY", DAYS, DAY),
        ("dta", "%-tdMon_dd,_CCYY", DAYS, DAY),
        ("dta", "%dM_d,_CY", -1, datetime(1959, 12, 31)),
        ("dta", "%tcDDmonCCYY_HH:MM", SAS_SECONDS * 1000, MOMENT),
        ("dta", "%tcHH:MM", SAS_SECONDS * 1000, MOMENT),
        ("dta", "%tchh:MM_am", 3_600_000, "01:00:00"),
        ("dta", "%tw", 59 * 52 + 26, DAY),
        ("dta", "%tmCCYY-NN", -2, datetime(1959, 11, 1)),
        ("dta", "%tq", 59 * 4 + 2, datetime(2019, 7, 1)),
        ("dta", "%th", 59 * 2 + 1, datetime(2019, 7, 1)),
        ("dta", "%ty", 2019, 2019),
        ("dta", "%9.0g", DAYS, DAYS),
        ("xport", "MONYY7.", DAYS, DAY),
        ("xport", "WORDDATE18.", DAYS, DAY),
        ("xport", "E8601DA10.", DAYS, DAY),
        ("xport", "DATEAMPM22.", SAS_SECONDS, MOMENT),
        ("xport", "DTDATE9.", SAS_SECONDS, MOMENT),
        ("xport", "TIME8.", 100_000, 100_000),
        ("xport", "DAYSFMT8.", 3, 3),
        ("sav", "MOYR8", SPSS_SECONDS, MOMENT),
        ("sav", "DATETIME22", SPSS_SECONDS, MOMENT),
        ("sav", "DATE9", SPSS_SECONDS, MOMENT),
        ("sav", "WKDAY9", 3, 3),
    ],
)
def test_a_date_is_read_whatever_its_display_format(tmp_path, writer, display, stored, meant):
    path = tmp_path / f"t.{SUFFIXES[writer]}"
    frame = pl.DataFrame({"seen": [None, float(stored)], "n": [1.0, 2.0]})
    getattr(pyreadstat, f"write_{writer}")(frame, path, variable_format={"seen": display})
    assert read_table(path, Reading()).columns["seen"].to_list() == [None, meant]


def test_dates_that_are_declared_missing_or_impossible_are_blank_and_counted(tmp_path):
    code = (date(1800, 1, 1) - date(1582, 10, 14)).days * 86_400.0
    frame = pl.DataFrame({"seen": [code, SPSS_SECONDS, code, 1e15]})
    ranges = {"seen": [{"lo": code - 1, "hi": code + 1}]}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_format={"seen": "DATETIME20"}, missing_ranges=ranges)
    table = read_table(tmp_path / "t.sav", Reading())
    assert table.columns["seen"].to_list() == [None, MOMENT, None, None]
    assert table.declared["seen"].missing_counts == {"1800-01-01": 2, "1000000000000000": 1}


def test_four_byte_floats_give_the_decimals_that_were_typed(tmp_path):
    typed = [7.35, 0.1, -2.7, 123456792.0]
    frame = pd.DataFrame({"ph": np.float32(typed), "third": [1 / 3, 0.1, 0.5, 2.0]})
    frame.to_stata(tmp_path / "t.dta", write_index=False)
    frame.astype(float).to_stata(tmp_path / "recast.dta", write_index=False)
    for name in ("t.dta", "recast.dta"):
        columns = read_table(tmp_path / name, Reading()).columns
        assert (columns["ph"].to_list(), columns["third"][0]) == (typed, 1 / 3)


@given(st.lists(st.tuples(st.integers(-99_999, 99_999), st.integers(0, 6)), min_size=1), st.integers(4, 7))
def test_short_decimals_survive_storage_in_few_bytes(parts, length):
    typed = [float(f"{digits}e-{places}") for digits, places in parts]
    assert from_single(pl.Series(np.float32(typed))).to_list() == typed
    cut = [struct.unpack(">d", struct.pack(">d", each)[:length].ljust(8, b"\0"))[0] for each in typed]
    assert from_short_sas(pl.Series(cut), length).to_list() == typed
