"""A finished study, as Python sees it."""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from rarecast.api.load import Model, load
from rarecast.api.reported import Reported
from rarecast.errors import InputError
from rarecast.evidence.conclusions import conclusions_of
from rarecast.output.earlier import Subject, data_in, refuse_other_study, subject_of
from rarecast.output.files import OUTPUT_NAMES, write_findings, write_report, write_spec
from rarecast.output.folder import check_folder, staged
from rarecast.output.package import package
from rarecast.output.study_file import read_study
from rarecast.output.tidy_tables import StudyTables
from rarecast.output.training_rows import TRAINING_ROWS
from rarecast.report.blocks import Report
from rarecast.report.development import outcomes_report, study_report, study_summary
from rarecast.report.html import report_html
from rarecast.report.numbers import metric
from rarecast.results import FORMAT, Results
from rarecast.spec.settings import Spec
from rarecast.workflows.develop import Development

__all__ = ["Studies", "Study", "folder_names"]

_FINDINGS = ("results.json", "predictions.csv", "model.rarecast", "calculator.html", TRAINING_ROWS)


class Study(StudyTables, Reported):
    """Its tables are polars frames, and it and its figures display in a notebook."""

    def __init__(
        self, results: Results, source: Development | Path, extra_files: Mapping[str, str] | None = None
    ) -> None:
        """`source` is the run itself, or the folder that it was written to."""
        super().__init__(replace(results, conclusions=conclusions_of(results)))
        self._source, self._extra_files = source, extra_files or {}

    @property
    def finished(self) -> Development:
        if isinstance(self._source, Path):
            raise InputError("A reopened study does not have its patients' rows. Run it again to get them.")
        return self._source

    @cached_property
    def model(self) -> Model:
        """The final model, as `rarecast.load` gives it."""
        return load(self._source) if isinstance(self._source, Path) else Model(package(self._source))

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """Each row's out-of-fold or hold-out risks. It is the one table that lists patients."""
        if not isinstance(self._source, Path):
            return self._source.predictions
        if not (path := self._source / "predictions.csv").is_file():
            raise InputError(f"{path} is not there. Run the study again to get its predictions.")
        return pl.read_csv(path, infer_schema_length=None)

    def _make_report(self) -> Report:
        return study_report(self.results)

    def summary(self) -> str:
        return study_summary(self.results)

    def save(self, folder: str | os.PathLike[str], *, inputs: Collection[Path] = ()) -> None:
        """All the study's files. Nothing of anyone else's in the folder is replaced, nor any other study."""
        target = Path(folder).expanduser()
        check_folder(target, OUTPUT_NAMES, inputs=inputs)
        source = self._source if isinstance(self._source, Path) else self._source.spec
        refuse_other_study(target, _subject([self.results], source))
        with staged(target, OUTPUT_NAMES) as staging:
            self.write_findings(staging, target)
            self.write_report(staging)

    def write_findings(self, staging: Path, destination: Path) -> None:
        if isinstance(self._source, Path):
            for path in filter(Path.is_file, (self._source / name for name in _FINDINGS)):
                shutil.copyfile(path, staging / path.name)
            _copy_spec(self._source, staging, destination)
        else:
            write_findings(self._source, staging, destination)
        for name, text in self._extra_files.items():
            (staging / name).write_text(text, encoding="utf-8")

    def write_report(self, staging: Path) -> None:
        write_report(self.report, self.results, staging)

    def __repr__(self) -> str:
        final = self.results.final
        auroc = metric("auroc", final.metrics["auroc"])
        return f"<rarecast study of {self.results.cohort.outcome}: {final.id}, AUROC {auroc}>"


class Studies(Mapping[str, Study], Reported):
    """One study for each outcome."""

    def __init__(self, studies: dict[str, Study], source: Spec | Path) -> None:
        self._studies, self._source = studies, source

    def __getitem__(self, outcome: str) -> Study:
        return self._studies[outcome]

    def __iter__(self) -> Iterator[str]:
        return iter(self._studies)

    def __len__(self) -> int:
        return len(self._studies)

    @property
    def metrics(self) -> pl.DataFrame:
        """Those of each study, with its outcome."""
        frames = (study.metrics.select(pl.lit(name).alias("outcome"), pl.all()) for name, study in self.items())
        return pl.concat(frames, how="vertical_relaxed")

    def _make_report(self) -> Report:
        return outcomes_report({folder: study.results for folder, study in self._by_folder.items()})

    def summary(self) -> str:
        return "\n\n\n".join(study.summary() for study in self.values())

    def save(self, folder: str | os.PathLike[str], *, inputs: Collection[Path] = ()) -> None:
        """A folder for each outcome, and a summary above them."""
        target = Path(folder).expanduser()
        check_folder(target, OUTPUT_NAMES, inputs=inputs)
        refuse_other_study(target, _subject([study.results for study in self.values()], self._source))
        with staged(target, OUTPUT_NAMES) as staging:
            self.write_report(staging)
            for name, study in self._by_folder.items():
                study.write_findings(staging / name, target / name)
            if isinstance(self._source, Path):
                _copy_spec(self._source, staging, target)
            else:
                write_spec(self._source, staging, target)
            (staging / "results.json").write_bytes(self._summary_json())

    def write_report(self, staging: Path) -> None:
        (staging / "report.html").write_bytes(report_html(self.report).encode())
        for name, study in self._by_folder.items():
            (staging / name).mkdir()
            study.write_report(staging / name)

    @property
    def _by_folder(self) -> dict[str, Study]:
        return dict(zip(folder_names(self), self.values(), strict=True))

    def _summary_json(self) -> bytes:
        outcomes = {
            name: {"folder": folder, "cohort": asdict(study.results.cohort), "final": asdict(study.results.final)}
            for name, (folder, study) in zip(self, self._by_folder.items(), strict=True)
        }
        return json.dumps({"format": FORMAT, "outcomes": outcomes}, indent=1, ensure_ascii=False).encode()

    def __repr__(self) -> str:
        return f"<rarecast studies of {', '.join(self)}>"


def folder_names(outcomes: Collection[str]) -> list[str]:
    names = [re.sub(r"[^\w-]+", "_", outcome).strip("_")[:60] or "outcome" for outcome in outcomes]
    distinct = len({name.casefold() for name in names} - {"figures"}) == len(names)
    return names if distinct else [f"{number}_{name}" for number, name in enumerate(names, 1)]


def _subject(results: list[Results], source: Spec | Path) -> Subject:
    return subject_of(
        [each.cohort for each in results],
        data=data_in(source) if isinstance(source, Path) else source.data,
        sheet=results[0].design.spec.sheet,
        simulated=results[0].simulated,
    )


def _copy_spec(home: Path, staging: Path, destination: Path) -> None:
    """Written afresh, since its paths start at its own folder."""
    if (path := home / "study.toml").is_file():
        write_spec(read_study(path, {}), staging, destination)
