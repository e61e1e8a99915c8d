"""Which of a column's values is the event, which leave the outcome unknown, and when the user must say."""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher

import polars as pl

from rarecast.errors import InputError, first_few, nearest
from rarecast.recipe.levels import Level, find_level, levels_of
from rarecast.recipe.recipe import OutcomeRule
from rarecast.review import Question, choice, column_choice
from rarecast.spec.columns import ColumnSpec
from rarecast.spec.outcomes import OutcomeSpec
from rarecast.tables import vocabulary
from rarecast.tables.cells import fold, name_words, quoted
from rarecast.tables.column import TypedColumn
from rarecast.tables.vocabulary import NO, YES

__all__ = [
    "MAX_CLASSES",
    "NO_YES",
    "FoundClasses",
    "classes_of",
    "find_positive",
    "leaning",
    "likelier_event",
    "refuse_unusable",
    "unknown_words",
    "which_event",
]

MAX_CLASSES = 20
NO_YES = ["no", "yes"]
_MOST_UNASKED = 0.45  # ask if an event that was guessed from its word or code has this share of the rows
_CLEARLY_RARE = 1 / 3  # the same limit, for an event that was guessed only from being the rarer value
_CLEARLY_RARE_WORD = 0.15
_COMMON = 0.15
_MISSING_CODE = re.compile(r"9|88|9[789]|888|9{2,}[89]|-[1789]|-9{2,}")


@dataclass(frozen=True)
class FoundClasses:
    rule: OutcomeRule  # where there are questions, it holds the likelier answers
    why: str = ""  # how the event was chosen
    questions: list[Question] = field(default_factory=list)


def unknown_words(rule: ColumnSpec) -> frozenset[str]:
    """The words that leave the outcome unknown in a column with these settings."""
    return vocabulary.UNKNOWN - set(map(fold, rule.real_values))


def classes_of(
    column: TypedColumn, name: str, spec: OutcomeSpec, settings: ColumnSpec, *, has_blanks: bool
) -> FoundClasses:
    """Decide the outcome's classes and event from its column (included rows only) and the user's `settings` for it."""
    values = column.values.drop_nulls()
    distinct = values.n_unique()
    levels = levels_of(column, name) if distinct <= 10_000 else []
    event = find_positive(levels, name, spec)
    known = [level for level in levels if level is event or fold(level.label) not in unknown_words(settings)]
    if len(known) > 1 or (known and (has_blanks or _says_yes(known[0]) or leaning(fold(known[0].label)) > 0)):
        levels = known
    if len(levels) == 1 and (spec.codes or spec.absent == "no_event" or (has_blanks and not spec.absent)):
        return FoundClasses(_one_value(spec, column, name, levels[0]))
    doubtful = _neither_answer(levels, event, settings) if settings.kind != "category" else []
    questions = [_what_is(doubtful, levels, name, settings)] if doubtful else []
    if event:
        others = [level for level in levels if level is not event]
        return FoundClasses(_two_classes(spec, column, name, event, others), "", questions)
    refuse_unusable(name, column, values, levels)
    if len(levels) - len(doubtful) > 2:
        commonest = max(levels, key=lambda level: level.rows)
        classes, keys = [level.label for level in levels], [level.keys for level in levels]
        words = f"{column.label or name} other than {commonest.label}"
        return FoundClasses(OutcomeRule(spec=spec, classes=classes, keys=keys, event=words))
    first, second = (level for level in levels if level not in doubtful)
    event, other, why, most = _likelier_event(first, second)
    if event.rows >= most * (event.rows + other.rows) or (leaning(name_words(name)) < 0 and _says_yes(event)):
        questions.append(which_event(name, event, other))
    return FoundClasses(_two_classes(spec, column, name, event, [other, *doubtful]), why, questions)


