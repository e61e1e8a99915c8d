"""Refuses column names that were decoded with the wrong code page. It suggests an `encoding`, but never applies one."""

import re
from collections.abc import Sequence
from contextlib import suppress

from rarecast.errors import InputError
from rarecast.tables.cells import find_name, fold, quoted
from rarecast.tables.raw import RawTable

__all__ = ["refuse_garbled_names"]

_CODE_PAGES = (
    *("utf-8", "gbk", "cp932", "cp949", "big5", "cp874"),
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp866", "koi8-r", "cp850", "mac-roman"),
)
_EXAMPLES = "cp1251 for Cyrillic, cp1250 for Central European, gbk for Chinese, cp932 for Japanese or cp949 for Korean"


def refuse_garbled_names(
    table: RawTable, wanted: Sequence[str], *, read_as: str | None, is_chosen: bool, is_for_model: bool
) -> None:
    """Stop if the names were decoded wrongly. `read_as` is the encoding, and `is_chosen` says the user set it."""
    foreign = [name for name in table.columns if not name.isascii()]
    absent = [text for text in wanted if not find_name(text, table.columns)]
    if not foreign or (is_for_model and not absent):
        return
    is_unicode = (read_as or "").startswith("utf")
    for name in foreign:
        if found := _meant(name, absent, "cp1252" if is_unicode else read_as or "cp1252"):
            advice = (
                "It was saved that way, so `encoding` cannot mend it: export the table again."
                if is_unicode
                else f"Set `encoding`: --set encoding={found[1]}."
            )
            raise InputError(
                f"{table.source} has a garbled column name: {quoted(name)} stands for {quoted(found[0])}. {advice}",
                setting="encoding",
                column=name,
            )
    garbled = [name for name in foreign if _is_mostly_foreign(name)]
    is_sure = len(garbled) > 1 or any(re.search(r"[^\x00-\x7f]{4}", name) for name in garbled)
    if read_as and not is_unicode and not is_chosen and is_sure:
        raise InputError(
            f"{table.source} is not Unicode, and as Western European text its column names are garbled, such as "
            f"{quoted(garbled[0])}. Save it as CSV UTF-8, or set `encoding`, as in --set encoding=cp1251. Use "
            f"{_EXAMPLES}; or cp1252 if the names are right.",
            setting="encoding",
            column=garbled[0],
        )


def _meant(name: str, absent: list[str], read_as: str) -> tuple[str, str] | None:
    """Find a code page in which `name` reads as a name in `absent`. Give that reading and the page, or None."""
    texts = [fold(text) for text in absent if not text.isascii() and fold(name) not in fold(text)]
    for page in _CODE_PAGES if texts else ():
        with suppress(UnicodeError):
            meant = name.encode(read_as).decode(page)
            if any(re.search(rf"(?<!\w){re.escape(fold(meant))}(?!\w)", text) for text in texts):
                return meant, page
    return None


def _is_mostly_foreign(name: str) -> bool:
    """Whether a name is mostly accented letters, as other scripts become when read as Western European."""
    for word in re.split(r"[ _,()]+", name):
        foreign = sum(not letter.isascii() for letter in word)
        if foreign >= 3 and foreign > 0.6 * len(word):
            return True
    return False
