"""How each patient's follow-up ended: in the event, in a competing event, or censored.

A value whose words do not show that it is censoring is asked about, since taking a competing event for censoring
inflates every risk.
"""

from dataclasses import dataclass

import polars as pl

from rarecast.cohort.events import (
    MAX_CLASSES,
    NO_YES,
    FoundClasses,
    find_positive,
    leaning,
    likelier_event,
    refuse_unusable,
    which_event,
)
from rarecast.cohort.predictors import rejoined
from rarecast.errors import InputError, concerning, nearest
from rarecast.recipe.columns import Columns
from rarecast.recipe.formula import columns_in, looks_like_formula
from rarecast.recipe.levels import Level, find_level, level_index, levels_of
from rarecast.recipe.recipe import OutcomeRule
from rarecast.review import Question, choice
from rarecast.spec.outcomes import OutcomeSpec
from rarecast.stats.follow_up import CENSORED, COMPETING, EVENT
from rarecast.stats.privacy import FEWEST_PATIENTS
from rarecast.tables import vocabulary
from rarecast.tables.cells import find_name, fold, name_words, quoted
from rarecast.tables.column import TypedColumn

__all__ = ["Endings", "endings_of", "event_among"]

_MOST_OFFERED = 6


@dataclass(frozen=True)
class Endings:
    status: pl.Series  # for every row read; null where the outcome says nothing
    competing: str | None  # in words
    named_censored: pl.Series  # the rows with a value that `censored` names
    questions: tuple[Question, ...] = ()


def event_among(column: TypedColumn, name: str, spec: OutcomeSpec) -> FoundClasses:
    """Decide which value of a status column (included rows only) is the event, however common it is."""
    values = column.values.drop_nulls()
    levels = levels_of(column, name) if values.n_unique() <= 10_000 else []
    event, why, questions = find_positive(levels, name, spec), "", list[Question]()
    named = [*_levels_named(levels, spec.competing), *_levels_named(levels, spec.censored)]
    if event in named:
        raise InputError(
            f"{quoted(event.label)} cannot be the event and also in `competing` or `censored`.", setting="positive"
        )
    rest = [level for level in levels if level not in named]
    if event is None:
        open_levels = [level for level in rest if not _says_censored(level)]
        if not open_levels or len(open_levels) > 2:
            refuse_unusable(name, column, values, levels)
        event, why, questions = _guessed(open_levels, rest, name, spec)
    others = [level for level in rest if level is not event]
    # The only other value must be censoring, unless it is a word such as "died" or "transplant".
    is_implied = len(others) == 1 and others[0].rows >= FEWEST_PATIENTS and not _rules_out(others[0])
    keys = [others[0].keys if is_implied and not spec.censored else (), event.keys]
    words = f"{column.label or name} = {event.label}"
    return FoundClasses(
        OutcomeRule(spec=spec, classes=NO_YES, keys=keys, rest_is_no_event=True, event=words), why, questions
    )


def _guessed(
    open_levels: list[Level], rest: list[Level], name: str, spec: OutcomeSpec
) -> tuple[Level, str, list[Question]]:
    """Guess the event among `open_levels`, which are those of `rest` that do not say censored."""
    if not open_levels:
        raise InputError(f'No value of "{name}" is left to be the event. Name it with --positive.', setting="positive")
    first = open_levels[0]
    if len(rest) == 2:
        event, other, why, is_clear = likelier_event(*rest)
        if len(open_levels) == 1:
            event, other, is_clear = first, rest[rest[0] is first], True
            why = f", since the other value is {other.label}"
        # In a column named "censored" or "alive", 1 may be either.
        is_reversed = leaning(name_words(name)) < 0 or vocabulary.CENSORING_FLAG.search(name_words(name))
        is_bare = bool({"0", "1", *vocabulary.YES} & {fold(event.label)})
        if not is_clear or (is_reversed and is_bare):
            return event, "", [which_event(name, event, other)]
        return event, "" if spec.competing else why, []
    if len(open_levels) == 1:
        return first, "", []
    return first, "", [_which_of_several(name, open_levels, spec, has_censoring=len(rest) > len(open_levels))]


def _which_of_several(name: str, levels: list[Level], spec: OutcomeSpec, *, has_censoring: bool) -> Question:
    text = f'Follow-up ends in several ways in "{name}": {_with_rows(levels)}. Which is the event?'
    if len(levels) > 2 or not has_censoring:
        answers = [choice(f"It is {each.label}", "positive", each.label) for each in levels[:_MOST_OFFERED]]
        return Question(name, text, answers)
    answers = [
        choice(f"It is {event.label}, and {other.label} {meaning}", key, [*getattr(spec, key), other.label])
        for key, meaning in [("competing", "is a competing event"), ("censored", "only ends follow-up")]
        for event, other in (levels, levels[::-1])
    ]
    both = ", ".join(each.label if each.label.isdigit() else f"'{each.label}'" for each in levels)
    return Question(name, f'{text} If both are, write the outcome as "{name} in ({both})".', answers)


