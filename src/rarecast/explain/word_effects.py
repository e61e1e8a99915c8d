"""Which words and codes raise the final model's risk and which lower it, found by taking each out of the records.

The weights of the terms suggest a short list. The patients who have each item are then scored by the whole model with
and without it, so that the figures hold for any learner.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rarecast.cohort.dataset import Dataset
from rarecast.explain.importance import rows_to_explain
from rarecast.explain.word_items import Items
from rarecast.explain.words import term_score_of
from rarecast.model.arrays import Floats
from rarecast.model.pipeline import RiskFunction
from rarecast.recipe.documents import TYPICAL
from rarecast.results.explanations import WordEffect, WordEffects
from rarecast.stats.logistic import logit

__all__ = ["word_effects"]

_SHORTLISTED, _LISTED = 45, 15  # in each direction
_COMMON = 0.03  # of the patients: an item ranks no higher for being commoner than this
_ROWS_FOR_EACH_SCORED = 5  # an item is judged in a fifth as many patients as SHAP values are
_LEAST_CHANGE = 0.02  # in log odds
_LEAST_OF_A_PAIR = 0.25  # each word's share of a pair's weight, so that "left hip" is not listed beside "hip"
_SAME_PATIENTS = 0.75  # the overlap at which two items say the same thing


@dataclass(frozen=True)
class _Removal:
    """The mean figures of an item's patients, for each target."""

    risk: Floats
    risk_without: Floats
    log_odds: Floats


def word_effects(
    function: RiskFunction, data: Dataset, place: int, items: Items, rng: np.random.Generator
) -> Iterator[WordEffects]:
    """List the leading items of the text or code predictor in column `place`, for each target."""
    if (score := term_score_of(function, place)) is None:
        return
    reach, weights = _reach(items), _weights(items, score.of_words(items.documents)[0])
    shortlists = [_extremes(each * reach) for each in weights.T]
    if not (shortlisted := sorted({item for each in shortlists for item in each})):
        return
    removals = dict(zip(shortlisted, _removals(function, data, place, items, shortlisted, rng), strict=True))
    predictor = data.predictors[place]

    def leading(target: int, sign: int) -> list[WordEffect]:
        change = {each: sign * removals[each].log_odds[target] for each in shortlists[target]}
        ranked = sorted((each for each in change if change[each] > _LEAST_CHANGE), key=lambda i: -change[i] * reach[i])
        kept = sorted(_distinct(items, ranked), key=lambda each: -change[each])
        return [_effect(items, each, removals[each], target) for each in kept]

    for target, event in enumerate(data.outcome.classes.targets):
        yield WordEffects(predictor.name, predictor.label, event, leading(target, 1), leading(target, -1))


def _reach(items: Items) -> Floats:
    """Give what each item's effect is multiplied by to rank it, which grows with the number of its patients.

    A pair has the weight of two words, so it counts half, unless it is a phrase that one of them is seldom outside.
    """
    reach = np.sqrt(np.minimum(items.patients, max(_COMMON * items.cohort_size, items.fewest)))
    rows, pairs = items.rows_with_entry, items.own[items.is_pair]
    of_rarer_word = rows[items.documents.pairs[pairs - len(items.documents.words)]].min(axis=1)
    reach[items.is_pair] /= np.where(rows[pairs] >= _SAME_PATIENTS * of_rarer_word, 1, 2)
    return reach


def _weights(items: Items, of_entries: Floats) -> Floats:
    """Give each item a rough weight for each target. A pair that owes its weight to one of its words gets 0."""
    documents, rows_with = items.documents, items.rows_with_entry
    if documents.kind == "code":  # a parent's is the mean of its codes', and each is set against the average code
        of_entries = of_entries - np.average(of_entries, axis=0, weights=rows_with + 1e-9)
        return (items.entries @ (rows_with[:, None] * of_entries)) / (items.entries @ rows_with)[:, None]
    weights, is_pair = items.entries @ of_entries, items.is_pair
    of_words = of_entries[documents.pairs[items.own[is_pair] - len(documents.words)]]
    totals = weights[is_pair]
    weights[is_pair] = totals * (of_words * totals[:, None] >= _LEAST_OF_A_PAIR * np.square(totals)[:, None]).all(1)
    return weights


def _extremes(values: Floats) -> list[int]:
    order = np.argsort(values, kind="stable")
    return [int(each) for each in np.union1d(order[:_SHORTLISTED], order[-_SHORTLISTED:]) if values[each]]


def _distinct(items: Items, ranked: list[int]) -> list[int]:
    """Keep the first few items, but none that has nearly the same patients as a related one before it.

    Nor may the two differ by only a few patients, whom subtraction would then count.
    """
    kept: list[int] = []

    def repeats(item: int, other: int) -> bool:
        fewer, more = sorted(items.patients[[item, other]])
        return (fewer >= _SAME_PATIENTS * more or more - fewer < items.fewest) and items.are_nested(item, other)

    for item in ranked:
        if len(kept) < _LISTED and not any(repeats(item, other) for other in kept):
            kept.append(item)
    return kept


def _removals(
    function: RiskFunction, data: Dataset, place: int, items: Items, chosen: list[int], rng: np.random.Generator
) -> Iterator[_Removal]:
    """Score a sample of each item's patients as they are, and with the item taken out."""
    count = rows_to_explain(function) // _ROWS_FOR_EACH_SCORED
    samples = [items.sample(each, count, rng) for each in chosen]
    x = data.x[np.concatenate(samples)]
    risk = function.risk(x)
    left = [items.left_without(item, data.x[rows, place]) for item, rows in zip(chosen, samples, strict=True)]
    lengths, entries = map(np.concatenate, zip(*left, strict=True))
    keys = np.arange(len(x), dtype=np.float64)
    shortened = replace(items.documents, keys=keys, starts=np.append(0, lengths.cumsum()), entries=entries)
    x[:, place] = np.where(lengths > 0, keys, TYPICAL)
    without = function.reading({**data.documents, data.predictors[place].name: shortened}).risk(x)

    figures = np.stack([risk, without, logit(risk) - logit(without)], axis=1)
    weights = data.outcome.weights
    for rows, own in zip(samples, np.split(figures, np.cumsum([len(each) for each in samples])), strict=False):
        yield _Removal(*np.average(own, axis=0, weights=None if weights is None else weights[rows]))


def _effect(items: Items, item: int, removal: _Removal, target: int) -> WordEffect:
    figures = (float(each[target]) for each in (removal.log_odds, removal.risk, removal.risk_without))
    return WordEffect(items.label(item), items.kind(item), int(items.patients[item]), *figures)
