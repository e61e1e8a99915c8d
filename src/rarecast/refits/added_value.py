"""Measure what some predictors add to the rest, by refitting the final candidate without them on the same splits."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from rarecast.results.refits import AddedValue
from rarecast.selection.candidates import Candidate
from rarecast.selection.final_model import FinalModel
from rarecast.selection.fitted import FittedCandidate, NotFitted
from rarecast.selection.validator import Validator
from rarecast.stats.predictions import Predictions, draw_together

__all__ = ["added_by_words", "added_value"]

_METRICS = ("auroc", "log_loss", "brier")
_MOST_TEXTS, _MOST_ROWS = 3, 20_000  # for each text to be left out alone too, which means learning the others again


def added_by_words(validator: Validator, final: FinalModel) -> list[AddedValue]:
    """Measure what the final model's text adds, what its codes add, and in a small study what each text adds."""
    return [added_value(validator, final.winner, inputs) for inputs in _sets_of_words(validator, final)]


def _sets_of_words(validator: Validator, final: FinalModel) -> Iterator[list[int]]:
    predictors, offered = validator.data.predictors, final.winner.candidate.plan.preparing.inputs
    used = {predictors[each].kind for each in final.function.inputs()}
    for kind in ("text", "code"):
        if kind in used and (own := [each for each in offered if predictors[each].kind == kind]):
            yield own
            if kind == "text" and 1 < len(own) <= _MOST_TEXTS and len(validator.data.x) <= _MOST_ROWS:
                yield from ([each] for each in own)


def added_value(validator: Validator, winner: FittedCandidate, inputs: Collection[int]) -> AddedValue:
    """Compare the winner with itself refitted and recalibrated without `inputs`, which are columns of the matrix.

    If it has no other predictor, it is compared with giving everyone the event rate.
    """
    predictors = [validator.data.predictors[each] for each in inputs]
    names, labels = [each.name for each in predictors], [each.label for each in predictors]
    members = [_without(each.candidate, inputs) for each in winner.weighted_members()]
    has_others = bool(members[0].plan.preparing.inputs)
    if has_others:
        blend = [replace(winner.candidate, members=tuple(members))] if len(members) > 1 else []
        attempts = validator.cross_validate([*members, *blend], "Measuring what predictors add")
        if isinstance(refitted := attempts[-1], NotFitted):
            reason = next(each.reason for each in attempts if isinstance(each, NotFitted))
            return AddedValue(names, labels, has_others, {}, {}, {}, reason)
        reduced = refitted.predictions.where_scored_by(winner.predictions)
    else:
        reduced = _event_rate(validator, winner.predictions)
    full = winner.predictions.where_scored_by(reduced)
    draw_together([full, reduced], _METRICS, validator.queue.map)
    differences = {name: each.difference for name, each in full.minus(reduced, _METRICS).items()}
    return AddedValue(names, labels, has_others, full.estimates(_METRICS), reduced.estimates(_METRICS), differences)


def _without(candidate: Candidate, inputs: Collection[int]) -> Candidate:
    how = candidate.plan.preparing
    units = how.units and tuple(each for each in how.units if each[0] not in inputs)
    how = replace(how, inputs=tuple(each for each in how.inputs if each not in inputs), units=units)
    return replace(candidate, plan=replace(candidate.plan, preparing=how))


def _event_rate(validator: Validator, tested: Predictions) -> Predictions:
    """Give every tested row the training rows' event rate. Each fold's own rate would put the AUROC under 0.5."""
    outcome = validator.data.outcome.take(validator.splits.training_rows)
    rates = np.average(outcome.events, axis=0, weights=outcome.judge_weights)
    return tested.with_risk(np.where(np.isnan(tested.risk), np.nan, rates).astype(tested.risk.dtype))
