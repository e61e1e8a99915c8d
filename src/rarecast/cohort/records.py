"""Turns an export that spreads a record over several rows into the rows of a study.

Such exports are stacked imputations, REDCap's events and repeating forms, and sheets whose merged cells were saved as
blanks.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.copies import patient_codes
from rarecast.cohort.identifiers import is_named_as_key
from rarecast.cohort.likeness import Likeness, is_demographic
from rarecast.errors import InputError, nearest
from rarecast.recipe.formula import columns_in, looks_like_formula
from rarecast.review import Action, Question, choice
from rarecast.spec.data import DataSpec
from rarecast.tables import vocabulary
from rarecast.tables.cells import as_text, find_name, fold, fold_all, is_missing, name_words
from rarecast.tables.keys import key_text
from rarecast.tables.raw import RawTable

__all__ = ["Records", "as_records", "columns_behind", "outcome_columns"]

Rows = NDArray[np.int64]
Flags = NDArray[np.bool_]

_KEEP_ROWS = choice("Take the rows as they are", "combine_rows", False)


@dataclass(frozen=True)
class Records:
    table: RawTable
    places: Rows  # each row's place among the data rows of its file, from 0
    rows_read: int
    step: str | None = None  # the flow diagram's label for the rows that remain
    set_aside: dict[str, str] = field(default_factory=dict)  # each with its reason
    actions: tuple[Action, ...] = ()
    questions: tuple[Question, ...] = ()


def as_records(table: RawTable, spec: DataSpec) -> Records:
    """Reshape stacked imputations or a REDCap export to one row a record, and fill down merged cells."""
    records = Records(table, np.arange(table.height), table.height)
    if spec.combine_rows:
        records = _first_imputation(records) or _redcap(records, spec) or records
    return records if spec.fill_down is False else _filled_down(records, spec)


def outcome_columns(spec: DataSpec, names: Sequence[str]) -> list[str]:
    """List the columns among `names` that any outcome reads, directly or through derived columns."""
    texts = [text for each in spec.every_outcome for text in (each.outcome, each.follow_up, *each.code_columns)]
    conditions = [text for each in spec.every_outcome for text in each.competing if looks_like_formula(text)]
    return columns_behind([*texts, *conditions], spec, names)


def columns_behind(texts: Sequence[str | None], spec: DataSpec, names: Sequence[str]) -> list[str]:
    """List the columns among `names` that these names or formulas read, directly or through derived columns."""
    formulas = {each.name: each.formula or each.bin or each.age_at or "" for each in spec.derived}
    waiting = [text for text in texts if text]
    found: dict[str, None] = {}
    while waiting:
        new = [name for name in columns_in(waiting.pop(), [*names, *formulas]) if name not in found]
        found |= dict.fromkeys(new)
        waiting += [formulas[name] for name in new if formulas.get(name)]
    return [name for name in found if name in names]


def _is_filled(cells: pl.Series) -> Flags:
    if cells.dtype != pl.String:
        return as_text(cells).is_not_null().to_numpy()
    return ~is_missing(cells.str.strip_chars()).fill_null(True).to_numpy()


def _first_imputation(records: Records) -> Records | None:
    """Undo stacked imputations, which saw the test rows, by restoring the blanks. None if the table has none."""
    table = records.table
    for name in (name for name in table.columns if vocabulary.IMPUTATION.fullmatch(name_words(name))):
        numbers = as_text(table.columns[name]).cast(pl.Float64, strict=False).to_numpy()
        copies = [np.flatnonzero(numbers == number) for number in np.unique(numbers[numbers > 0])[:1000]]
        if len(copies) < 2 or len({len(rows) for rows in copies}) > 1:
            continue
        same = {
            other: np.all([cells.gather(rows).eq_missing(cells.gather(copies[0])) for rows in copies[1:]], axis=0)
            for other, cells in table.columns.items()
        }
        if np.mean([each.mean() for each in same.values()]) < 0.5:
            continue
        if len(kept := np.flatnonzero(numbers == 0)):
            first = table.rows(pl.Series(kept))
        else:
            first = table.rows(pl.Series(kept := copies[0]))
            blanked = {each: cells.set(pl.Series(~same[each]), None) for each, cells in first.columns.items()}
            first = replace(first, columns=blanked)
        action = Action("Undid stacked imputations, so that blanks are imputed within the folds", name, undo=_KEEP_ROWS)
        step, aside = "One copy of the imputed table", {name: "it numbers the imputations"}
        return Records(first, kept, table.height, step, aside, (action,))
    return None


def _redcap(records: Records, spec: DataSpec) -> Records | None:
    """Make one row a REDCap record: predictors from baseline, the outcome from any event. None if not REDCap."""
    table = records.table
    event, form, instance = (
        next(filter(None, (find_name(name, table.columns) for name in names)), None)
        for names in (vocabulary.REDCAP_EVENT, vocabulary.REDCAP_FORM, vocabulary.REDCAP_INSTANCE)
    )
    key = find_name(spec.group or "record_id", table.columns) or next(iter(table.columns))
    if not (event or form) or key == event:
        return None
    record = patient_codes(key_text(table.columns[key], []))
    own = {name: "it is REDCap's own" for name in table.columns if vocabulary.FORM_STATUS.fullmatch(name)}
    own |= dict.fromkeys(filter(None, [event, form, instance]), "it is REDCap's own")
    if record.max() + 1 == table.height:
        return replace(records, set_aside=own)
    is_baseline = ~_is_filled(table.columns[form]) if form else np.ones(table.height, bool)
    outcomes, baseline = outcome_columns(spec, list(table.columns)), list[str]()
    if event:
        events = as_text(table.columns[event]).str.strip_chars().fill_null("")
        with_outcome = {each for name in outcomes for each in events.filter(_is_filled(table.columns[name])).unique()}
        baseline = _baseline_events(events.filter(is_baseline), record[is_baseline], spec.baseline_events, with_outcome)
        is_baseline &= events.is_in(baseline).to_numpy()
    if instance:
        is_baseline &= as_text(table.columns[instance]).cast(pl.Float64, strict=False).fill_null(1).to_numpy() <= 1
    columns, late = {}, {}
    for name, cells in table.columns.items():
        filled = _is_filled(cells)
        if name in outcomes and (filled & ~is_baseline).any():
            sources = [filled & ~is_baseline, filled & ~is_baseline & _is_event(cells, spec)]
        elif (filled & is_baseline).any() and name != key:
            sources = [filled & is_baseline]
        else:
            sources = [filled]
            late[name] = "it is recorded only after the baseline or on a repeating form, so it may follow the outcome"
        columns[name] = cells.gather(_last_of_each(record, sources))
    late = {name: why for name, why in late.items() if name != key and columns[name].count()}
    first = np.unique(record, return_index=True)[1]
    detail = f"predictors from {' and '.join(baseline) or 'the forms that do not repeat'}"
    undo = choice("Other events supply the predictors", "baseline_events", baseline) if baseline else _KEEP_ROWS
    action = Action("Made one row of each REDCap record", key, detail, undo)
    combined = replace(table, columns=columns, lines=table.lines.gather(first))
    return Records(combined, first, table.height, "One row for each record", late | own, (action,))


def _baseline_events(events: pl.Series, record: Rows, named: list[str], with_outcome: set[str]) -> list[str]:
    """List the REDCap events that count as baseline: those `named`, or each arm's up to its screening or baseline."""
    turns = pl.DataFrame({"event": events, "record": record}).with_columns(turn=pl.int_range(pl.len()).over("record"))
    order = turns.group_by("event", maintain_order=True).agg(pl.col("turn").mean()).sort("turn", maintain_order=True)
    known = order["event"].to_list()
    if unknown := [name for name in named if not find_name(name, known)]:
        raise InputError(
            f'`baseline_events`: there is no event "{unknown[0]}". {nearest(unknown[0], known)}',
            setting="baseline_events",
        )
    if named:
        return [find_name(name, known) or name for name in named]
    arms: dict[str, list[str]] = {}
    for name in known:
        arms.setdefault("".join(re.findall(r"arm[ _](\d+)", name.lower())), []).append(name)
    baseline = []
    for every in arms.values():
        # The rows may have been sorted since the export, so an event's name and the outcome outrank its place.
        timely = [name for name in every if not vocabulary.LATER_EVENT.search(name)] or every
        names = [
            name for name in timely if name not in with_outcome or vocabulary.BASELINE_EVENT.search(name)
        ] or timely
        last = max((place for place, name in enumerate(names) if vocabulary.BASELINE_EVENT.search(name)), default=0)
        baseline += names[: last + 1]
    return baseline


