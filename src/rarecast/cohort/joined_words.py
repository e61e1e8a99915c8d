"""Which columns of a joined table hold codes or notes, to be gathered into one predictor each."""

from typing import Literal

import polars as pl

from rarecast.cohort.code_columns import why_codes
from rarecast.cohort.kinds import count_distinct, kind_of, unusable
from rarecast.cohort.predictors import matches_pattern
from rarecast.cohort.records import outcome_columns
from rarecast.cohort.text_columns import is_personal, is_written
from rarecast.recipe.columns import Columns
from rarecast.recipe.derive import code_groups
from rarecast.recipe.link import Matched
from rarecast.recipe.plan import Output
from rarecast.review import Action
from rarecast.spec.columns import ColumnSpec
from rarecast.spec.data import DataSpec
from rarecast.tables import vocabulary
from rarecast.tables.cells import find_name, name_words
from rarecast.tables.infer import Typist

__all__ = ["is_qualified", "with_gathered"]

Words = Literal["text", "code"]

_SAMPLE_ROWS = 20_000
_LEAST_REPEATED = 0.05  # of the patients; fewer with a second row look like slips in a table of one row each


def with_gathered(columns: Columns, table: str, spec: DataSpec, outputs: list[Output]) -> list[Output]:
    """Gather the columns that are declared as codes or text, and any found among `outputs` that would multiply rows."""
    matched = columns.matched(table)
    declared = {source: _declared(columns, table, source, spec) for source in matched.own_columns}
    kinds = {source: kind for source, kind in declared.items() if kind}
    plain = [each.source for each in outputs if each.source and not each.summary and each.source not in kinds]
    is_long = _is_long(matched)
    if is_long:
        kinds |= {source: kind for source in plain if (kind := _found(matched, source))}
    others = [each for each in outputs if each.summary or each.source not in kinds]
    if is_long and kinds and not matched.spec.take and (unused := [each for each in plain if each not in kinds]):
        topic = "Left out columns with many rows for each patient, as their table has no `summaries`"
        matched.actions.append(Action(topic, table, ", ".join(unused)))
        others = []
    defining = _outcome_codes(table, spec) if kinds else []
    gathered = [Output(table=table, source=source, gathers=kind, without=defining) for source, kind in kinds.items()]
    return others + gathered


def is_qualified(output: Output, spec: DataSpec) -> bool:
    """Whether the settings call a gathered column "table.column", which is then its name."""
    written = [*spec.columns, *spec.text, *spec.codes, *spec.drop, *spec.keep, *spec.predictors]
    return bool(output.gathers) and _is_named_with_table(output.table, output.source or "", written)


def _is_among(name: str, patterns: list[str]) -> bool:
    return bool(find_name(name, patterns)) or any(matches_pattern(name, each) for each in patterns)


def _is_named_with_table(table: str, source: str, patterns: list[str]) -> bool:
    # The pattern diag* does not mean every column of the table "diagnoses".
    return _is_among(f"{table}.{source}", [each for each in patterns if each.lower().startswith(f"{table.lower()}.")])


def _declared(columns: Columns, table: str, source: str, spec: DataSpec) -> Words | None:
    settings: dict[Words, list[str]] = {"text": spec.text, "code": spec.codes}
    for kind, listed in settings.items():
        patterns = [*listed, *(name for name, rule in spec.columns.items() if rule.kind == kind)]
        if _is_named_with_table(table, source, patterns):
            return kind
        if _is_among(source, patterns) and not find_name(source, columns.names):
            return kind
    return None


def _is_long(matched: Matched) -> bool:
    """Whether the table has many rows for each patient within the window."""
    rows = matched.pairs["patient"].unique_counts()
    return int((rows > 1).sum()) > _LEAST_REPEATED * len(rows)


def _found(matched: Matched, source: str) -> Words | None:
    """Judge a sample of the window's rows, as a column of the table of patients is judged."""
    rows = matched.pairs["row"].unique().sort()
    sample = matched.other.part(source, rows.gather_every(1 + len(rows) // _SAMPLE_ROWS))
    _, column = Typist(sample, matched.spec).read(source, ColumnSpec(), as_written=True)
    if why_codes(sample.columns[source], column, source):
        return "code"
    if is_written(column, source, distinct := count_distinct(column)):
        return None if is_personal(column, source) else "text"
    if unusable(column, source, distinct)[0] or (found := kind_of(column, source, distinct, ColumnSpec(), None)).unfit:
        return None
    # A few codes would be a category in the table of patients, but here a patient may have several of them.
    return "code" if found.coding.predictor.kind == "category" and _are_few_codes(column.values, source) else None


def _are_few_codes(values: pl.Series, name: str) -> bool:
    words = name_words(name)
    if vocabulary.NO_CODES.search(words) or vocabulary.WHO_OR_WHERE.search(words) or vocabulary.PLACE.fullmatch(words):
        return False
    if vocabulary.CLINICAL_CODES.fullmatch(words):
        return True
    return values.dtype == pl.String and bool(values.drop_nulls().str.contains(r"^[A-Za-z]\d\d[\w.]*$").all())


def _outcome_codes(table: str, spec: DataSpec) -> list[str]:
    """List the codes that define an outcome in rows of the table that its own window may include."""

    def reads_table(places: list[str]) -> bool:
        return any(place.startswith(f"{table}.") for place in places)

    window, codes = spec.tables[table].window, []
    for outcome in spec.every_outcome:
        if reads_table(outcome.code_columns) and not outcome.starts_after(window):
            codes += outcome.codes
    behind = outcome_columns(spec, [each.name for each in spec.derived])
    for derived in spec.derived:
        if derived.name in behind and reads_table(derived.code_columns):
            codes += [code for group in code_groups(derived).values() for code in group]
    return codes
