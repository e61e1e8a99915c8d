"""The file that `score --out` writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import IO

from rarecast.api.folder import writing
from rarecast.errors import InputError

__all__ = ["scores_file"]

_NOT_CSV = {".parquet", ".xlsx", ".xls", ".json", ".gz", ".zip", ".rarecast", ".toml", ".html", ".docx"}


@contextmanager
def scores_file(path: Path, inputs: list[Path]) -> Iterator[IO[bytes]]:
    """The file appears whole, or not at all."""
    with writing(path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Name a file for the risks, such as risks.csv.")
        if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
            raise InputError(f"{path} is an input, and the risks would replace it. Choose another name.")
        if path.suffix.lower() in _NOT_CSV:
            raise InputError(f"The risks are written as CSV, so {path.name} would mislead. End its name with .csv.")
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".rarecast-{token_hex(8)}.partial")
        try:
            with partial.open("xb") as stream:
                if path.exists():
                    partial.chmod(path.stat().st_mode)
                yield stream
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
