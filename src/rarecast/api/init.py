"""The text of a commented study.toml for one table, ready to edit."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import tomlkit

from rarecast.cohort.build import review_cohorts
from rarecast.cohort.cohort import Cohort
from rarecast.cohort.reviewing import review_lines
from rarecast.cohort.word_counts import blanks
from rarecast.output.paths import path_from
from rarecast.recipe.predictor import Predictor
from rarecast.results.cohort import CohortSummary
from rarecast.review import Question, QuestionsError, toml_key, toml_value
from rarecast.spec.data import DataSpec
from rarecast.spec.toml import is_table
from rarecast.stats.privacy import shown_range

__all__ = ["study_toml"]

_LEVELS_SHOWN = 8
_LISTS = ("drop", "keep", "competing", "censored")
_OPTIONS = {
    "positive": '"yes"',
    "follow_up": '"days_followed"',
    "horizon": "365",
    "competing": "[2]",
    "drop": '["known_only_later"]',
    "keep": '["column"]',
    "text": '["chief_complaint"]',
    "codes": '["diagnosis_*"]',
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


def study_toml(spec: DataSpec, *, folder: Path | None = None) -> tuple[str, list[Question]]:
    """Give the text of a study.toml for `spec`, and the open questions that are written at its top.

    Running it unchanged is the same as running `spec`. Its paths are relative to `folder`, where it will be saved.
    """
    try:
        cohorts = review_cohorts(spec, min_events=1)
        questions = list({each.text: each for cohort in cohorts for each in cohort.summary.review.questions}.values())
    except QuestionsError as error:  # without the answers, not even the predictors are known
        cohorts, questions = [], error.review.questions
    written = spec.with_paths(lambda path: path_from(folder, path)) if folder else spec
    given = written.model_dump(exclude_defaults=True)
    tables = {key: value for key, value in given.items() if is_table(value)}
    plain = {
        key: given[key] for key in dict.fromkeys(["data", "outcome", *given]) if key in given and key not in tables
    }
    asked = {key for question in questions for answer in question.answers for key in (answer.key[0], *answer.also)}
    lists: dict[str, list[str]] = {key: plain.pop(key, []) for key in _LISTS if key in asked}
    title = f"A study of {Path(spec.data or 'a table').name}. Edit it, then: rarecast run study.toml"
    lines = [*_comments(title), "", tomlkit.dumps(plain)]
    lines += _question_lines(questions, lists)
    lines += [*_comments(*_findings(cohorts[0].summary)), ""] if cohorts else []
    for key, example in _OPTIONS.items():
        if key not in {*given, *asked}:
            lines += [*_comments(DataSpec.model_fields[key].description or "", f"{key} = {example}"), ""]
    lines += [_SECTIONS, tomlkit.dumps(tables)] if tables else [_SECTIONS]
    for cohort in cohorts[:1]:
        lines += _comments("The predictors, as they were read. Remove the # from the lines that you change.")
        for place, predictor in enumerate(cohort.predictors):
            if predictor.name not in [*spec.columns, *(each.column for each in questions)]:
                lines += ["", *_comments(*_column(cohort, place, predictor))]
    return "\n".join(lines) + "\n", questions


def _question_lines(questions: list[Question], lists: dict[str, list[str]]) -> list[str]:
    """Write the questions and answers as TOML comments. Answers that add to a list, such as `drop`, go inside it."""
    lines, entries = [], {key: [f"    {toml_value(name)}," for name in names] for key, names in lists.items()}
    for number, question in enumerate(questions, 1):
        lines += _comments(f"QUESTION {number}. {question.text}", "Remove the # from one answer.")
        for answer in question.answers:
            if (key := toml_key(answer.key)) in lists:
                lines += _comments(f"({answer.meaning}: see `{key}` below.)")
                which = "" if key in ("drop", "keep") else f": {answer.meaning}"  # it may have several in one list
                entries[key] += _comments(f"{toml_value(answer.value)[1:-1]},  # answers question {number}{which}")
            else:
                lines += _comments(f"{key} = {toml_value(answer.value)}  # {answer.meaning}")
                lines += _comments(
                    *(f"{also} = {toml_value(value)}  # and this too" for also, value in answer.also.items())
                )
        lines.append("")
    return lines + [line for key, names in entries.items() for line in (f"{key} = [", *names, "]", "")]


def _findings(summary: CohortSummary) -> list[str]:
    strongest = ", ".join(f"{each.column} ({each.auroc:.2f})" for each in summary.strongest)
    return [
        *review_lines(replace(summary, set_aside={})),
        *(note for note in summary.notes if note not in summary.review.layout),
        *(f'"{name}" is set aside: {reason}.' for name, reason in summary.set_aside.items()),
        f"The strongest single predictors by AUROC: {strongest}.",
        "Is each known at the time of prediction? List any that is not under `drop`.",
    ]


def _comments(*lines: str) -> list[str]:
    """Turn lines into TOML comments. A line break in a name or a value must not end one."""
    return ["# " + re.sub(r"[\x00-\x1f\x7f]", " ", line) for line in lines]


def _column(cohort: Cohort, place: int, predictor: Predictor) -> list[str]:
    values = cohort.x[:, place]
    blank = blanks(values, cohort.data.documents[predictor.name]) if predictor.has_words else np.isnan(values)
    if predictor.has_words:
        seen = "free text" if predictor.kind == "text" else "codes"
    elif predictor.kind == "numeric":
        seen = "{:g} to {:g}".format(*shown_range(values))
    else:
        more = len(predictor.levels) - _LEVELS_SHOWN
        seen = ", ".join(predictor.levels[:_LEVELS_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
    lines = [
        f"[columns.{tomlkit.key(predictor.name).as_string()}]  # {seen}; {blank.sum():,} missing",
        *([] if predictor.numbered else [_setting("kind", predictor.kind)]),
        _setting("label", predictor.label),
    ]
    if predictor.kind == "numeric":
        return [*lines, _setting("unit", predictor.unit or "")]
    has_reference = predictor.kind == "category" and cohort.recipe.codings[place].keys[0] and not predictor.numbered
    return [*lines, _setting("reference", predictor.levels[0])] if has_reference else lines


def _setting(key: str, value: str) -> str:
    return f"{key} = {tomlkit.string(value).as_string()}"
