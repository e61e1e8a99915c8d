"""Writes the files of a finished study."""

import json
from pathlib import Path

import numpy as np

from rarecast.calculator.page import calculator_html
from rarecast.figures.picture import styled
from rarecast.model.file import save_model
from rarecast.output.earlier import with_earlier_paper
from rarecast.output.package import package
from rarecast.output.paths import PLACES, with_shared_paths
from rarecast.output.tidy_tables import StudyTables
from rarecast.output.training_rows import TRAINING_ROWS, fingerprints_of
from rarecast.report.blocks import Report
from rarecast.report.columns import TableColumn
from rarecast.report.html import report_html
from rarecast.report.manuscript import manuscript
from rarecast.results import Results, results_json
from rarecast.spec.settings import Spec
from rarecast.spec.toml import study_text
from rarecast.workflows.develop import Development

__all__ = ["OUTPUT_NAMES", "write_findings", "write_report", "write_spec"]

OUTPUT_NAMES = (
    "report.html",
    "report.docx",
    "results.json",
    "tables.xlsx",
    "study.toml",
    "model.rarecast",
    "calculator.html",
    "predictions.csv",
    PLACES,
    TRAINING_ROWS,
)


def write_findings(finished: Development, staging: Path, destination: Path) -> None:
    """Write every file but the report into `staging`, from where they will move to `destination`."""
    (staging / "results.json").write_bytes(results_json(finished.results))
    finished.predictions.write_csv(staging / "predictions.csv")
    np.save(staging / TRAINING_ROWS, fingerprints_of(finished))
    write_spec(finished.spec, staging, destination)
    saved = package(finished)
    save_model(saved, staging / "model.rarecast")
    (staging / "calculator.html").write_bytes(calculator_html(saved).encode())


def write_report(report: Report, results: Results, staging: Path) -> None:
    from rarecast.report.word import report_docx
    from rarecast.report.workbook import workbook

    (folder := staging / "figures").mkdir()
    with styled():
        for figure in report.figures:
            (folder / f"{figure.key}.svg").write_bytes(figure.picture.svg)
            (folder / f"{figure.key}.png").write_bytes(figure.picture.png)
    (staging / "report.html").write_bytes(report_html(report).encode())
    (staging / "report.docx").write_bytes(report_docx(manuscript(report, results)))
    metrics = [TableColumn(each.name, each.to_list()) for each in StudyTables(results).metrics]
    caption = "Every metric with its 95% interval: the final model's, then each candidate's calibrated and raw ones."
    (staging / "tables.xlsx").write_bytes(workbook(report, {"All metrics": (caption, metrics)}))


def write_spec(spec: Spec, staging: Path, destination: Path) -> None:
    """Write study.toml, with paths that start at `destination` and any [paper] text that is there already."""
    spec = with_earlier_paper(spec, destination).model_copy(update={"out": None})
    shared, places = with_shared_paths(spec, destination)
    (staging / "study.toml").write_text(study_text(shared), encoding="utf-8")
    if places:
        (staging / PLACES).write_text(json.dumps(places, indent=1))
