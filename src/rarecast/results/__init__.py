"""A study's findings: all that results.json holds, and all that its report is drawn from."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rarecast.errors import InputError
from rarecast.results.candidates import CandidateResult, Final, Recalibration, Selection
from rarecast.results.cohort import CohortSummary
from rarecast.results.description import Description
from rarecast.results.evidence import Adequacy, ControlComparisons, Evidence
from rarecast.results.explanations import Explanations
from rarecast.results.refits import Instability, LeakSign, LearningPoint, Replay, Transport
from rarecast.results.small_models import SmallModels

__all__ = ["FORMAT", "Design", "Results", "read_results", "results_json"]

FORMAT = 1


@dataclass(frozen=True)
class Design:
    """How the study was run."""

    folds: int
    repeats: int
    training_rows: int  # that the final model learned from
    held_out_rows: int | None  # with a hold-out, every figure is of these rows; the folds only calibrate and choose
    held_out_events: int | None
    settings: dict[str, Any]  # those of study.toml, with each path cut to the file's name
    versions: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Results:
    format: int = FORMAT
    simulated: bool = False
    cohort: CohortSummary
    candidates: list[CandidateResult]
    final: Final
    design: Design
    description: Description
    evidence: Evidence
    verdicts: ControlComparisons
    recalibrations: list[Recalibration]
    adequacy: Adequacy
    explanations: Explanations | None = None
    small_models: SmallModels | None = None
    selections: list[Selection] = field(default_factory=list)
    sites: Transport | None = None
    periods: Transport | None = None
    learning_curve: list[LearningPoint] = field(default_factory=list)
    instability: Instability | None = None
    leak_replay: list[Replay] | None = None
    notes: list[str] = field(default_factory=list)
    leak_signs: list[LeakSign] | None = None  # None in results from before they were sought
    counts_hidden: bool = False  # `hide_below` has been applied to all of the above

    @property
    def suspected_leaks(self) -> list[str]:
        """The predictors that carry any sign of a leak."""
        return list(dict.fromkeys(name for sign in self.leak_signs or () for name in sign.columns))


def results_json(results: Results) -> bytes:
    return _adapter().dump_json(results, indent=1)


def read_results(path: Path) -> Results:
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["format"]) != FORMAT:
            raise InputError(f"{path} has format {version}, and this rarecast reads format {FORMAT}. Upgrade rarecast.")
        return _adapter().validate_python(stored)
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}. Name the folder of a finished study.") from error
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, ValidationError) as error:
        raise InputError(f"{path} is damaged, or is not the results of a study. Run the study again.") from error


@cache
def _adapter() -> TypeAdapter[Results]:
    return TypeAdapter(Results)
