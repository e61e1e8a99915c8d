"""The file that `score --out` writes."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from rarecast.errors import InputError
from rarecast.output.folder import writing
from rarecast.output.leftovers import abandoned, own_mark

__all__ = ["scores_file"]

_NOT_CSV = {".parquet", ".xlsx", ".xls", ".json", ".gz", ".zip", ".rarecast", ".toml", ".html", ".docx"}
# An identifier, then only what scoring writes: a column that the user has added would be lost.
_HEADER = re.compile(r"[^,]*,risk,flagged(,risk:[^,]*|,likeliest)*,reason(,main_reason_\w+|,note)*")
_LONGEST_HEADER = 100_000  # characters


@contextmanager
def scores_file(path: Path, inputs: list[Path]) -> Iterator[IO[bytes]]:
    """Open a file for the scores. It appears whole or not at all, and replaces only an earlier file of scores."""
    with writing(path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Name a file for the risks, such as risks.csv.", setting="out")
        if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
            raise InputError(f"{path} is an input, and the risks would replace it. Choose another name.", setting="out")
        if path.suffix.lower() in _NOT_CSV:
            raise InputError(
                f"The risks are written as CSV, so {path.name} would mislead. End its name with .csv.", setting="out"
            )
        if path.exists() and path.stat().st_size and not _holds_scores(path):
            raise InputError(
                f"{path} exists and is not a file of scores, so it is not replaced. Name another file with --out.",
                setting="out",
            )
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        for leftover in abandoned(path.parent, ".rarecast-*.partial"):
            with suppress(OSError):  # it may be another user's
                leftover.unlink()
        partial = path.with_name(f".rarecast-{own_mark()}.partial")
        try:
            with partial.open("xb") as stream:
                if path.exists():
                    partial.chmod(path.stat().st_mode)
                yield stream
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _holds_scores(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(_LONGEST_HEADER)
    return bool(_HEADER.fullmatch(",".join(name.replace(",", " ") for name in next(csv.reader([header]), []))))
