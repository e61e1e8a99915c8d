"""Adjusted odds ratios from a plain logistic refit, with intervals only where they mean what they say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from rarecast.cohort.cohort import Cohort
from rarecast.explain.imputations import draw_blanks, pooled
from rarecast.methods.encoders import MOST_LEVELS
from rarecast.methods.learners.likelihood import Likelihood
from rarecast.methods.learners.ridge import fit_ridge
from rarecast.methods.seeds import seed_for
from rarecast.model.arrays import Flags, Floats, Integers
from rarecast.recipe.predictor import Predictor
from rarecast.results.regression import OddsMethod, OddsRatio, OddsRatios
from rarecast.stats.estimate import UNDEFINED, Estimate, exponentiated, wald
from rarecast.stats.logistic import expit, fit_logistic, logit, sandwich
from rarecast.stats.outcome import Outcome

__all__ = ["odds_ratios"]


_EVENTS_FOR_INTERVALS = 5  # for each coefficient (Vittinghoff and McCulloch 2007, Am J Epidemiol 165:710-718)
_MOST_COLUMNS = 300
_FEWEST_PATIENTS = 30  # for a sandwich estimator
_FEWEST_ROWS = 5  # of a level with its own ratio
_NEARLY_COMPLETE = 0.95


@dataclass(frozen=True)
class _OddsTerm:
    source: int
    levels: tuple[int, ...] = ()
    reference: int = 0
    centre: float = 0.0
    spread: float = 1.0
    step: float = 1.0

    def of(self, x: Floats) -> Floats:
        """Compute the term's column. A blank is put at the mean, or at the reference level."""
        values = x[:, self.source]
        if self.levels:
            return np.isin(values, self.levels).astype(np.float64)
        return np.nan_to_num(values - self.centre) / self.spread


def odds_ratios(
    cohort: Cohort,
    rows: Integers,
    inputs: Sequence[int],
    *,
    selected: bool = False,
    complete_only: bool = False,
    imputations: int = 1,
    seed: int = 0,
) -> list[OddsRatios]:
    """Fit a logistic regression on `inputs` and give its odds ratios, for each class against the no-event class.

    `selected` says that the inputs were chosen by looking at the outcome, so that intervals would be too narrow.
    """
    predictors, x = [cohort.predictors[each] for each in inputs], cohort.x[np.ix_(rows, np.array(inputs, np.int64))]
    outcome, complete = cohort.outcome.take(rows), np.isnan(x).sum(axis=1) == 0
    tables, notes, left_out = [x], [], 0
    if imputations > 1 and not complete.all():
        events = outcome.events.astype(np.float64)
        tables = [draw_blanks(x, predictors, events, seed_for(seed, "inference", each)) for each in range(imputations)]
        notes.append(f"Blanks were imputed {imputations} times, with the outcome, and pooled by Rubin's rules.")
    elif complete_only or min(complete[outcome.y == each].mean() for each in np.unique(outcome.y)) >= _NEARLY_COMPLETE:
        left_out = int(np.count_nonzero(~complete))
        if left_out:
            outcome, x = outcome.take(complete), x[complete]
            tables = [x]
    else:
        notes.append(
            "A predictor with blanks has a term for being blank, so its ratio is among those in whom it was recorded, "
            "and adjustment for it is partial. Multiple imputation (imputations in study.toml) was not used."
        )
    y, classes = outcome.y, outcome.classes.labels
    against = Outcome.of(classes, y).classes.no_event  # the commonest among these rows
    found = []
    for label in (each for each in range(len(classes)) if each != against):
        # Of two classes every row is used, and a slice copies nothing.
        own: slice | Flags = slice(None) if outcome.classes.is_binary else (y == label) | (y == against)
        weights = None if outcome.weights is None else outcome.weights[own]
        patient = None if outcome.patient is None else outcome.patient[own]
        refit = _Refit(y[own] == label, weights, patient, predictors, x[own])
        if refit.terms and refit.cases:
            table = refit.table([each[own] for each in tables], classes[label], classes[against], selected, notes)
            found.append(replace(table, rows_left_out=left_out))
    return found


