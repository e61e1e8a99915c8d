"""A finished study, as Python sees it."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from rarecast.api.folder import check_folder, staged
from rarecast.api.outputs import OUTPUT_NAMES, write_outputs, write_spec
from rarecast.results import Results
from rarecast.spec.study import Spec
from rarecast.study import Finished

__all__ = ["Studies", "Study"]


@dataclass(frozen=True)
class Study:
    results: Results
    finished: Finished
    extra_files: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, finished: Finished, *, extra_files: dict[str, str]) -> Self:
        return cls(finished.results, finished, extra_files)

    def summary(self) -> str:
        return f"{self.results.final.id}: {self.results.final.metrics['auroc']}"

    def save(self, folder: str | os.PathLike[str], *, inputs: Collection[Path] = ()) -> None:
        check_folder(Path(folder), OUTPUT_NAMES, inputs=inputs)
        with staged(Path(folder)) as staging:
            write_outputs(self.finished, staging, Path(folder))
            for name, text in self.extra_files.items():
                (staging / name).write_text(text, encoding="utf-8")


class Studies(Mapping[str, Study]):
    """One study for each outcome."""

    def __init__(self, studies: dict[str, Study], spec: Spec) -> None:
        self._studies, self._spec = studies, spec

    def __getitem__(self, outcome: str) -> Study:
        return self._studies[outcome]

    def __iter__(self) -> Iterator[str]:
        return iter(self._studies)

    def __len__(self) -> int:
        return len(self._studies)

    def summary(self) -> str:
        return "\n\n".join(study.summary() for study in self.values())

    def save(self, folder: str | os.PathLike[str], *, inputs: Collection[Path] = ()) -> None:
        check_folder(Path(folder), OUTPUT_NAMES, inputs=inputs)
        with staged(Path(folder)) as staging:
            write_spec(self._spec, staging, Path(folder))
            for name, study in zip(_folder_names(self), self.values(), strict=True):
                (staging / name).mkdir()
                write_outputs(study.finished, staging / name, Path(folder) / name)


def _folder_names(outcomes: Collection[str]) -> list[str]:
    names = [re.sub(r"[^\w-]+", "_", outcome).strip("_")[:60] or "outcome" for outcome in outcomes]
    distinct = len({name.casefold() for name in names} - {"figures"}) == len(names)
    return names if distinct else [f"{number}_{name}" for number, name in enumerate(names, 1)]
