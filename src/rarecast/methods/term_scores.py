"""Learn a score for each note, list of codes and category with many levels, from a set of training rows.

One ridge regression has all their terms beside the other predictors, and a predictor's score is its own terms' part.
It is cross-fitted: a training row's score comes from a fit that never saw that patient, so that a learner trusts the
score only as far as it holds in new patients. A new patient's score is the mean of those fits'.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from rarecast.cohort.dataset import Dataset
from rarecast.methods.encoders import ENCODERS
from rarecast.methods.fit_plan import Preparing
from rarecast.methods.sparse_ridge import Singles, WideDesign, fit_sparse_ridge
from rarecast.methods.stratify import assign_folds
from rarecast.methods.vocabulary import Bag, bag_of_documents, bag_of_levels, vocabulary_of
from rarecast.model.arrays import Design, Floats, Integers
from rarecast.model.preparation import DesignColumn, Preparation
from rarecast.model.terms import TermScore
from rarecast.recipe.documents import Documents
from rarecast.recipe.hashing import Hashes
from rarecast.recipe.predictor import Predictor
from rarecast.stats.logistic import logit
from rarecast.stats.outcome import Outcome

__all__ = ["with_term_scores"]

_FOLDS = 5
# The prior variance of a term's log odds, for a note of unit length or for one code. All are then multiplied by the
# one of `_LOOSENESS` that predicts the left-out rows best.
_VARIANCE = {"text": 3.0, "code": 0.04, "category": 0.15}
_LOOSENESS = (1 / 16, 1 / 4, 1, 4, 16)
_OTHERS_VARIANCE = 0.02
_PRIOR_ROWS = 20  # at the overall rate, which steady a rare term's own rate
_ROWS_A_CLASS = 30_000  # that are fitted to; more of the commonest class add next to nothing


@dataclass(frozen=True)
class _Block:
    """Terms that have one prior, and the predictors that they apply to."""

    terms: Hashes
    values: Singles  # what each term's presence counts as
    by_word: dict[int, sparse.csr_array]  # by source
    variance: float


def with_term_scores(
    preparation: Preparation, design: Design, data: Dataset, rows: Integers, how: Preparing, seed: int
) -> tuple[Preparation, Design]:
    """Add the scores to a preparation that was fitted to these training rows, and to the design that it gave them."""
    predictors = [data.predictors[each] for each in how.inputs]
    x = {
        source: data.x[rows, place]
        for source, (place, predictor) in enumerate(zip(how.inputs, predictors, strict=True))
        if ENCODERS[predictor.kind].is_scored(predictor) and (how.units is None or (place, None) in how.units)
    }
    if not x:
        return preparation, design
    outcome = data.outcome.take(rows)
    if outcome.patient is None and len(np.unique(rows)) < len(rows):  # a bootstrap sample repeats its patients
        outcome = replace(outcome, patient=rows)
    columns, values, term_scores = list(preparation.columns), [design], []
    for term_score, scores in _learn(x, predictors, data.documents, design, outcome, seed):
        centres, spreads = scores.mean(axis=0), np.maximum(scores.std(axis=0), 1e-6)
        scales = zip(centres.tolist(), spreads.tolist(), strict=True)
        columns += [
            DesignColumn("score", (term_score.source,), (1 / spread,), -mean / spread) for mean, spread in scales
        ]
        values.append((scores - centres) / spreads)
        term_scores.append(term_score)
    with_scores = replace(preparation, columns=tuple(columns), term_scores=tuple(term_scores))
    return with_scores, np.hstack(values, dtype=np.float32)


def _learn(
    x: Mapping[int, Floats],
    predictors: Sequence[Predictor],
    documents: Mapping[str, Documents],
    others: Design,
    outcome: Outcome,
    seed: int,
) -> list[tuple[TermScore, Floats]]:
    """Give each predictor's `TermScore`, and its cross-fitted scores as rows by targets.

    `x` has the values of the predictors to be scored, by their place in `predictors`, and `others` is the design of the
    rest. A predictor that has no term common enough gets no score.
    """
    bags = {source: _bag(values, predictors[source], documents) for source, values in x.items()}
    blocks = [_block(bags, sources, predictors, outcome.patient) for sources in _sharing_terms(list(x), predictors)]
    blocks = [each for each in blocks if len(each.terms)]
    parts = {source: _part(bags[source], source, blocks, predictors[source]) for source in x}
    if not (parts := {source: part for source, part in parts.items() if part[1].nnz}):
        return []
    words, terms = zip(*parts.values(), strict=True)
    dense = np.column_stack([np.ones(len(others), np.float32), np.nan_to_num(others)])
    design = WideDesign(dense, sparse.hstack(words, "csr"), sparse.vstack(terms, "csr"))
    variances = [[1e4], [_OTHERS_VARIANCE] * others.shape[1], *([each.variance] * len(each.terms) for each in blocks)]
    fold = assign_folds(outcome.strata, _FOLDS, patient=outcome.patient, seed=seed)
    fitted = _cross_fit(design, np.concatenate(variances, dtype=np.float32), outcome, fold, seed)[dense.shape[1] :]

    found = []
    for source, (own_words, own_terms) in parts.items():
        by_fold = (own_words @ (own_terms @ fitted.reshape(len(fitted), -1))).reshape(len(fold), *fitted.shape[1:])
        centres = by_fold.mean(axis=0, dtype=np.float64)  # the fits share the intercept out differently
        scores = by_fold[np.arange(len(fold)), fold] - centres[fold] + centres.mean(axis=0)
        saved = _term_score(source, predictors[source], blocks, fitted.mean(axis=1), centres.mean(axis=0))
        found.append((saved if saved.name is None else saved.reading(documents[saved.name]), scores))
    return found


def _bag(values: Floats, predictor: Predictor, documents: Mapping[str, Documents]) -> Bag:
    if predictor.has_words:
        return bag_of_documents(documents[predictor.name], values)
    return bag_of_levels(values, len(predictor.levels))


def _sharing_terms(sources: list[int], predictors: Sequence[Predictor]) -> list[list[int]]:
    """List each predictor alone, and then each family of code columns, such as diag_1 to diag_3.

    A code then has one weight for the family, and each column's own weight is a departure from it.
    """
    families = defaultdict(list)
    for source in sources:
        if predictors[source].kind == "code":
            families[re.sub(r"\d+", "", predictors[source].name.casefold())].append(source)
    return [*([source] for source in sources), *(each for each in families.values() if len(each) > 1)]


def _block(
    bags: Mapping[int, Bag], sources: list[int], predictors: Sequence[Predictor], patient: Integers | None
) -> _Block:
    found, first = vocabulary_of([bags[each] for each in sources], patient), predictors[sources[0]]
    values = np.ones(len(found.terms))
    if first.kind == "text":  # inverse document frequency, rounded so that it is no count of patients
        patients = bags[sources[0]].words.shape[0] if patient is None else len(np.unique(patient))
        values = (1 + np.log(patients / found.patients)).round(1)
    return _Block(
        found.terms, values.astype(np.float32), dict(zip(sources, found.by_word, strict=True)), _VARIANCE[first.kind]
    )


def _part(
    bag: Bag, source: int, blocks: list[_Block], predictor: Predictor
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Give a predictor's rows by words, and its words by the terms of every block, without the words that have none."""
    count = bag.words.shape[1]
    terms = sparse.hstack(
        [sparse.csr_array((count, 0), dtype=np.float32)]
        + [
            each.by_word[source] * each.values
            if source in each.by_word
            else sparse.csr_array((count, len(each.terms)), dtype=np.float32)
            for each in blocks
        ],
        "csr",
    )
    used = np.flatnonzero(np.diff(terms.indptr))
    words, terms = bag.words[:, used], terms[used]
    if predictor.kind == "text":
        sizes = words @ terms.power(2).sum(axis=1)
        words.data *= np.repeat(1 / np.sqrt(np.maximum(sizes, 1)), np.diff(words.indptr))
    return words, terms