class _Refit:
    def __init__(
        self, event: Flags, weights: Floats | None, patient: Integers | None, predictors: list[Predictor], x: Floats
    ) -> None:
        self.event, self.predictors = event, predictors
        self.cases = int(min(event.sum(), (~event).sum()))
        self.weights = np.ones(len(event)) if weights is None else weights / weights.mean()
        self.patient = np.arange(len(event)) if patient is None else np.unique(patient, return_inverse=True)[1]
        self.robust = weights is not None or bool(self.patient.max(initial=0) + 1 < len(event))
        self.terms = [term for source, each in enumerate(predictors) for term in _terms(source, each, x[:, source])]
        self.x = x

    def table(self, tables: list[Floats], event: str, against: str, selected: bool, notes: list[str]) -> OddsRatios:
        separated = [self._separates(term) for term in self.terms]
        first = self._design(tables[0])
        each_has = self.cases / (first.shape[1] - 1)
        method: OddsMethod = "firth" if any(separated) else "maximum_likelihood"
        if each_has < _EVENTS_FOR_INTERVALS or first.shape[1] > _MOST_COLUMNS:
            method = "ridge"

        def fit_each(method: OddsMethod) -> list[tuple[Floats, Floats, bool]]:
            return [self._fit(self._design(each) if place else first, method) for place, each in enumerate(tables)]

        fits = fit_each(method)
        together = method == "maximum_likelihood" and not all(converged for *_, converged in fits)
        if together:
            method = "firth"
            fits = fit_each(method)
        own = slice(1, 1 + len(self.terms))
        estimate, error, quantile = pooled(*(np.array([fit[:2] for fit in fits]).swapaxes(0, 1)[:, :, own]))

        obstacles = {
            "the predictors were selected on these same patients": selected,
            f"there are {each_has:.1f} events for each coefficient": each_has < _EVENTS_FOR_INTERVALS,
            f"there are over {_MOST_COLUMNS} coefficients": first.shape[1] > _MOST_COLUMNS,
            "some predictors together separate the classes": together,
            "the fit did not converge": not all(converged for *_, converged in fits),
            f"there are under {_FEWEST_PATIENTS} patients or groups": self.robust
            and self.patient.max() + 1 < _FEWEST_PATIENTS,
        }
        reasons = [reason for reason, applies in obstacles.items() if applies]
        notes = list(notes)
        if reasons:
            notes.append(f"No intervals are given, because {' and '.join(reasons)}.")
        if any(separated):
            names = {
                self.predictors[term.source].label: 0 for term, it in zip(self.terms, separated, strict=True) if it
            }
            notes.append(
                f"Separation: some values of {', '.join(names)} occur in one class only. "
                "The penalty keeps those ratios finite, and their size is its doing."
            )
        aliased = np.zeros(len(self.terms), bool) if method == "ridge" else _aliased(first)[own]
        ratios = []
        for place, term in enumerate(self.terms):
            spread = np.nan if reasons or separated[place] else error[place] / term.spread
            ratio = exponentiated(wald(estimate[place] / term.spread, spread, quantile=quantile[place]))
            note = "determined by other predictors" if aliased[place] else "separation" if separated[place] else None
            ratios.append(_named(term, self.predictors[term.source], UNDEFINED if aliased[place] else ratio, note))
        counts = len(tables), len(self.event), int(self.event.sum())
        return OddsRatios(event, against, method, self.robust, *counts, not reasons, ratios, notes)

    def _design(self, x: Floats) -> Floats:
        blank = np.isnan(x).T[sorted({term.source for term in self.terms})]
        flags = {each.tobytes(): each for each in blank if each.any()}
        columns = chain([np.ones(len(x))], (term.of(x) for term in self.terms), flags.values())
        return np.fromiter(columns, (np.float64, len(x)), 1 + len(self.terms) + len(flags)).T

    def _separates(self, term: _OddsTerm) -> bool:
        values = self.x[:, term.source]
        if term.levels:
            sides = (self.event[np.isin(values, levels)] for levels in (term.levels, term.reference))
            return any(side.all() or not side.any() for side in sides)
        cases, others = (values[side & ~np.isnan(values)] for side in (self.event, ~self.event))
        return not (len(cases) and len(others)) or cases.min() >= others.max() or cases.max() <= others.min()

    def _fit(self, design: Floats, method: OddsMethod) -> tuple[Floats, Floats, bool]:
        """Fit one design. Return the coefficients, their variances, and whether they converged."""
        width = design.shape[1]
        if method == "ridge":
            likelihood = Likelihood(design[:, 1:].astype(np.float32), self.event.astype(np.int64), self.weights)
            return fit_ridge(likelihood, np.ones(width - 1)), np.zeros(width), True
        # The terms for being blank are not reported, and a weak prior keeps a rare one from separating.
        precision = np.diag(0.1 * (np.arange(width) > len(self.terms)))
        start = np.r_[logit(np.average(self.event, weights=self.weights)), np.zeros(width - 1)]
        fit = fit_logistic(
            design, self.event, weights=self.weights, prior_precision=precision, start=start, firth=method == "firth"
        )
        variances = fit.covariance.diagonal()
        if self.robust:
            residual = self.weights * (self.event - expit(design @ fit.coefficients))
            patients = self.patient.max() + 1
            variances = sandwich(fit.covariance, design, residual, self.patient).diagonal()
            variances = np.maximum(variances, 0) * patients / max(patients - 1, 1)
        return fit.coefficients, variances, fit.converged


def _terms(source: int, predictor: Predictor, values: Floats) -> list[_OddsTerm]:
    known = values[~np.isnan(values)]
    if len(known) == 0 or known.min() == known.max():
        return []
    if predictor.kind == "numeric":
        spread = float(known.std())
        step = max(10.0 ** math.floor(math.log10(spread) + 0.2), float((known % 1 == 0).all()))
        return [_OddsTerm(source, centre=float(known.mean()), spread=spread, step=step)]
    counts = np.bincount(known.astype(np.int64))
    reference = 0 if counts[0] >= _FEWEST_ROWS else int(counts.argmax())
    others = [int(level) for level in np.argsort(-counts, kind="stable") if counts[level] and level != reference]
    own = [level for level in others[:MOST_LEVELS] if counts[level] >= _FEWEST_ROWS]
    groups = [*((level,) for level in sorted(own)), tuple(others[len(own) :])]
    return [_OddsTerm(source, group, reference) for group in groups if group]


def _aliased(design: Floats) -> Flags:
    """Mark the columns that others determine exactly."""
    products = design.T @ design
    scale = np.sqrt(products.diagonal())
    values, vectors = np.linalg.eigh(products / scale / scale[:, None])
    return np.square(vectors[:, values < 1e-10]).sum(axis=1) > 1e-6


def _named(term: _OddsTerm, predictor: Predictor, ratio: Estimate, note: str | None) -> OddsRatio:
    names = predictor.name, predictor.label, predictor.unit
    if not term.levels:
        return OddsRatio(*names, None, None, term.step, ratio, note)
    level = predictor.levels[term.levels[0]] if len(term.levels) == 1 else f"{len(term.levels)} rarer levels"
    return OddsRatio(*names, level, predictor.levels[term.reference], 1.0, ratio, note)
