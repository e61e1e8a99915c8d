"""Other views of what matters: shuffling a predictor in held-out rows, the gain of trees, and rebalancing's effect."""

import numpy as np

from rarecast.explain.contributions import contributions
from rarecast.explain.summaries import ranked
from rarecast.model.arrays import Floats, Integers
from rarecast.model.forms import Average, Form, OneAgainstRest, holds_rows
from rarecast.model.pipeline import RiskFunction
from rarecast.model.trees import Trees
from rarecast.results.explanations import Gain, Importance, Permutation, Rankings, ShapRanking
from rarecast.selection.contest import Contest
from rarecast.selection.fitted import FittedCandidate
from rarecast.stats.metrics import Judged

__all__ = ["gains", "permutation_importance", "rankings", "rows_to_explain"]

_ROWS_A_CLASS = 1000
_ROWS_SHUFFLED, _MOST_SHUFFLES = 2400, 20  # fewer rows are shuffled several times
_MOST_REBALANCERS = 3
_MOST_ROWS, _MOST_ROWS_OF_NEIGHBOURS, _FEWEST_ROWS = 500, 100, 50
_SAMPLED_CELLS = 1_500_000  # rows times columns squared, which a sampled estimate's time follows
_PREFERRED = ("xgboost", "gbm", "logistic")


def permutation_importance(contest: Contest, inputs: list[int], rng: np.random.Generator) -> Permutation | None:
    """In the hold-out, or else in the first fold alone. None when those rows lack a class."""
    cohort, function = contest.cohort, _as_tested(contest, contest.winner)
    test = rng.permutation((contest.layout.holdout or contest.layout.splits[0]).test)
    test = test[~np.isnan(contest.winner.risks.risk[0, test, 0])]
    by_class = [test[cohort.outcome.y[test] == label] for label in range(len(cohort.outcome.classes))]
    if min(map(len, by_class)) == 0 or not inputs:
        return None
    rows = np.concatenate([each[:_ROWS_A_CLASS] for each in by_class])
    weights = np.concatenate(
        [np.full(len(each[:_ROWS_A_CLASS]), max(len(each) / _ROWS_A_CLASS, 1.0)) for each in by_class]
    )
    weights *= 1 if cohort.outcome.weights is None else cohort.outcome.weights[rows]
    shuffles = int(np.clip(_ROWS_SHUFFLED // len(rows), 1, _MOST_SHUFFLES))

    def auroc(repeated: Integers, x: Floats) -> float:
        pairs = zip(contest.corrector.event[repeated].T, function.risk(x).T, strict=True)
        own = np.resize(weights, len(repeated))
        return float(np.mean([Judged(event, risk, risk > 1, own).point(["auroc"])["auroc"] for event, risk in pairs]))

    repeated = np.tile(rows, shuffles)
    donors, before = np.resize(test, len(repeated))[rng.permutation(len(repeated))], auroc(rows, cohort.x[rows])

    def fall(place: int) -> Importance:
        x = cohort.x[repeated]
        x[:, place] = cohort.x[donors, place]
        return Importance(cohort.predictors[place].name, cohort.predictors[place].label, before - auroc(repeated, x))

    falls = sorted(contest.queue.map(fall, inputs), key=lambda each: -each.value)
    return Permutation(len(rows), min(_ROWS_A_CLASS, *map(len, by_class)), shuffles, before, falls)


def gains(contest: Contest) -> list[Gain]:
    """For each of the final model's members that is made of trees."""
    found = []
    for entry, member in zip(contest.winner.weighted_members(), contest.function.members, strict=True):
        total = np.zeros(len(contest.cohort.predictors))
        for pipeline in member.pipelines:
            columns = pipeline.preparation.columns
            for trees in _trees(pipeline.form):
                for column, gain in zip(columns, np.bincount(trees.column, trees.gain, len(columns)), strict=True):
                    total[pipeline.inputs[list(column.sources)]] += gain / len(column.sources)
        if total.sum() > 0:
            found.append(Gain(entry.candidate.id, ranked(total / total.sum(), contest.cohort.predictors)))
    return found


def rankings(contest: Contest, pairs: list[tuple[str, str]], x: Floats, background: Floats) -> Rankings | None:
    """`pairs` are the ids of each rebalanced candidate and its control. One control is shown: the winner's, if any."""
    by_id = {each.candidate.id: each for each in contest.entries}
    usable = [(by_id[own], by_id[control]) for own, control in pairs if _is_quick_to_explain(by_id[own])]
    if not usable:
        return None

    def preference(pair: tuple[FittedCandidate, FittedCandidate]) -> tuple[bool, int]:
        model = pair[1].candidate.plan.model
        return contest.winner not in pair, (*_PREFERRED, model).index(model)

    control = min(usable, key=preference)[1]
    rebalanced = sorted(
        (own for own, other in usable if other is control),
        key=lambda own: (own is not contest.winner, own.candidate.plan.rebalancing.name != "weights"),
    )

    def ranking(entry: FittedCandidate) -> ShapRanking:
        function = _as_tested(contest, entry)
        found = contributions(function, x[: rows_to_explain(function)], background)
        values = np.abs(np.nan_to_num(found.values)).sum(axis=(0, 2))
        shares = ranked(values / max(values.sum(), 1e-12), contest.cohort.predictors)
        return ShapRanking(entry.candidate.id, entry.candidate.plan.rebalancing.name, shares)

    return Rankings(
        control.candidate.plan.model, contest.queue.map(ranking, [control, *rebalanced[:_MOST_REBALANCERS]])
    )


def rows_to_explain(function: RiskFunction) -> int:
    """Fewer for a model that holds rows, whose values are sampled."""
    pipelines = [pipeline for member in function.members for pipeline in member.pipelines]
    cells = sum(len(each.preparation.columns) ** 2 for each in pipelines if holds_rows(each.form))
    return int(np.clip(_SAMPLED_CELLS // cells, _FEWEST_ROWS, _MOST_ROWS_OF_NEIGHBOURS)) if cells else _MOST_ROWS


def _is_quick_to_explain(entry: FittedCandidate) -> bool:
    return entry.candidate.plan.estimator is None and not entry.candidate.holds_rows


def _as_tested(contest: Contest, entry: FittedCandidate) -> RiskFunction:
    """The entry as fitted for the hold-out, or else for the first fold."""
    return entry.function([each.fits[-1 if contest.layout.holdout else 0] for each in entry.weighted_members()])


def _trees(form: Form) -> list[Trees]:
    if isinstance(form, Average | OneAgainstRest):
        return [trees for part in form.parts for trees in _trees(part)]
    return [form] if isinstance(form, Trees) else []
