"""The times for which risks are asked of a time-to-event model."""

import re
from collections.abc import Iterable

from rarecast.errors import InputError
from rarecast.model.saved import SavedModel

__all__ = ["Times", "checked_times"]

Times = str | float | Iterable[str | float]
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)


def checked_times(saved: SavedModel, at: Times, setting: str = "at") -> list[tuple[str, float]]:
    """Read times, each as it was typed and as a number. Refuse any for which the model gives no risk."""
    timing, card = saved.function.timing, saved.card
    if timing is None:
        raise InputError(
            f"This model gives one risk, of {card.event}, and has no other times. Leave out --{setting}, or run its "
            "study again with --follow-up and --horizon.",
            setting=setting,
        )
    latest = float(timing.ends[-1])
    advice = f"The model gives risks by times from 0 to {latest:.10g}, in {card.unit_in_words}."
    given = at.split(",") if isinstance(at, str) else at if isinstance(at, Iterable) else [at]
    typed = [str(each).strip() for each in given]
    if not any(typed):
        raise InputError(f"--{setting} needs a time. {advice}", setting=setting)
    for text in typed:
        if not _NUMBER.fullmatch(text):
            raise InputError(f'--{setting}: "{text}" is not a number. {advice}', setting=setting)
        if float(text) < 0:
            raise InputError(f"--{setting}: {text} is negative. {advice}", setting=setting)
        if float(text) > latest:
            problem = "too few of the study's patients were followed that long"
            raise InputError(f"--{setting}: {text} is too late, since {problem}. {advice}", setting=setting)
    return [(text, float(text)) for text in typed]
