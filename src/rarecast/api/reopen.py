"""`rarecast.open_study`, and drawing a finished study's report again without fitting anything."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from rarecast.api.study import Studies, Study, folder_names
from rarecast.output.folder import staged
from rarecast.output.study_file import read_paper
from rarecast.results import read_results

__all__ = ["open_study", "redraw"]


def open_study(folder: str | os.PathLike[str]) -> Study | Studies:
    """The study that was written to this folder. Its [paper] is taken from the study.toml there, as that now stands."""
    home = _home(folder)
    paper = _paper(home / "study.toml")
    if outcomes := _outcomes(home / "results.json"):
        pairs = zip(outcomes, folder_names(outcomes), strict=True)
        return Studies({outcome: _opened(home / name, paper) for outcome, name in pairs}, home)
    return _opened(home, paper)


def redraw(folder: str | os.PathLike[str]) -> Path:
    """Writes the reports, tables and figures again, and returns the path of report.html."""
    home = _home(folder)
    study = open_study(home)
    with staged(home, ()) as staging:
        study.write_report(staging)
    return home / "report.html"


def _home(folder: str | os.PathLike[str]) -> Path:
    """One of the study's files stands for its folder."""
    path = Path(folder).expanduser().absolute()
    return path.parent if path.is_file() else path


def _opened(home: Path, paper: dict[str, Any] | None) -> Study:
    results = read_results(home / "results.json")
    if paper is not None:
        results = replace(results, design=replace(results.design, settings=results.design.settings | {"paper": paper}))
    return Study(results, home)


def _paper(path: Path) -> dict[str, Any] | None:
    return read_paper(path).model_dump() if path.is_file() else None


def _outcomes(path: Path) -> list[str]:
    """Those under a summary. Whatever is wrong with any other file, `read_results` will say."""
    try:
        return list(json.loads(path.read_bytes())["outcomes"].keys())
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return []
