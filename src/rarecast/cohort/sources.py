"""Opens a study's tables and names every column that they, and the derived columns, supply."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike

import polars as pl

from rarecast.errors import InputError, nearest
from rarecast.recipe.columns import Columns
from rarecast.recipe.other_table import OtherTable
from rarecast.recipe.plan import Link, Plan
from rarecast.spec.data import DataSpec
from rarecast.spec.reading import Reading
from rarecast.spec.tables import TableSpec
from rarecast.tables.raw import RawTable
from rarecast.tables.read import Data, read_table
from rarecast.tables.words import as_text, find_name

__all__ = ["open_columns", "require_rows"]


def open_columns(spec: DataSpec, data: Data, tables: Mapping[str, Data]) -> tuple[Columns, int]:
    """The columns, and how many of their rows come from the first file rather than from a hold-out file."""
    if data is None and not spec.data:
        raise InputError("Name the table of patients: `data` in study.toml.")
    for name in tables:
        if name not in spec.tables:
            raise InputError(f'`tables` has no entry "{name}" to say how to join it. {nearest(name, spec.tables)}')
    wanted = [each.outcome for each in spec.every_outcome if each.outcome] + [*spec.columns, *spec.drop]
    table = require_rows(read_table(spec.data if data is None else data, spec, wanted))
    first_rows = table.height
    if spec.holdout_file:
        table = _stacked(table, require_rows(read_table(spec.holdout_file, spec, wanted, any_sheet=True)), spec)
    plan = Plan(reading=Reading(**{key: getattr(spec, key) for key in Reading.model_fields if key != "catalogue"}))
    others = {name: _open_other(name, each, tables.get(name), spec, plan) for name, each in spec.tables.items()}
    columns = Columns(plan, table, others, learning=True, strict=True)
    for each in spec.derived:
        if find_name(each.name, columns.names):
            raise InputError(f'The derived column "{each.name}" has the name of another column. Give it its own.')
        plan.derived[each.name] = each
    for name in others:
        _name_rules(columns, spec)
        _add_outputs(columns, name, spec)
    for name in _name_rules(columns, spec):
        columns.name(name, "columns")
    return columns, first_rows


def require_rows(table: RawTable) -> RawTable:
    if not table.height:
        raise InputError(f"{table.source} has no rows below its column names.")
    return table


def _name_rules(columns: Columns, spec: DataSpec) -> list[str]:
    """Files each rule under its column's exact name, and returns the names that match no column yet."""
    found = {name: find_name(name, columns.names) for name in spec.columns}
    for name, exact in found.items():
        if exact:
            columns.plan.rules.setdefault(exact, spec.columns[name])
    return [name for name, exact in found.items() if not exact]


def _open_other(name: str, own: TableSpec, data: Data, study: DataSpec, plan: Plan) -> OtherTable:
    if data is None and not own.file:
        raise InputError(f"`tables.{name}` needs a `file`.")
    shared = {key: getattr(own, key) or getattr(study, key) for key in ("encoding", "decimal", "date_order")}
    own = own.model_copy(update={**shared, "missing_values": [*study.missing_values, *own.missing_values]})
    table = read_table(own.file if data is None else data, own, own.key)
    if data is not None and not isinstance(data, str | PathLike):
        table = replace(table, source=f'the table "{name}"')
    plan.links[name] = Link(spec=own.model_copy(update={"file": None, "catalogue": None}))
    return OtherTable(name, table, plan.links[name], learning=True, strict=True)


def _add_outputs(columns: Columns, table: str, spec: DataSpec) -> None:
    own, matched = spec.tables[table], columns.matched(table)
    if matched.every_pair.is_empty():
        raise InputError(f"No row of {matched.other.table.source} matches a patient. Check `key` in `tables.{table}`.")
    places = [place for each in spec.derived for place in each.code_columns]
    places += [place for each in spec.every_outcome for place in each.code_columns]
    if not own.take and not own.summaries and any(place.startswith(f"{table}.") for place in places):
        return  # the table is there for its codes
    for output in matched.outputs():
        name = "_".join(filter(None, [output.source or table, output.summary]))
        columns.plan.outputs[f"{table}.{name}" if find_name(name, columns.names) else name] = output


def _stacked(first: RawTable, second: RawTable, spec: DataSpec) -> RawTable:
    columns = {}
    for name, cells in first.columns.items():
        if found := find_name(name, second.columns):
            parts = [cells, second.columns[found]]
        elif find_name(name, spec.drop):
            parts = [cells, cells.clear(second.height)]
        else:
            raise InputError(f'{second.source} has no column "{name}", which {first.source} has. Add it, or `drop` it.')
        columns[name] = pl.concat(parts if parts[0].dtype == parts[1].dtype else [as_text(part) for part in parts])
    return replace(
        first,
        columns=columns,
        lines=pl.concat([first.lines, second.lines]),
        notes=first.notes + second.notes,
        continued=(first.height, second.source),
    )
