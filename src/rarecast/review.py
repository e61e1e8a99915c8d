"""The review of a table: what each column was read as, what was done to it, and what only the user can say.

Where the values show what is meant, rarecast acts and records an `Action`. Where they do not, it asks a `Question`.
Both carry the setting that decides the matter, so the terminal, `init` and the report tell one story.
"""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rarecast.errors import InputError

__all__ = [
    "ROWS_NAMED",
    "Action",
    "Choice",
    "ColumnReview",
    "Question",
    "QuestionsError",
    "Review",
    "choice",
    "column_choice",
    "toml_key",
    "toml_value",
]

ROWS_NAMED = 5
_OWN_FLAGS = {"absent", "censored", "competing", "drop", "follow_up", "group", "keep", "positive"}


@dataclass(frozen=True)
class Choice:
    """A setting that answers a question, or that undoes an action."""

    meaning: str
    key: list[str]  # its path in study.toml, such as ["columns", "age", "max"]
    value: Any
    flag: str  # the same for the command line, ready to paste
    also: dict[str, Any] = field(default_factory=dict)  # other keys that must be set with it, which `flag` includes


@dataclass(frozen=True)
class Action:
    """Something that was done without asking. It is shared with the report, so it quotes no patient's value."""

    topic: str  # the same words for every action of its kind
    column: str | None = None
    detail: str = ""
    undo: Choice | None = None
    count: int | None = None  # of the rows that it changed
    rows: list[int] = field(default_factory=list)  # the first few changed rows, numbered as the user sees them


@dataclass(frozen=True)
class Question:
    column: str | None
    text: str
    answers: list[Choice]
    row: int | None = None  # the first row concerned, numbered as the user sees it

    def __str__(self) -> str:
        return "\n".join([self.text, *(f"   {each.meaning}: {each.flag}" for each in self.answers)])


@dataclass(frozen=True)
class ColumnReview:
    name: str
    read_as: str  # "numeric", "category", "text", "code", "outcome" or "set aside"
    evidence: str
    overrule: Choice | None = None


@dataclass(frozen=True)
class Review:
    columns: list[ColumnReview] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    layout: list[str] = field(default_factory=list)  # what was skipped or assumed in finding the table in its file


class QuestionsError(InputError):
    """The study cannot start until these questions are answered. `review` holds all that was found so far."""

    def __init__(self, questions: Iterable[Question], found: Review | None = None) -> None:
        distinct = list({each.text: each for each in questions}.values())
        self.review = replace(found or Review(), questions=distinct)
        first, message = distinct[0], str(distinct[0])
        if len(distinct) > 1:
            numbered = (f"{number}. {each}" for number, each in enumerate(distinct, 1))
            message = "\n\n".join([f"{len(distinct)} questions need an answer first.", *numbered])
        setting = ".".join(first.answers[0].key) if first.answers else None
        super().__init__(message, setting=setting, column=first.column, row=first.row)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.review.questions, self.review)


def choice(meaning: str, key: str | Sequence[str], value: Any) -> Choice:
    """Make a `Choice` for one key of study.toml, together with the command-line flag that sets it."""
    path = [key] if isinstance(key, str) else list(key)
    if len(path) == 1 and path[0] in _OWN_FLAGS:
        text = ",".join(value) if isinstance(value, list) else value
        flag = f"--{path[0].replace('_', '-')}{'=' if text.startswith('-') else ' '}{_for_shell(text)}"
    else:
        flag = f"--set {_for_shell(f'{toml_key(path)}={toml_value(value)}')}"
    return Choice(meaning, path, value, flag)


def column_choice(meaning: str, column: str, key: str, value: Any) -> Choice:
    """Make a `Choice` for one column's setting under [columns]."""
    return choice(meaning, ["columns", column, key], value)


def toml_key(path: Sequence[str]) -> str:
    return ".".join(part if re.fullmatch(r"[A-Za-z0-9_-]+", part) else toml_value(part) for part in path)


def toml_value(value: Any) -> str:
    """Write a value on one line. Text takes single quotes, which survive inside a shell's double quotes."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return f"[{','.join(map(toml_value, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{toml_key([key])}={toml_value(each)}" for key, each in value.items()) + "}"
    if not isinstance(value, str):
        return repr(value).removesuffix(".0")
    if "'" not in value and value.isprintable():
        return f"'{value}'"
    return (
        '"'
        + "".join(each if each.isprintable() and each not in '"\\' else f"\\U{ord(each):08x}" for each in value)
        + '"'
    )


def _for_shell(text: str) -> str:
    """Quote text for a shell. Double quotes work on Windows too, but do not protect every character."""
    if re.fullmatch(r"[\w.=/+-]+", text):
        return text
    return shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'
