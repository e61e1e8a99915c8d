"""Asks about a column whose cells cannot be read, or can be read in two ways."""

import polars as pl

from rarecast.review import Choice, Question, QuestionsError, choice, column_choice
from rarecast.tables.cells import as_text
from rarecast.tables.column import EITHER_WAY_DATE, EITHER_WAY_NUMBER, NOT_A_DATE, OTHER_ORDER, ColumnType, TypedColumn
from rarecast.tables.raw import RawTable

__all__ = ["refuse_unreadable"]

_MOST_LISTED = 12


def refuse_unreadable(
    column: TypedColumn, kind: ColumnType, table: RawTable, name: str, joined_as: str | None = None
) -> None:
    """Raise QuestionsError if the column has unreadable cells or a question. `joined_as` names a joined table."""
    if column.problems is None:
        if column.question and not joined_as:
            raise QuestionsError([column.question])
        return
    rows = column.problems.is_not_null().arg_true()
    problem = column.problems[rows[0]]
    more = {1: "", 2: "1 more row has this problem. "}.get(
        len(rows), f"{len(rows) - 1:,} more rows have this problem. "
    )
    cells = as_text(table.columns[name].gather(rows)).str.strip_chars().unique(maintain_order=True)
    advice, answers = _remedies(problem, cells, kind, name, ["tables", joined_as] if joined_as else [])
    raise QuestionsError(
        [Question(name, f"{table.place(name, rows[0])}: {problem}. {more}{advice}", answers, table.lines[rows[0]])]
    )


def _remedies(
    problem: str, cells: pl.Series, kind: ColumnType, name: str, table: list[str]
) -> tuple[str, list[Choice]]:
    if problem.endswith(EITHER_WAY_NUMBER):
        marks = {".": "1,234 is over a thousand", ",": "1,234 is a little over 1"}
        answers = [choice(meaning, [*table, "decimal"], mark) for mark, meaning in marks.items()]
        return 'Set `decimal = "."` or `decimal = ","` in study.toml.', answers
    if problem.endswith(EITHER_WAY_DATE):
        orders = {"day_first": "03/04 is 3 April", "month_first": "03/04 is March 4"}
        answers = [choice(meaning, [*table, "date_order"], order) for order, meaning in orders.items()]
        return 'Set `date_order = "day_first"` or `date_order = "month_first"` in study.toml.', answers
    answers = []
    if len(cells) <= _MOST_LISTED:
        key = [*(table or ["columns", name]), "missing_values"]
        answers.append(choice("They mean missing", key, [*kind.missing_values, *cells]))
    advice = "Correct the file, or add the value to `missing_values` in study.toml"
    if table or problem.endswith(OTHER_ORDER):
        return f"{advice}.", answers
    if problem.endswith(NOT_A_DATE):
        answers.append(column_choice("The dates are written like 31/12/21", name, "date_format", "%d/%m/%y"))
        return f'{advice}, or give the column a `date_format` such as "%d/%m/%y".', answers
    answers += [
        column_choice("The values are levels", name, "kind", "category"),
        choice("Leave it out", "drop", [name]),
    ]
    return f'{advice}, or give the column `kind = "category"`.', answers