def _is_event(cells: pl.Series, spec: DataSpec) -> Flags:
    """Flag the rows that say yes, or the value that `positive` names. One such row gives its record the event."""
    words = fold_all(as_text(cells))
    positives = [fold(each.positive) for each in spec.every_outcome if each.positive]
    answers = vocabulary.YES | vocabulary.NO | vocabulary.UNKNOWN | {"0", "1", "", "na"}
    if not positives and words.is_in(list(answers)).all():
        positives = [*vocabulary.YES, "1"]
    return words.is_in(positives).fill_null(False).to_numpy()


def _last_of_each(record: Rows, sources: list[Flags]) -> pl.Series:
    """Give each record's last row that a mask in `sources` selects, preferring later masks, or null if none does."""
    chosen = np.full(record.max() + 1, -1)
    for rows in map(np.flatnonzero, sources):
        last = np.full_like(chosen, -1)
        np.maximum.at(last, record[rows], rows)
        chosen = np.where(last >= 0, last, chosen)
    return pl.Series(chosen).set(pl.Series(chosen < 0), None)


def _filled_down(records: Records, spec: DataSpec) -> Records:
    """Fill down a patient key that is written only in each patient's first row, and other columns written likewise."""
    table = records.table
    group = find_name(spec.group or "", table.columns)
    guesses = dict.fromkeys([*filter(is_named_as_key, table.columns), next(iter(table.columns))])
    for name in [group] if group else guesses:
        cells = table.columns[name]
        if not (group or spec.fill_down) and (cells.null_count() < table.height / 10 or not _may_be_keys(cells)):
            continue
        if (has_key := _is_filled(cells)).all():
            break
        above = np.maximum.accumulate(np.where(has_key, np.arange(table.height), 0))
        merged = [each for each, others in table.columns.items() if _is_merged_with(others, has_key)]
        if spec.fill_down or (has_key[0] and _may_be_keys(cells) and _continues(table, name, above, merged, spec)):
            columns = table.columns | {each: table.columns[each].gather(above) for each in merged}
            others = f"with {', '.join(each for each in merged if each != name)}" if len(merged) > 1 else ""
            undo = choice("A row without a key is another patient", "fill_down", False)
            topic = "Gave each row without a key to the patient above it"
            action = Action(topic, name, others, undo, int((~has_key).sum()))
            return replace(records, table=replace(table, columns=columns), actions=(*records.actions, action))
        if group and has_key.mean() < 0.5:
            return replace(records, questions=(_whose_rows(name, has_key),))
    return records


