"""The failures that callers tell apart. Any other exception is a bug."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

__all__ = ["OUT_OF_TIME", "CannotFitError", "InputError", "NotApplicableError", "concerning", "first_few", "nearest"]

OUT_OF_TIME = "The time budget ran out before it was fitted."


class InputError(ValueError):
    """A problem with the user's files or settings. The message says where it is and what to do.

    Where they are known, `setting` is the key of study.toml to change, such as "columns.age.min", or else the
    function's argument. `column` is the table's column, and `row` is the row as the user sees it in the file.
    """

    def __init__(
        self, message: str, *, setting: str | None = None, column: str | None = None, row: int | None = None
    ) -> None:
        super().__init__(message)
        self.setting, self.column, self.row = setting, column, row


class CannotFitError(Exception):
    """A method failed on these training rows. Its candidate is listed as failed and the study goes on."""


class NotApplicableError(CannotFitError):
    """A method does not apply to this table. Its candidate is listed as skipped."""


@contextmanager
def concerning(*, setting: str | None = None, column: str | None = None) -> Iterator[None]:
    """Attach this setting and column to any InputError raised in the `with` block that lacks its own."""
    try:
        yield
    except InputError as error:
        error.setting, error.column = error.setting or setting, error.column or column
        raise


def nearest(name: str, known: Iterable[str]) -> str:
    """Suggest, in a sentence, the known name closest to `name`, or else list the first few."""
    by_lower_case = {each.casefold(): each for each in known}
    if close := get_close_matches(name.casefold(), by_lower_case, n=1):
        return f'Did you mean "{by_lower_case[close[0]]}"?'
    names = list(by_lower_case.values())
    return f"Choose from: {first_few(names, 20)}." if names else "There are none to choose from."


def first_few(items: Sequence[str], most: int, separator: str = ", ") -> str:
    """List up to `most` items for a message, as in "a, b and 3 more"."""
    return separator.join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")
