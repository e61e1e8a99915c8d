"""Other views of what matters: shuffling a predictor in held-out rows, the gain of trees, and rebalancing's effect."""

from collections.abc import Sequence

import numpy as np

from rarecast.explain.contributions import contributions
from rarecast.explain.summaries import ranked
from rarecast.model.arrays import Floats, Integers
from rarecast.model.forms import Average, Form, OneAgainstRest, holds_rows
from rarecast.model.hazards import PeriodHazards
from rarecast.model.pipeline import RiskFunction
from rarecast.model.trees import Trees
from rarecast.recipe.predictor import Predictor
from rarecast.results.explanations import Gain, Importance, Permutation, Rankings, ShapRanking
from rarecast.selection.final_model import FinalModel
from rarecast.selection.fitted import FittedCandidate
from rarecast.selection.validator import Validator
from rarecast.stats.ranks import auroc

__all__ = ["gains", "permutation_importance", "rankings", "rows_to_explain"]

_ROWS_A_CLASS = 1000
_ROWS_SHUFFLED, _MOST_SHUFFLES = 2400, 20  # fewer rows are shuffled several times
_MOST_REBALANCERS = 3
_MOST_ROWS, _MOST_ROWS_OF_NEIGHBOURS, _FEWEST_ROWS = 500, 100, 50
_SAMPLED_CELLS = 1_500_000  # rows times columns squared, which a sampled estimate's time follows
_PREFERRED = ("xgboost", "gbm", "logistic")

_Pair = tuple[FittedCandidate, FittedCandidate]
"""A rebalanced candidate and its control."""


def permutation_importance(
    validator: Validator, winner: FittedCandidate, inputs: list[int], rng: np.random.Generator
) -> Permutation | None:
    """Measure the fall in AUROC when each predictor is shuffled, in the hold-out or else the first fold.

    None when those rows lack a class.
    """
    data, outcome, function = validator.data, validator.data.outcome, _as_tested(validator, winner)
    test = rng.permutation(validator.splits.tested[0].test)
    test = test[~np.isnan(winner.predictions.risk[0, test, 0])]
    by_class = [test[outcome.y[test] == label] for label in range(len(outcome.classes))]
    if min(map(len, by_class)) == 0 or not inputs:
        return None
    rows = np.concatenate([each[:_ROWS_A_CLASS] for each in by_class])
    weights = np.concatenate(
        [np.full(len(each[:_ROWS_A_CLASS]), max(len(each) / _ROWS_A_CLASS, 1.0)) for each in by_class]
    )
    weights *= 1 if outcome.judge_weights is None else outcome.judge_weights[rows]
    shuffles = int(np.clip(_ROWS_SHUFFLED // len(rows), 1, _MOST_SHUFFLES))

    def mean_auroc(repeated: Integers, x: Floats) -> float:
        pairs = zip(outcome.events[repeated].T, function.risk(x).T, strict=True)
        own = np.resize(weights, len(repeated))
        return float(np.mean([auroc(event, risk, own) for event, risk in pairs]))

    repeated = np.tile(rows, shuffles)
    donors = np.resize(test, len(repeated))[rng.permutation(len(repeated))]
    before = mean_auroc(rows, data.x[rows])

    def fall(place: int) -> Importance:
        x = data.x[repeated]
        x[:, place] = data.x[donors, place]
        return Importance(data.predictors[place].name, data.predictors[place].label, before - mean_auroc(repeated, x))

    falls = sorted(validator.queue.map(fall, inputs), key=lambda each: -each.value)
    return Permutation(len(rows), min(_ROWS_A_CLASS, *map(len, by_class)), shuffles, before, falls)


def gains(final: FinalModel, predictors: tuple[Predictor, ...]) -> list[Gain]:
    """Find each predictor's share of the total gain from splits, in each member that is made of trees."""
    found = []
    for fitted, member in zip(final.winner.weighted_members(), final.function.members, strict=True):
        total = np.zeros(len(predictors))
        for pipeline in member.pipelines:
            columns = pipeline.preparation.columns
            for trees in _trees(pipeline.form):
                by_column = np.bincount(trees.column, trees.gain, len(columns))  # any after `columns` are periods
                for column, gain in zip(columns, by_column, strict=False):
                    total[pipeline.inputs[list(column.sources)]] += gain / len(column.sources)
        if total.sum() > 0:
            found.append(Gain(fitted.candidate.id, ranked(total / total.sum(), predictors)))
    return found


def rankings(
    validator: Validator, winner: FittedCandidate, pairs: Sequence[_Pair], x: Floats, background: Floats
) -> Rankings | None:
    """Rank predictors by SHAP value with and without rebalancing, preferably for the winner. None if no pair suits."""
    usable = [(own, control) for own, control in pairs if _is_quick_to_explain(own)]
    if not usable:
        return None

    def preference(pair: _Pair) -> tuple[bool, int]:
        model = pair[1].candidate.plan.model
        return winner not in pair, (*_PREFERRED, model).index(model)

    control = min(usable, key=preference)[1]
    rebalanced = sorted(
        (own for own, other in usable if other is control),
        key=lambda own: (own is not winner, own.candidate.plan.rebalancing.name != "weights"),
    )

    def ranking(fitted: FittedCandidate) -> ShapRanking:
        function = _as_tested(validator, fitted)
        found = contributions(function, x[: rows_to_explain(function)], background)
        values = np.abs(np.nan_to_num(found.values)).sum(axis=(0, 2))
        shares = ranked(values / max(values.sum(), 1e-12), validator.data.predictors)
        return ShapRanking(fitted.candidate.id, fitted.candidate.plan.rebalancing.name, shares)

    return Rankings(
        control.candidate.plan.model, validator.queue.map(ranking, [control, *rebalanced[:_MOST_REBALANCERS]])
    )


def rows_to_explain(function: RiskFunction) -> int:
    """Choose how many rows to explain: fewer for a model that holds rows, whose SHAP values must be sampled."""
    pipelines = [pipeline for member in function.members for pipeline in member.pipelines]
    cells = sum(len(each.preparation.columns) ** 2 for each in pipelines if holds_rows(each.form))
    return int(np.clip(_SAMPLED_CELLS // cells, _FEWEST_ROWS, _MOST_ROWS_OF_NEIGHBOURS)) if cells else _MOST_ROWS


def _is_quick_to_explain(fitted: FittedCandidate) -> bool:
    return fitted.candidate.plan.estimator is None and not fitted.candidate.holds_rows


def _as_tested(validator: Validator, fitted: FittedCandidate) -> RiskFunction:
    """Build the candidate's model as it was fitted for the hold-out, or else for the first fold."""
    return fitted.function([each.fits[validator.splits.tested_places][0] for each in fitted.weighted_members()])


def _trees(form: Form) -> list[Trees]:
    if isinstance(form, PeriodHazards):  # the event's, and not the competing event's
        return _trees(form.parts[0])
    if isinstance(form, Average | OneAgainstRest):
        return [trees for part in form.parts for trees in _trees(part)]
    return [form] if isinstance(form, Trees) else []
