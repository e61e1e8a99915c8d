"""The text of a commented study.toml for one table, ready to edit."""

import re
from pathlib import Path

import numpy as np
import tomlkit

from rarecast.cohort.build import build_cohorts
from rarecast.cohort.cohort import Cohort
from rarecast.recipe.predictor import Predictor
from rarecast.spec.data import DataSpec
from rarecast.spec.toml import is_table

__all__ = ["study_toml"]

_LEVELS_SHOWN = 8
_OPTIONS = {
    "positive": '"yes"',
    "drop": '["known_only_later"]',
    "keep": '["column"]',
    "missing_values": "[-9, 999]",
    "max_missing": "0.7",
    "group": '"patient_id"',
    "time": '"year"',
    "site": '"hospital"',
    "comparator": '"existing_score"',
    "subgroups": '["sex"]',
    "population_prevalence": "0.02",
    "weights": '"sampling_weight"',
}
_SECTIONS = """\
# Inclusion criteria, in order. Each is counted in the flow diagram.
# [[include]]
# label = "Adults"
# where = "age >= 18"

# Columns worked out from others. The saved model works them out too.
# [[derived]]
# name = "bmi"
# formula = "weight / power(height / 100, 2)"

# Another table, summarised over each patient's first 24 hours.
# [tables.labs]
# file = "labs.csv"
# key = "patient_id"
# time = "taken_at"
# start = "admitted_at"
# window = [0, 24]
# window_unit = "hours"
# name_column = "test"
# value_column = "result"
# summaries = ["first", "max"]
"""


def study_toml(spec: DataSpec, *, folder: Path | None = None) -> str:
    """Running the file unchanged is the same as running `spec`. Its paths start at `folder`, where it will be saved."""
    cohort = build_cohorts(spec, min_events=1)[0]
    summary = cohort.summary
    given = (spec.with_paths(lambda path: _from_folder(path, folder)) if folder else spec).model_dump(
        exclude_defaults=True
    )
    tables = {key: value for key, value in given.items() if is_table(value)}
    plain = {
        key: given[key] for key in dict.fromkeys(["data", "outcome", *given]) if key in given and key not in tables
    }
    lines = [
        *_comments(f"A study of {summary.source}. Edit it, then: rarecast run study.toml", summary.event_statement),
        "",
        tomlkit.dumps(plain),
    ]
    found = [summary.grouping_statement, *summary.notes]
    found += [f'"{name}" is set aside: {reason}.' for name, reason in summary.set_aside.items()]
    strongest = ", ".join(f"{each.column} ({each.auroc:.2f})" for each in summary.strongest)
    found.append(f"The strongest single predictors by AUROC: {strongest}.")
    found.append("Is each known at the time of prediction? List any that is not under `drop`.")
    lines += [*_comments(*filter(None, found)), ""]
    for key, example in _OPTIONS.items():
        if key not in given:
            lines += [*_comments(DataSpec.model_fields[key].description or "", f"{key} = {example}"), ""]
    lines += [_SECTIONS, tomlkit.dumps(tables)] if tables else [_SECTIONS]
    lines += _comments("The predictors, as they were read. Remove the # from the lines that you change.")
    for place, predictor in enumerate(cohort.predictors):
        if predictor.name not in spec.columns:
            lines += ["", *_comments(*_column(cohort, place, predictor))]
    return "\n".join(lines) + "\n"


def _from_folder(path: str, folder: Path) -> str:
    full, folder = Path(path).resolve(), folder.resolve()
    return (full.relative_to(folder) if full.is_relative_to(folder) else full).as_posix()


def _comments(*lines: str) -> list[str]:
    """A line break in a name or a value must not end the comment."""
    return ["# " + re.sub(r"[\x00-\x1f\x7f]", " ", line) for line in lines]


def _column(cohort: Cohort, place: int, predictor: Predictor) -> list[str]:
    values = cohort.x[:, place]
    blank = np.isnan(values)
    if predictor.kind == "numeric":
        seen = f"{np.nanmin(values):g} to {np.nanmax(values):g}"
    else:
        more = len(predictor.levels) - _LEVELS_SHOWN
        seen = ", ".join(predictor.levels[:_LEVELS_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
    lines = [
        f"[columns.{tomlkit.key(predictor.name).as_string()}]  # {seen}; {blank.sum():,} missing",
        _setting("kind", predictor.kind),
        _setting("label", predictor.label),
    ]
    if predictor.kind == "category":
        return [*lines, _setting("reference", predictor.levels[0])] if cohort.recipe.codings[place].keys[0] else lines
    lines.append(_setting("unit", predictor.unit or ""))
    if codes := [each.value for each in cohort.summary.suspected_missing_codes if each.column == predictor.name]:
        lines.append(f"missing_values = [{', '.join(codes)}]  # these look like codes for missing")
    return lines


def _setting(key: str, value: str) -> str:
    return f"{key} = {tomlkit.string(value).as_string()}"