def find_positive(levels: list[Level], name: str, spec: OutcomeSpec) -> Level | None:
    """Find the level that `positive` names, if it names one. Raises if the column has levels, but not that one."""
    event = None if spec.positive is None else find_level(levels, spec.positive)
    if spec.positive is not None and levels and not event:
        hint = nearest(spec.positive, (level.label for level in levels))
        raise InputError(
            f'The outcome "{name}" never has the value "{spec.positive}" that `positive` names. {hint}',
            setting="positive",
        )
    return event


def likelier_event(first: Level, second: Level) -> tuple[Level, Level, str, bool]:
    """Guess the event. Return it, the other level, the reason, and whether their words or codes show it."""
    event, other, why, most = _likelier_event(first, second)
    return event, other, why, most >= _MOST_UNASKED


def _says_yes(level: Level) -> bool:
    return bool(set(level.keys) & (YES | {"1"}))


def _likelier_event(first: Level, second: Level) -> tuple[Level, Level, str, float]:
    """Guess the event. Return it, the other level, the reason, and the event rate at or above which to ask the user."""
    pairs = [(first, second), (second, first)]
    for event, other in pairs:  # a label outranks its code: 0 may be labelled "yes"
        if (YES | vocabulary.CHECK_MARKS) & set(event.keys) and (NO | vocabulary.CROSSES) & set(other.keys):
            return event, other, f", since the other value is {other.label}", _MOST_UNASKED
    for event, other in pairs:
        own, others = leaning(fold(event.label)), leaning(fold(other.label))
        if own > others or _negates(fold(other.label), fold(event.label), own):
            return event, other, f", since the other value is {other.label}", 1 if own > 0 > others else _MOST_UNASKED
    for event, other in pairs:
        if "1" in event.keys and "0" in other.keys:
            why = ", since the other value is 0" if event.label == "1" else ", which is coded 1"
            return event, other, why, _MOST_UNASKED
    event, other = sorted([first, second], key=lambda level: level.rows)
    is_word = event.label.replace(" ", "").isalpha()  # which could be one for health, in a language that is not listed
    most = _CLEARLY_RARE_WORD if is_word else _CLEARLY_RARE
    return event, other, ", the rarer value", 0 if leaning(fold(event.label)) < 0 else most


def leaning(text: str) -> int:
    """Score a label as 1 for illness, -1 for health or absence, and 0 for anything else."""
    words = set(re.findall(r"\w+", text))
    sign = 1 if words & vocabulary.ILLNESS else -1 if words & vocabulary.HEALTH else 0
    if not words & vocabulary.NEGATIONS:
        return sign
    # "Did not survive" is illness. "No event", "not dead" and "alive, no recurrence" are health.
    return 1 if sign < 0 and re.match(r"(did )?no[nt]\b", text) else -1


def _negates(text: str, other: str, others_leaning: int) -> bool:
    """Whether `text` is `other` with a negating prefix, as "notckd" is, and `other` is not healthy, as "stable" is."""
    plain, others = (re.sub(r"[\W_]", "", each) for each in (text, other))
    return others_leaning >= 0 and any(plain == prefix + others for prefix in vocabulary.NEGATING_PREFIXES)


def _neither_answer(levels: list[Level], event: Level | None, settings: ColumnSpec) -> list[Level]:
    """Find levels that may mean unknown or be mistyped: extras beside yes/no or alive/dead, or a 9 beside 0 and 1."""
    real = set(map(fold, settings.real_values))
    for pair in [(YES, NO), (vocabulary.DEAD, vocabulary.ALIVE)]:
        answers = [level for level in levels if any(words & set(level.keys) for words in pair)]
        if len(answers) == 2 and all(any(words & set(level.keys) for level in answers) for words in pair):
            others = [level for level in levels if level not in answers and not real & set(level.keys)]
            # Without a named event, alive, dead and transplanted are three classes, as is a common third answer.
            is_common = sum(level.rows for level in others) >= _COMMON * sum(level.rows for level in levels)
            is_class = event is None and (pair[0] is not YES or is_common)
            return [] if is_class or (event and event not in answers) else others
    if event and (alike := [each for each in levels if each is not event and _may_mean(each, event)]):
        return [level for level in alike if not real & set(level.keys)]
    codes = [level for level in levels if _MISSING_CODE.fullmatch(level.label) and level is not event]
    is_code = len(levels) == 3 and len(codes) == 1 and codes[0].label not in real
    return codes if is_code and all(level.label in ("0", "1", "2") for level in levels if level not in codes) else []


