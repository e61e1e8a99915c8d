"""The scores of notes, codes and many levels: what they learn, from whom, and what they may hold."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from rarecast.catalogue.models import MODELS
from rarecast.cohort.dataset import Dataset
from rarecast.methods.fit import fit_plan
from rarecast.methods.fit_plan import FitPlan, Preparing, Rebalancing, Search
from rarecast.methods.sparse_ridge import WideDesign, fit_sparse_ridge
from rarecast.methods.training_fold import Fold
from rarecast.methods.vocabulary import bag_of_documents, vocabulary_of
from rarecast.recipe import hashing
from rarecast.recipe.documents import BLANK_WORD, TYPICAL, documents_of
from rarecast.recipe.predictor import Predictor
from rarecast.stats.follow_up import EVENT, FollowUp
from rarecast.stats.logistic import expit
from rarecast.stats.outcome import Outcome
from rarecast.stats.ranks import auroc

RULES = (("[^a-z0-9]+", " "),)
FILLER = ["pain", "since", "morning", "left", "right", "mild", "cough", "rash", "fall", "nausea", "tired", "dizzy"]
QUICK = {"n_estimators": 20, "subsamples": 3, "max_rows": 400, "networks": 1, "trees": 5, "hidden_layers": [8]}


def dataset(columns, outcome):
    """Make a dataset from (name, kind, cells) for each predictor."""
    x, predictors, documents = [], [], {}
    for name, kind, cells in columns:
        levels = tuple(map(str, range(int(np.nanmax(cells)) + 1))) if kind == "category" else ()
        predictors.append(Predictor(name, kind, name, levels=levels))
        if predictors[-1].has_words:
            cells, documents[name] = documents_of(pl.Series(cells, dtype=pl.String), kind, RULES)
        x.append(cells)
    return Dataset(np.column_stack(x).astype(float), tuple(predictors), outcome, documents)


def binary(y, patient=None):
    return Outcome.of(("no", "yes"), np.asarray(y, np.int64), patient)


def with_notes(rows=800, seed=0):
    rng = np.random.default_rng(seed)
    septic, age = rng.random(rows) < 0.2, rng.normal(size=rows)
    notes = [" ".join([*rng.choice(FILLER, 4), *(["septicaemia"] if each else [])]) for each in septic]
    y = rng.random(rows) < expit(-2.5 + 3 * septic + 0.5 * age)
    return dataset([("age", "numeric", age), ("note", "text", notes)], binary(y)), septic


def prepared(data, rows=None):
    fold, how = (
        Fold(data, np.arange(len(data.x)) if rows is None else rows, 0),
        Preparing(tuple(range(data.x.shape[1]))),
    )
    return fold.preparation(how), fold.training(FitPlan("logistic", {}, how))


def scores(term_score, kind, *cells):
    keys, documents = documents_of(pl.Series(cells, dtype=pl.String), kind, RULES)
    return term_score.reading(documents).scores(keys)[:, 0]


def test_the_sparse_ridge_is_scikit_learns():
    rng = np.random.default_rng(0)
    words, terms = (sparse.csr_array(rng.random(shape) < 0.1, dtype=np.float32) for shape in [(400, 60), (60, 90)])
    design = WideDesign(np.ones((400, 1), np.float32), words, terms)
    y = rng.random(400) < expit(words @ (terms @ rng.normal(0, 0.3, 90)) - 1)
    weights = np.column_stack([np.ones(400), rng.integers(0, 3, 400)]).astype(np.float32)
    precision, start = np.r_[1e-6, np.full(90, 2.0)].astype(np.float32), np.zeros((91, 2), np.float32)
    found = fit_sparse_ridge(design, np.column_stack([y, y]).astype(np.float32), weights, precision[:, None], start)
    for own, weight in zip(found.T, weights.T, strict=True):
        theirs = LogisticRegression(C=0.5, tol=1e-8, max_iter=1000).fit((words @ terms).toarray(), y, weight)
        assert own[1:] == pytest.approx(theirs.coef_[0], abs=0.02)


@given(st.lists(st.text(st.characters(codec="utf-8"), min_size=1, max_size=12), min_size=1, max_size=8))
def test_words_are_hashed_by_fnv(words):
    def fnv(word):
        found = 2166136261
        for letter in word:
            found = (found ^ ord(letter)) * 16777619 % 2**32
        return found

    assert hashing.of_words(words).tolist() == [*map(fnv, words)]


@settings(max_examples=8)
@given(st.lists(st.text("abc ,", max_size=12) | st.none(), min_size=3, max_size=6))
def test_a_cell_has_the_same_key_and_words_alone_as_among_others(cells):
    def bags(cells):
        keys, found = documents_of(pl.Series(cells, dtype=pl.String), "text", RULES)
        spans = (found.entries[found.starts[place] : found.starts[place + 1]] for place in found.places(keys))
        return [(key, sorted(map(found.label, span))) for key, span in zip(keys, spans, strict=True)]

    assert bags(cells) == [bags([each])[0] for each in cells]
    assert all(
        (words == [BLANK_WORD]) == (not (cell or "").strip(" ,"))
        for cell, (_, words) in zip(cells, bags(cells), strict=True)
    )


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_the_vocabulary_is_exactly_the_terms_of_ten_or_more_patients(seed):
    rng = np.random.default_rng(seed)
    notes = [" ".join("".join(rng.choice(list("abc"), 4)) for _ in range(3)) for _ in range(90)]
    patient, (keys, documents) = rng.integers(45, size=90), documents_of(pl.Series(notes), "text", RULES)
    patients_of = {}
    for own, place in zip(patient, documents.places(keys), strict=True):
        entries = documents.entries[documents.starts[place] : documents.starts[place + 1]]
        for term in documents.terms[1][np.isin(documents.terms[0], entries)]:
            patients_of.setdefault(term, set()).add(own)
    expected = sorted(term for term, patients in patients_of.items() if len(patients) >= 10)
    assert vocabulary_of([bag_of_documents(documents, keys)], patient).terms.tolist() == expected


def test_a_slip_and_an_abbreviation_count_nearly_as_the_word_does():
    (term_score,) = prepared(with_notes()[0])[0].term_scores
    plain, right, slip, short, new = scores(
        term_score,
        "text",
        "mild pain",
        "mild pain septicaemia",
        "mild pain septicemia",
        "mild pain septic",
        "mild pain qwxq",
    )
    assert min(slip, short) - plain > 0.5 * (right - plain) > 0.5
    assert new == plain


def test_the_training_rows_scores_do_not_know_their_own_outcome():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijkl"), 6)) for _ in range(400)]
    notes, y = [" ".join(rng.choice(words, 12)) for _ in range(500)], rng.random(500) < 0.3
    # Each patient has two rows, so a fold that split a patient would leak.
    data = dataset([("note", "text", notes * 2)], binary(np.tile(y, 2), np.tile(np.arange(500), 2)))
    preparation, training = prepared(data)
    assert auroc(data.outcome.any_event, training.design[:, -1]) < 0.56
    assert auroc(data.outcome.any_event, preparation.design(data.x)[:, -1]) > 0.8


def test_test_rows_change_neither_the_terms_nor_their_weights():
    rng = np.random.default_rng(0)
    notes, y = [" ".join(rng.choice(FILLER, 3)) for _ in range(400)], rng.random(400) < 0.3
    fits = [
        prepared(dataset([("note", "text", notes + [word] * 100)], binary(np.r_[y, [event] * 100])), np.arange(400))[0]
        for word, event in [("pain zebra", 0), ("cough aardvark", 1)]
    ]
    first, second = (each.term_scores[0] for each in fits)
    assert np.array_equal(first.terms, second.terms) and first.weights == pytest.approx(second.weights, abs=1e-5)


def test_an_unseen_code_borrows_from_its_parent_and_from_sibling_columns():
    rng = np.random.default_rng(0)
    first, second = (
        [f"{rng.choice(roots)}{rng.integers(8)}" for _ in range(3000)]
        for roots in (["j06", "m54", "i21"], ["j06", "m54", "i21", "c34", "z00"])
    )
    grave = sum(np.isin([code[:3] for code in column], ["i21", "c34"]) for column in (first, second))
    data = dataset(
        [("dx1", "code", first), ("dx2", "code", second)], binary(rng.random(3000) < expit(-3 + 1.5 * grave))
    )
    mild, unseen_child, only_in_dx2, mild_in_dx2 = scores(
        prepared(data)[0].term_scores[0], "code", "j060", "i219", "c341", "z001"
    )
    assert unseen_child > mild + 0.8 and only_in_dx2 > mild_in_dx2 + 0.5


def test_levels_beyond_the_thirty_commonest_are_still_told_apart():
    rng = np.random.default_rng(0)
    level, effect = rng.integers(150, size=9000), rng.normal(0, 1, 150)
    data = dataset([("ward", "category", level)], binary(rng.random(9000) < expit(effect[level] - 1.5)))
    pipeline = fit_plan(
        Fold(data, np.arange(9000), 0), FitPlan("logistic", MODELS["logistic"].defaults(), Preparing((0,)))
    ).pipelines[0]
    rarer = np.argsort(np.bincount(level))[:100]
    assert np.corrcoef(pipeline.risk(rarer[:, None].astype(float))[:, 0], expit(effect[rarer] - 1.5))[0, 1] > 0.85


def test_a_model_refuses_keys_that_it_has_not_read():
    data, _ = with_notes()
    (term_score,) = prepared(data)[0].term_scores
    unread = replace(term_score, in_hand=None)
    assert unread.scores(np.array([TYPICAL])) == pytest.approx(term_score.scores(data.x[:, 1]).mean(), abs=1e-4)
    with pytest.raises(ValueError, match="has not read"):
        unread.scores(data.x[:, 1])


def plan_of(model, how=None, **more):
    defaults = MODELS[model].defaults()
    return FitPlan(
        model, defaults | {key: QUICK[key] for key in QUICK if key in defaults}, how or Preparing((0, 1)), **more
    )


@pytest.fixture(scope="module", params=["two classes", "three classes", "a horizon"])
def fold_with_notes(request):
    data, septic = with_notes(600)
    rng, y = np.random.default_rng(1), data.outcome.y
    outcome = data.outcome
    if request.param == "three classes":
        outcome = Outcome.of(("home", "ward", "icu"), np.where(y, 2, rng.random(600) < 0.3))
    elif request.param == "a horizon":
        follow_up = FollowUp.of(np.where(y, rng.uniform(0, 5, 600), rng.uniform(2, 12, 600)), y, 5)
        outcome = Outcome.of(("no", "yes"), follow_up.by_horizon(EVENT) * 1, follow_up=follow_up)
    return Fold(replace(data, outcome=outcome), np.arange(450), 0), septic


def finds_the_word(fold, septic, plan):
    return auroc(septic[450:], fit_plan(fold, plan).pipelines[0].risk(fold.data.x[450:])[:, -1]) > 0.8


def test_every_learner_uses_the_text(fold_with_notes):
    fold, septic = fold_with_notes
    models = [name for name, each in MODELS.items() if fold.data.outcome.follow_up is not None or not each.needs_times]
    assert [name for name in models if name != "blend" and not finds_the_word(fold, septic, plan_of(name))] == []


def test_text_passes_through_imputers_rebalancers_and_selectors(fold_with_notes):
    fold, septic = fold_with_notes
    plans = [plan_of("xgboost", Preparing((0, 1), each)) for each in ("mice", "native", "complete_case", "category")]
    plans += [plan_of("logistic", search=Search(each, 1)) for each in ("forward", "lasso", "top_k", "strongest")]
    plans.append(plan_of("logistic", search=Search("forward", 1, "levels")))
    rebalancers = ["undersample"] if fold.data.outcome.follow_up is not None else ["undersample", "smote", "smotenc"]
    plans += [plan_of("logistic", rebalancing=Rebalancing(each)) for each in rebalancers]
    assert [each for each in plans if not finds_the_word(fold, septic, each)] == []
