"""A study's findings: all that results.json holds, and all that its report is drawn from."""

import json
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rarecast.cohort.description import Description
from rarecast.cohort.summary import CohortSummary
from rarecast.cohort.summary_hiding import hidden_in_words, hidden_summary
from rarecast.compare.enough import Adequacy, Instability, LearningPoint
from rarecast.compare.evidence import Evidence
from rarecast.compare.findings import CandidateResult, Final
from rarecast.compare.hiding import hidden_candidate, hidden_evidence, hidden_final, hidden_transport
from rarecast.compare.leak_signs import LeakSign
from rarecast.compare.recalibrations import Recalibration
from rarecast.compare.replay import Replay
from rarecast.compare.selections import Selection
from rarecast.compare.transport import Transport
from rarecast.compare.verdict import Verdicts
from rarecast.errors import InputError
from rarecast.explain.explanations import Explanations
from rarecast.explain.hiding import hidden_explanations, hidden_small_models
from rarecast.explain.small import SmallModels

__all__ = ["FORMAT", "Design", "Results", "read_results", "results_json", "with_counts_hidden"]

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
    verdicts: Verdicts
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


def with_counts_hidden(results: Results) -> Results:
    """Apply `hide_below` to the results themselves, so that every file that is drawn from them follows.

    Table 1 and the groups of risk are made with their small counts already hidden.
    """
    below, cohort, design = results.description.hide_below, results.cohort, results.design
    if below <= 1 or results.counts_hidden:
        return results
    judged_events = cohort.events if design.held_out_events is None else design.held_out_events
    learned_from = design.training_rows, cohort.events - (design.held_out_events or 0)
    return replace(
        results,
        cohort=hidden_summary(cohort, below),
        candidates=[hidden_candidate(each, cohort.classes, below) for each in results.candidates],
        final=hidden_final(results.final, below),
        evidence=hidden_evidence(results.evidence, judged_events, below),
        explanations=results.explanations and hidden_explanations(results.explanations, below),
        small_models=results.small_models and hidden_small_models(results.small_models, *learned_from, below),
        sites=results.sites and hidden_transport(results.sites, cohort.rows, cohort.events, below),
        periods=results.periods and hidden_transport(results.periods, cohort.rows, cohort.events, below),
        learning_curve=[each for each in results.learning_curve if each.events >= below],
        notes=[hidden_in_words(each, below) for each in results.notes],
        counts_hidden=True,
    )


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