def _may_be_keys(cells: pl.Series) -> bool:
    """Whether the values are nearly all unique, and are not measurements with decimals."""
    keys = as_text(cells.drop_nulls().head(50_000))
    has_decimals = int(keys.str.contains(r"^-?\d+[.,]\d*[1-9]$").sum()) > len(keys) / 2
    return len(keys) >= 10 and keys.n_unique() >= 0.95 * len(keys) and not has_decimals


def _is_merged_with(cells: pl.Series, has_key: Flags) -> bool:
    if _is_filled(cells.head(1000))[~has_key[:1000]].any():
        return False
    filled = _is_filled(cells)
    return not filled[~has_key].any() and filled[has_key].sum() >= has_key.sum() / 2


def _continues(table: RawTable, name: str, above: Rows, merged: list[str], spec: DataSpec) -> bool:
    """Whether the rows without a key are further rows of the patient above."""
    shared = Likeness(table.columns, outcome_columns(spec, list(table.columns))).of(name, pl.Series(above))
    return any(map(is_demographic, merged)) if shared.is_patient is None else shared.is_patient


def _whose_rows(name: str, has_key: Flags) -> Question:
    answers = [
        choice("Each is another patient", "fill_down", False),
        choice("Each belongs to the patient above it", "fill_down", True),
    ]
    blank = f"{np.count_nonzero(~has_key):,} of {len(has_key):,} rows"
    return Question(name, f'"{name}", which --group names, is blank in {blank}. Whose rows are they?', answers)
