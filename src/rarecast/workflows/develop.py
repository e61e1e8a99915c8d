"""The whole study of one cohort, from its candidates to its findings."""

import platform
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import polars as pl

from rarecast.cohort.cohort import Cohort
from rarecast.cohort.description import describe_cohort
from rarecast.cohort.summary_hiding import check_class_sizes
from rarecast.engine.queue import Queue
from rarecast.evidence.controls import judge_against_controls
from rarecast.evidence.gather import gather_evidence
from rarecast.evidence.hiding import with_counts_hidden
from rarecast.evidence.sample_size import adequacy
from rarecast.explain.explanations import explain
from rarecast.model.links import no_event_of
from rarecast.model.pipeline import RiskFunction
from rarecast.refits.leak_replay import replay_leak
from rarecast.refits.leak_signs import find_leak_signs
from rarecast.refits.sites_and_periods import across_sites, over_time
from rarecast.refits.stability import instability, learning_curve
from rarecast.results import Design, Results
from rarecast.selection.candidate_results import candidate_results, final_result, raw_scorecards
from rarecast.selection.candidates import Foreign, list_candidates, with_methods_named
from rarecast.selection.contest import Contest, hold_contest
from rarecast.selection.out_of_fold import out_of_fold_table
from rarecast.selection.recalibrations import compare_recalibrations
from rarecast.selection.selected_predictors import summarise_selections
from rarecast.selection.small_models import make_small, small_candidates
from rarecast.spec.settings import MACHINE_KEYS, Spec

__all__ = ["Development", "develop"]

_LIBRARIES = ("rarecast", "numpy", "scipy", "polars", "numba", "scikit-learn", "imbalanced-learn")


@dataclass(frozen=True)
class Development:
    results: Results
    model: RiskFunction
    predictions: pl.DataFrame
    spec: Spec  # with every default written in
    cohort: Cohort


def develop(cohort: Cohort, spec: Spec, queue: Queue, foreign: Foreign, *, simulated: bool = False) -> Development:
    check_class_sizes(cohort.summary.classes, spec.hide_below)
    spec, notes = with_methods_named(spec, cohort, foreign)
    candidates, small_ones = list_candidates(spec, cohort, foreign), small_candidates(spec, cohort)
    queue.progress.begin("Describing the cohort")
    description = describe_cohort(cohort, rates_by=spec.rates_by, hide_below=spec.hide_below)

    full = hold_contest(cohort, spec, candidates, queue)
    small, contest = make_small(full, small_ones) if small_ones else (None, full)
    queue.progress.begin("Weighing the evidence")
    raw_cards = raw_scorecards(contest)
    verdicts = judge_against_controls(contest, raw_cards)
    final = final_result(contest)
    if small is not None:  # the notes on how the full model was chosen are not about one saved in its place
        final = replace(final, notes=(*(() if small.saved else final.notes), *small.notes))
    explanations, recalibrations = queue.both(
        lambda: explain(contest, verdicts.rebalancing) if spec.explain else None,
        lambda: compare_recalibrations(contest),
    )

    results = Results(
        simulated=simulated,
        cohort=cohort.summary,
        description=description,
        design=_design(contest),
        candidates=candidate_results(contest, raw_cards),
        final=final,
        verdicts=verdicts,
        evidence=gather_evidence(contest),
        recalibrations=recalibrations,
        adequacy=adequacy(contest),
        selections=summarise_selections(full),
        explanations=explanations,
        small_models=small,
        sites=across_sites(contest, spec.site) if spec.site else None,
        periods=over_time(contest, spec.time) if spec.time else None,
        learning_curve=learning_curve(contest) if spec.learning_curve else [],
        instability=instability(contest, spec.instability) if spec.instability else None,
        leak_replay=replay_leak(contest, raw_cards) if spec.leak_replay else None,
        notes=[*notes, *_holdout_notes(contest)],
        leak_signs=find_leak_signs(contest),
    )
    return Development(
        with_counts_hidden(results), contest.function, out_of_fold_table(contest), _as_run(contest), cohort
    )


def _holdout_notes(contest: Contest) -> list[str]:
    split = contest.layout.holdout
    unused = 0 if split is None else len(contest.cohort.outcome.y) - len(split.train) - len(split.test)
    return [f"{unused:,} training rows were left out because the hold-out has the same patient or row."] * (unused > 0)


def _as_run(contest: Contest) -> Spec:
    spec, layout = contest.spec, contest.layout
    rule, target = spec.rule
    folds = spec.folds or len(layout.splits) // layout.repeats
    return spec.model_copy(update={"folds": folds, "repeats": layout.repeats, rule: True if target is None else target})


def _design(contest: Contest) -> Design:
    layout, y = contest.layout, contest.cohort.outcome.y
    settings = (
        _as_run(contest).with_paths(lambda path: Path(path).name).model_dump(mode="json", exclude=set(MACHINE_KEYS))
    )
    versions = {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}
    if "xgboost" in (contest.spec.models or []):
        versions["xgboost"] = import_module("xgboost").__version__  # its distribution's name differs by platform
    test = None if layout.holdout is None else y[layout.holdout.test]
    no_event = no_event_of(y, len(contest.cohort.outcome.classes.labels))
    return Design(
        folds=len(layout.splits) // layout.repeats,
        repeats=layout.repeats,
        training_rows=len(layout.training_rows),
        held_out_rows=None if test is None else len(test),
        held_out_events=None if test is None else int((test != no_event).sum()),
        settings=settings,
        versions=versions,
    )
