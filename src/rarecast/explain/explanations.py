"""Everything that a study says about how its final model works. None of it shows cause."""

import numpy as np

from rarecast.explain.contributions import by_predictor, contributions_by_level
from rarecast.explain.equation import equation_of, spline_shapes
from rarecast.explain.importance import gains, permutation_importance, rankings, rows_to_explain
from rarecast.explain.odds import odds_ratios
from rarecast.explain.summaries import summarise_shap
from rarecast.methods.seeds import seed_for
from rarecast.model.arrays import Floats
from rarecast.results.evidence import ControlComparison
from rarecast.results.explanations import TOP, Explanations, Shap
from rarecast.selection.contest import Contest

__all__ = ["explain"]

_ROWS_RANKED = 200
_BACKGROUND = 60


def explain(contest: Contest, rebalancing: ControlComparison | None) -> Explanations:
    cohort, spec, function, winner = contest.cohort, contest.spec, contest.function, contest.winner
    predictors, classes, plan = cohort.predictors, cohort.outcome.classes.labels, winner.candidate.plan
    rng = np.random.default_rng(seed_for(spec.seed, "explain"))
    x = _sample(contest, rows_to_explain(function), rng)
    background = _sample(contest, _BACKGROUND, rng)

    terms, found = contributions_by_level(function, x, background)
    summaries = summarise_shap(terms, found, x, predictors, classes, hide_below=spec.hide_below)
    strength = np.abs(by_predictor(terms, found, len(predictors)).values).sum(axis=(0, 2))
    strongest = [int(each) for each in np.argsort(-strength, kind="stable")[:TOP] if strength[each] > 0]
    pairs = [(each.id, each.control) for each in rebalancing.contrasts] if rebalancing else []
    rows = contest.layout.training_rows
    inputs = sorted({int(each) for member in function.members for each in member.pipelines[0].inputs})
    ratios = odds_ratios(
        cohort,
        rows,
        inputs,
        selected=any(each.candidate.choices.get("selector", "none") != "none" for each in winner.members),
        complete_only=plan.preparing.impute == "complete_case",
        imputations=spec.imputations,
        seed=spec.seed,
    )
    return Explanations(
        Shap(found.exact, found.scale, len(x), len(background), summaries),
        rankings(contest, pairs, _sample(contest, min(len(x), _ROWS_RANKED), rng), background),
        permutation_importance(contest, strongest, rng),
        gains(contest),
        spline_shapes(function, predictors, classes, cohort.x[rows]),
        ratios,
        *equation_of(function, predictors, classes),
    )


def _sample(contest: Contest, count: int, rng: np.random.Generator) -> Floats:
    """Training rows that the model scores, at even steps of their weight along their risks.

    A random 60 would often hold no twin, say, and then misstate what every singleton owes to being one.
    """
    rows, weights, crossed = contest.layout.training_rows, contest.cohort.outcome.weights, contest.winner.crossed
    assert crossed is not None
    rows = rows[~np.isnan(crossed.risk[0, rows, 0])]
    if weights is None and count >= len(rows):
        return contest.cohort.x[rng.permutation(rows)]
    rows = rng.permutation(rows)
    rows = rows[np.argsort(contest.as_one_event(crossed.risk, crossed.flagged)[1][0, rows], kind="stable")]
    reach = np.cumsum(np.ones(len(rows)) if weights is None else weights[rows])
    return contest.cohort.x[rng.permutation(rows[np.searchsorted(reach, (np.arange(count) + 0.5) / count * reach[-1])])]