def endings_of(columns: Columns, rule: OutcomeRule, y: pl.Series, rows: pl.Series) -> Endings:
    """Give each row its status. `y` says whether it has the event, and `rows` are those included."""
    spec, status = rule.spec, y
    name, levels = _status_column(columns, spec)
    place = level_index(columns.get(name).values, [level.keys for level in levels]) if name and levels else None

    def has(chosen: list[Level]) -> pl.Series:
        if place is None:
            return pl.repeat(False, len(y), eager=True)
        return place.is_in([levels.index(level) for level in chosen]).fill_null(False)

    labels = [level.label for level in levels]
    competing, censored = _levels_named(levels, spec.competing), _levels_named(levels, spec.censored)
    if both := [level for level in competing if level in censored]:
        raise InputError(f"{quoted(both[0].label)} is in both `competing` and `censored`.", setting="censored")
    unfound = [text for text in rejoined(spec.competing, labels) if not _levels_named(levels, [text])]
    conditions = [text for text in unfound if looks_like_formula(text)]
    is_competing = has(competing)
    with concerning(setting="competing"):
        for condition in conditions:
            is_competing |= columns.holds(condition).fill_null(False)
    is_other = ~(y == EVENT).fill_null(False)
    status = status.set(is_other & has([*censored, *filter(_says_lost, levels)]), CENSORED)
    status = status.set(is_other & is_competing, COMPETING)

    is_censored = rows & (status == CENSORED).fill_null(False)
    ended = [] if place is None else [levels[each] for each in place.filter(is_censored).drop_nulls().unique().sort()]
    doubtful = [level for level in ended if level not in censored and not _is_censoring(level, rule, len(ended))]
    _check_values(columns, [text for text in unfound if text not in conditions], name, levels, doubtful)
    words = (
        [f"{columns.get(name).label or name} = {' or '.join(e.label for e in competing)}"] if name and competing else []
    )
    has_events = bool((rows & ~is_other).any())
    questions = (_what_else(name, doubtful, spec, has_events=has_events),) if name and doubtful else ()
    return Endings(status, ", or ".join([*words, *conditions]) or None, has(censored), questions)


def _status_column(columns: Columns, spec: OutcomeSpec) -> tuple[str | None, list[Level]]:
    """Find the one column that the outcome reads, and its levels. A column of measurements or dates has none."""
    names = set(columns_in(spec.outcome or "", columns.names))
    if len(names) != 1 or spec.percentile:
        return None, []
    column = columns.get(name := names.pop())
    most = 1000 if spec.positive or column.values.dtype == pl.String else MAX_CLASSES
    return (None, []) if column.is_dates or column.values.n_unique() > most else (name, levels_of(column, name))


def _levels_named(levels: list[Level], texts: list[str]) -> list[Level]:
    labels = [level.label for level in levels]
    found = [find_level(levels, find_name(text, labels) or text) for text in rejoined(texts, labels)] if levels else []
    return list(dict.fromkeys(filter(None, found)))


def _check_values(
    columns: Columns, unfound: list[str], name: str | None, levels: list[Level], doubtful: list[Level]
) -> None:
    """Stop at a competing value that no row has, unless the table may simply have no such event."""
    for text in unfound:
        if name is None or find_name(text, columns.names):
            example = f"{find_name(text, columns.names) or 'died'} = 1"
            raise InputError(
                f'`competing`: "{text}" is no value of the outcome. Write a condition, such as "{example}".',
                setting="competing",
            )
        if doubtful:
            hint = nearest(text, (level.label for level in levels))
            raise InputError(
                f'The outcome "{name}" never has the value "{text}" that `competing` names. {hint}',
                setting="competing",
                column=name,
            )


def _is_censoring(level: Level, rule: OutcomeRule, among: int) -> bool:
    """Whether a value, one of `among` that end follow-up without an event, is known to be censoring."""
    if _says_censored(level):
        return True
    return bool(set(rule.keys[0]) & set(level.keys)) if rule.keys else among == 1 and not _rules_out(level)


def _says_censored(level: Level) -> bool:
    label = fold(level.label)
    is_word = label in {"0", *vocabulary.NO, *vocabulary.UNKNOWN} or _says_lost(level)
    is_alive = leaning(label) < 0 and set(label.replace(",", " ").split()) & (vocabulary.ALIVE | vocabulary.NEGATIONS)
    return is_word or bool(is_alive and not _rules_out(level)) or label in vocabulary.NO_EVENT


def _says_lost(level: Level) -> bool:
    return bool(vocabulary.LOST.search(fold(level.label))) and not _rules_out(level)


def _rules_out(level: Level) -> bool:
    """Whether the words name something, such as death or a transplant, after which the event may be impossible."""
    label = fold(level.label)
    words = set(name_words(label).replace(",", " ").replace("(", " ").split())
    return bool(words & vocabulary.RULES_OUT) and not label.startswith(("no ", "not "))


def _what_else(name: str, doubtful: list[Level], spec: OutcomeSpec, *, has_events: bool) -> Question:
    labels = [level.label for level in doubtful]
    text = f'Follow-up also ends with "{name}" as {_with_rows(doubtful)}. Can the event still happen after that?'
    answers = [
        choice("No, it is a competing event", "competing", [*spec.competing, *labels]),
        choice("Yes, the patient is only no longer followed", "censored", [*spec.censored, *labels]),
    ]
    if not has_events and not looks_like_formula(spec.outcome or ""):  # a new table that writes the event another way
        answers = [*(choice(f"{each} is the event", "positive", each) for each in labels[:_MOST_OFFERED]), *answers]
    return Question(name, text + (" Each value may be given to either." if len(labels) > 1 else ""), answers)


def _with_rows(levels: list[Level]) -> str:
    more = f" and {len(levels) - _MOST_OFFERED} more" if len(levels) > _MOST_OFFERED else ""
    return ", ".join(f"{quoted(level.label)} ({level.rows:,})" for level in levels[:_MOST_OFFERED]) + more