def _cross_fit(design: WideDesign, variances: Singles, outcome: Outcome, fold: Integers, seed: int) -> Singles:
    """Fit each target without each fold, at ever looser penalties until the left-out rows stop gaining.

    The result is columns by folds by targets.
    """
    rows = _sampled(outcome, seed)
    design, dense = WideDesign(design.dense[rows], design.words[rows], design.terms), design.dense.shape[1]
    folds, targets = int(fold.max()) + 1, outcome.events.shape[1]
    events = np.tile(outcome.events[rows], folds).astype(np.float32)
    weight = (outcome.fit_weights * outcome.censoring_weights)[rows, None].astype(np.float32)
    is_left_out = fold[rows, None] == np.arange(folds).repeat(targets)
    weights = weight * ~is_left_out

    best, least = np.zeros((design.width, folds * targets), np.float32), np.inf
    best[0] = logit(((weights * events).sum(axis=0) + 0.5) / (weights.sum(axis=0) + 1))
    of_others = np.tile(1 / variances[:dense, None], folds * targets)

    def fit(term_variances: Singles, start: Singles) -> Singles:
        return fit_sparse_ridge(
            design, events, weights, np.vstack([of_others, 1 / term_variances], dtype=np.float32), start
        )

    chosen = prior = variances[dense:, None] * _promise(design, events, weights)
    for looseness in _LOOSENESS:
        fitted = fit(looseness * prior, best)
        loss = (weight * is_left_out * np.logaddexp(0, (1 - 2 * events) * design.times(fitted))).sum(dtype=np.float64)
        if loss >= least:
            break
        best, least, chosen = fitted, loss, looseness * prior
    # One reweighted step toward an elastic net: a term that stood out beside the others is then shrunk less.
    sizes = np.abs(best[dense:]) / (np.sqrt(np.square(best[dense:]).mean(axis=0)) + 1e-9)
    return fit(chosen * (1 + sizes) / 2, best).reshape(design.width, folds, targets)


