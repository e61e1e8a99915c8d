"""The files of a finished study."""

import os
from pathlib import Path

from rarecast.results import results_json
from rarecast.spec.study import Spec
from rarecast.spec.toml import study_text
from rarecast.study import Finished

__all__ = ["OUTPUT_NAMES", "write_outputs", "write_spec"]

OUTPUT_NAMES = (
    "report.html",
    "report.docx",
    "results.json",
    "tables.xlsx",
    "study.toml",
    "model.rarecast",
    "calculator.html",
    "predictions.csv",
)


def write_outputs(finished: Finished, staging: Path, destination: Path) -> None:
    """Into `staging`, from where the files will move to `destination`."""
    (staging / "results.json").write_bytes(results_json(finished.results))
    finished.predictions.write_csv(staging / "predictions.csv")
    write_spec(finished.spec, staging, destination)


def write_spec(spec: Spec, staging: Path, destination: Path) -> None:
    """A file in the project that holds the output folder gets a relative path, so the project can be moved."""
    home = destination.resolve()

    def from_home(name: str) -> str:
        path = Path(name).resolve()
        return Path(os.path.relpath(path, home) if home.parent in path.parents else path).as_posix()

    (staging / "study.toml").write_text(study_text(spec.with_paths(from_home)), encoding="utf-8")
