"""How the rows of a joined table were used."""

from dataclasses import dataclass

__all__ = ["JoinCount"]


@dataclass(frozen=True)
class JoinCount:
    table: str
    source: str
    rows: int
    rows_unmatched: int  # whose key is not in the table of patients
    rows_outside_window: int  # including rows without a time
    rows_unnamed: int  # results without the name of a test
    values_out_of_range: int
    patients_matched: int  # rows of the table of patients
    patients_unmatched: int