def _may_mean(level: Level, event: Level) -> bool:
    """Whether `level` may also mean the event: a likely typo of its label, or a word for illness if the event is 1."""
    own, events = fold(level.label), fold(event.label)
    is_slip = len(events) > 3 and events.isalpha() and abs(len(own) - len(events)) < 2 and level.rows < event.rows / 4
    return (is_slip and SequenceMatcher(None, own, events).ratio() >= 0.75) or (events == "1" and leaning(own) > 0)


def _what_is(doubtful: list[Level], levels: list[Level], name: str, settings: ColumnSpec) -> Question:
    shown = first_few([f"{quoted(level.label)} ({level.rows:,})" for level in doubtful], 8)
    answered = " nor ".join([quoted(level.label) for level in levels if level not in doubtful][:6])
    cells = [spelling for level in doubtful[:50] for spelling in level.spellings]
    answers = [
        column_choice("The outcome is unknown there", name, "missing_values", [*settings.missing_values, *cells]),
        column_choice("They are real: no event with --positive, or else a class", name, "kind", "category"),
    ]
    return Question(name, f'The outcome "{name}" has rows that are neither {answered}: {shown}.', answers)


def which_event(name: str, event: Level, other: Level) -> Question:
    text = (
        f'"{name}" is {quoted(event.label)} in {event.rows:,} of {event.rows + other.rows:,} rows and '
        f"{quoted(other.label)} in {other.rows:,}, so it is not clear which is the event (`positive` in study.toml)."
    )
    return Question(name, text, [choice(f"It is {each.label}", "positive", each.label) for each in (event, other)])


def _one_value(spec: OutcomeSpec, column: TypedColumn, name: str, level: Level) -> OutcomeRule:
    """Make a yes/no rule for a column with one value besides blanks. `codes` or `absent` decide the blanks later."""
    keys = [(*NO, "0"), (*YES, "1")]
    is_event = not set(level.keys) & set(keys[0])
    keys[is_event] += level.keys
    event = name if spec.codes else f"{column.label or name} = {level.label if is_event else 'yes'}"
    return OutcomeRule(spec=spec, classes=NO_YES, event=event, keys=[tuple(sorted(set(each))) for each in keys])


def refuse_unusable(name: str, column: TypedColumn, values: pl.Series, levels: list[Level]) -> None:
    if values.is_empty():
        raise InputError(f'The outcome "{name}" is blank in every row.')
    if len(levels) == 1:
        raise InputError(
            f'The outcome "{name}" has one value only, {quoted(levels[0].label)}. Choose another column, or write a '
            'condition such as "weight < 2500".'
        )
    fractions = column.is_numbers and len(levels) > 2 and (values % 1 != 0).any() and not column.kind
    if not levels or len(levels) > MAX_CLASSES or fractions:
        example = f"< {values.quantile(0.1):g}" if column.is_numbers else f"= '{values.mode().sort()[0][:30]}'"
        raise InputError(
            f'The outcome "{name}" has {values.n_unique():,} different values. '
            f'Say which are the event with a condition, such as --outcome "{name} {example}".'
        )


def _two_classes(spec: OutcomeSpec, column: TypedColumn, name: str, event: Level, others: list[Level]) -> OutcomeRule:
    only_other = others[0] if len(others) == 1 else None
    return OutcomeRule(
        spec=spec,
        classes=[only_other.label if only_other else f"not {event.label}", event.label],
        keys=[only_other.keys if only_other else (), event.keys],
        rest_is_no_event=not only_other,
        event=f"{column.label or name} = {event.label}",
    )
