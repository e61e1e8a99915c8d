"""How a written study.toml names its files. It is meant for sharing, so it holds no absolute path or user's name."""

import json
import os
from pathlib import Path
from typing import TypeVar

from rarecast.spec.data import DataSpec

__all__ = ["PLACES", "path_from", "with_private_paths", "with_shared_paths"]

PLACES = ".rarecast-places.json"
"""A hidden file beside study.toml, with the full paths of the files that study.toml gives by name alone."""

AnySpec = TypeVar("AnySpec", bound=DataSpec)


def path_from(folder: Path, file: str) -> str:
    """Give the file's path relative to `folder`, or from ~ where a relative path would reveal the user's name.

    It is absolute only on Windows, for a file on another drive.
    """
    path, folder, home = Path(file).resolve(), folder.resolve(), _home()
    if home and path.is_relative_to(home) and not folder.is_relative_to(home):
        return f"~/{path.relative_to(home).as_posix()}"
    if path.anchor != folder.anchor:
        return path.as_posix()
    return Path(os.path.relpath(path, folder)).as_posix()


def with_shared_paths(spec: AnySpec, folder: Path) -> tuple[AnySpec, dict[str, str]]:
    """Make the spec's paths relative to `folder`, or bare names if far from it. Also map those names to full paths."""
    places: dict[str, str] = {}

    def shared(file: str) -> str:
        path = Path(file).resolve()
        if _is_near(path, folder.resolve()):
            return path_from(folder, file)
        name = path.name
        if places.get(name, str(path)) != str(path):
            name = f"{len(places) + 1}/{name}"
        places[name] = str(path)
        return name

    return spec.with_paths(shared), places


def with_private_paths(spec: AnySpec, folder: Path) -> AnySpec:
    """Put back the full paths that were kept beside the study.toml in `folder`, where those files still exist."""
    try:
        places = {str(folder / name): Path(path) for name, path in json.loads((folder / PLACES).read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return spec
    return spec.with_paths(lambda file: str(places[file]) if file in places and places[file].is_file() else file)


def _home() -> Path | None:
    home = Path(os.path.expanduser("~"))  # noqa: PTH111, since Path.home() raises for a user without one
    return home.resolve() if home.is_absolute() and home.name else None


def _is_near(path: Path, folder: Path) -> bool:
    """Whether `path` is in the same project as `folder`, so that a relative path reveals no home folder's name."""
    common = next((each for each in (folder, *folder.parents) if each in path.parents), None)
    if common is None or common == path.parent:
        return common is not None
    home = _home()
    if home and (common in home.parents or home.name in path.parent.relative_to(common).parts):
        return False
    return common.name.lower() not in ("", "home", "users")
