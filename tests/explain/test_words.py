"""Explanations of models with text, codes and many levels, on simulated notes whose true effects are known."""

import numpy as np
import polars as pl
from pytest import approx

from rarecast.explain.words import leading_words, word_parts
from rarecast.model.forms import Regression
from rarecast.model.pipeline import Calibrator, Member, Pipeline, RiskFunction
from rarecast.model.preparation import DesignColumn, Preparation
from rarecast.model.terms import TermScore
from rarecast.recipe import hashing
from rarecast.recipe.documents import TYPICAL, documents_of
from rarecast.recipe.words import CODE_RULES, TEXT_RULES


def by_hand(weights):
    """A model whose log odds are the sum of these words' weights."""
    hashes = hashing.of_words(list(weights))
    order = np.argsort(hashes)
    values = np.array([*weights.values()], np.float32)[order, None]
    score = TermScore(0, "cell", hashes[order], values, np.empty(0, np.float32), np.zeros(1))
    preparation = Preparation(np.array([TYPICAL]), (DesignColumn("score", (0,), (1.0,)),), term_scores=(score,))
    pipeline = Pipeline(np.array([0]), preparation, Regression(np.ones((1, 1)), np.zeros(1)))
    return RiskFunction((Member((pipeline,)),), (Calibrator(0.0, np.ones(1)),))


def test_a_patients_words_are_named_in_order_and_only_if_the_model_knows_them():
    function = by_hand({"fever": 1.0, "shock": 2.0, "no fever": -0.5, "the": 0.01})
    keys, documents = documents_of(pl.Series(["the fever, shock, Zebedee", "no fever", "Zebedee"]), "text", TEXT_RULES)
    named = leading_words(function, 0, documents, keys, raising=np.array([True, False, True]))
    assert named.to_list() == [["shock", "fever"], ["no fever"], []]


def test_an_unseen_code_is_named_by_its_nearest_known_parent():
    function = by_hand({"i": 0.2, "i21": 1.0, "i214": 0.5})
    keys, documents = documents_of(pl.Series(["I21.4", "I21.9", "I50.1", "Z99"]), "code", CODE_RULES)
    named = leading_words(function, 0, documents, keys, raising=np.ones(4, bool))
    assert named.to_list() == [["I214"], ["I21*"], ["I*"], []]


def test_the_words_parts_add_up_to_the_score_less_the_typical_one():
    rng = np.random.default_rng(0)
    notes = [" ".join(rng.choice(["no", "fever", "chest", "pain", "fall", ","], rng.integers(8))) for _ in range(80)]
    documents = documents_of(pl.Series(notes), "text", TEXT_RULES)[1]
    terms = np.unique(documents.terms[1])[::2]
    weights, sizes = rng.normal(size=(len(terms), 3)), rng.uniform(1, 9, len(terms))
    score = TermScore(0, "note", terms, weights, sizes, rng.normal(size=3)).reading(documents)
    totals = word_parts(score, documents, 2).group_by("document").sum().sort("document")["part"]
    assert totals.to_numpy() == approx(score.scores(documents.keys)[:, 2] - score.typical[2])
