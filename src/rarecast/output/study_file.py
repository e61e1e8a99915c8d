"""Reads a study.toml from disk."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rarecast.errors import InputError
from rarecast.output.paths import with_private_paths
from rarecast.spec.paper import PaperSpec
from rarecast.spec.settings import Spec, checked
from rarecast.spec.toml import parse_study, parse_toml
from rarecast.tables.text_file import encoding_of

__all__ = ["read_paper", "read_study"]


_MOST_BYTES = 10_000_000


def read_study(path: Path, overrides: Mapping[str, Any]) -> Spec:
    return with_private_paths(parse_study(_text_of(path), path, overrides), path.parent)


def read_paper(path: Path) -> PaperSpec:
    """Read a study file's [paper], whatever else the file says."""
    given = parse_toml(_text_of(path), str(path)).get("paper", {})
    paper: PaperSpec = checked(PaperSpec, given if isinstance(given, dict) else {}, source=f"{path}, [paper]")
    return paper


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    if len(content) > _MOST_BYTES or (encoding := encoding_of(content)) is None:
        raise InputError(f"{path.name} is not a study file. Save it as UTF-8 text of under 10 MB.")
    return content.decode(encoding).removeprefix("\ufeff")