def _promise(design: WideDesign, events: Singles, weights: Singles) -> Singles:
    """Find by how much to widen each term's prior, in each regression, from how far the term alone moves the odds.

    Most words say nothing and a few say much, which one penalty for all would miss. This is the naive Bayes weighting
    of Wang and Manning (Proc ACL 2012:90-94), mixed three to one with none. It sees only the regression's own rows.
    """
    words, terms = (each.astype(bool).astype(np.float32) for each in (design.words, design.terms))
    cases, rows = (terms.T @ (words.T @ each) for each in (weights * events, weights))
    rate = ((weights * events).sum(axis=0) + 0.5) / (weights.sum(axis=0) + 1)
    strength = np.square(logit((cases + _PRIOR_ROWS * rate) / (rows + _PRIOR_ROWS)) - logit(rate))
    typical = (rows * strength).sum(axis=0) / (rows.sum(axis=0) + 1e-9)
    return ((1 + 3 * strength / (typical + 1e-9)) / 4).astype(np.float32)


def _sampled(outcome: Outcome, seed: int) -> Integers:
    """Choose the rows to fit to. Sampling a class moves only a logistic regression's intercept."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(outcome.censoring_weights))
    by_class = (order[outcome.y[order] == label] for label in range(len(outcome.classes)))
    return np.sort(np.concatenate([each[: max(_ROWS_A_CLASS, 2 * outcome.rarest)] for each in by_class]))


def _term_score(source: int, predictor: Predictor, blocks: list[_Block], fitted: Singles, mean: Floats) -> TermScore:
    """Gather one predictor's weights from the blocks that apply to it. `fitted` is the blocks' terms by targets."""
    pairs = zip(blocks, np.split(fitted, np.cumsum([len(each.terms) for each in blocks])), strict=False)
    own = [(block, part) for block, part in pairs if source in block.by_word]
    terms, place = np.unique(np.concatenate([block.terms for block, _ in own]), return_inverse=True)
    weights = np.zeros((len(terms), fitted.shape[1]), np.float32)
    np.add.at(weights, place, np.concatenate([block.values[:, None] * part for block, part in own]))
    sizes = np.square(own[0][0].values) if predictor.kind == "text" else np.empty(0, np.float32)
    if predictor.has_words:
        return TermScore(source, predictor.name, terms, weights, sizes, mean)
    return TermScore(source, None, terms, weights, sizes, np.zeros(len(mean)))
