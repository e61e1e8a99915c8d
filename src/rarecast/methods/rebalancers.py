"""The rebalancers by name. Each takes a training set and returns one, with its rows' weights kept."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rarecast.errors import CannotFitError
from rarecast.methods import synthesis
from rarecast.methods.cleaning import edited_neighbours, tomek_links
from rarecast.methods.fit_plan import Rebalancing
from rarecast.methods.library_samplers import SVM_SMOTE_ROWS, kmeans_smote, resample_with, svm_smote
from rarecast.methods.subsample import draw_rows, rows_by_class
from rarecast.methods.training import TrainingSet
from rarecast.model.arrays import Design, Flags, Integers

__all__ = ["BUILDERS", "rebalance"]

Builder = Callable[[TrainingSet, Rebalancing, int], TrainingSet]
Maker = Callable[[synthesis.Order], TrainingSet]


def rebalance(training: TrainingSet, how: Rebalancing, seed: int) -> TrainingSet:
    if how.sampler is not None:
        rebalanced = resample_with(how.sampler, training, seed)
    else:
        rebalanced = BUILDERS[how.name](training, how, seed)
    if rebalanced.counts().min() == 0:
        raise CannotFitError("Rebalancing removed every training row of one class.")
    if how.name != "none" and np.array_equal(rebalanced.class_weights(), training.class_weights()):
        return rebalanced.noting("The classes were already as balanced as asked, so nothing was changed.")
    return rebalanced


def _asked(counts: NDArray, how: Rebalancing) -> NDArray:
    named = dict(how.counts)
    return np.array([named.get(label, count) for label, count in enumerate(counts)])


def _raised(counts: NDArray, how: Rebalancing) -> NDArray:
    return np.maximum(counts, _asked(counts, how) if how.counts else int(how.ratio * counts.max()))


def _lowered(counts: NDArray, how: Rebalancing) -> NDArray:
    return np.minimum(counts, _asked(counts, how) if how.counts else int(counts.min() / how.ratio))


def _weights(training: TrainingSet, how: Rebalancing, seed: int) -> TrainingSet:
    before = training.class_weights()
    after = _asked(before, how) if how.counts else _raised(before, how)
    return replace(training, weights=training.weights * (after / before * before.sum() / after.sum())[training.y])


def _undersample(training: TrainingSet, how: Rebalancing, seed: int) -> TrainingSet:
    kept = _lowered(training.counts(), how)
    return training.take_rows(draw_rows(rows_by_class(training), kept, np.random.default_rng(seed), repeats=False))


def _oversample(training: TrainingSet, how: Rebalancing, seed: int) -> TrainingSet:
    extra = _raised(training.counts(), how) - training.counts()
    repeated = draw_rows(rows_by_class(training), extra, np.random.default_rng(seed), repeats=True)
    copies = 1 + np.bincount(repeated, minlength=len(training.y))
    return replace(training, weights=training.weights * copies, copies=copies)


def _synthesise(make: Maker, training: TrainingSet, how: Rebalancing, seed: int) -> TrainingSet:
    counts = training.counts()
    parts, notes = [training], training.notes
    for label, extra in enumerate(_raised(counts, how) - counts):
        if extra == 0:
            continue
        neighbours = min(how.neighbours, int(counts[label]) - 1)
        if neighbours == 0:
            raise CannotFitError("A training fold has a single case, and new cases are made between two.")
        if neighbours < how.neighbours:
            notes += (f"A fold with {counts[label]} cases used {neighbours} neighbours, not {how.neighbours}.",)
        if make is synthesis.smote and counts[label] > (most := synthesis.CASES_SEARCHED_TOGETHER):
            notes += (f"SMOTE found each case's neighbours within a random group of at most {most:,} cases.",)
        parts.append(make(synthesis.Order(training, label, int(extra), neighbours, seed)))
    return replace(training.with_rows_of(parts), notes=notes)


def _svm_smote(training: TrainingSet, how: Rebalancing, seed: int) -> TrainingSet:
    if len(training.y) > SVM_SMOTE_ROWS:
        training = training.noting(f"SVM-SMOTE made its new cases from a sample of about {SVM_SMOTE_ROWS:,} rows.")
    return _synthesise(svm_smote, training, how, seed)


def _smote_less(
    find: Callable[[Design, Integers], Flags], training: TrainingSet, how: Rebalancing, seed: int
) -> TrainingSet:
    grown = _synthesise(synthesis.smote, training, how, seed)
    return grown.take_rows(np.flatnonzero(~find(grown.design, grown.y)))


def _smote_undersample(training: TrainingSet, how: Rebalancing, seed: int) -> TrainingSet:
    counts = training.counts()
    halfway = replace(how, ratio=float(np.sqrt(how.ratio * counts.min() / counts.max())))
    return _undersample(_synthesise(synthesis.smote, training, halfway, seed), how, seed)


BUILDERS: dict[str, Builder] = {
    "none": lambda training, how, seed: training,
    "weights": _weights,
    "undersample": _undersample,
    "oversample": _oversample,
    "smote": partial(_synthesise, synthesis.smote),
    "smotenc": partial(_synthesise, synthesis.smotenc),
    "borderline1": partial(_synthesise, partial(synthesis.borderline, toward_others=False)),
    "borderline2": partial(_synthesise, partial(synthesis.borderline, toward_others=True)),
    "svm_smote": _svm_smote,
    "adasyn": partial(_synthesise, synthesis.adasyn),
    "kmeans_smote": partial(_synthesise, kmeans_smote),
    "safe_level_smote": partial(_synthesise, synthesis.safe_level),
    "smote_tomek": partial(_smote_less, tomek_links),
    "smote_enn": partial(_smote_less, edited_neighbours),
    "smote_undersample": _smote_undersample,
}
