"""A regression model written out in the predictors' own units, and the shape of each of its splines."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from rarecast.model.arrays import Floats
from rarecast.model.forms import Curve, Form, OneAgainstRest, Regression
from rarecast.model.hazards import PeriodHazards, ProportionalHazards
from rarecast.model.pipeline import Pipeline, RiskFunction
from rarecast.model.preparation import DesignColumn, Preparation, encode
from rarecast.recipe.predictor import Predictor
from rarecast.results.regression import (
    Equation,
    EquationTerm,
    HazardStep,
    Rescaling,
    Spline,
    SplineShape,
    Sum,
    no_equation_because,
)
from rarecast.stats.outcome import Classes
from rarecast.stats.privacy import shown_quantiles

__all__ = ["equation_of", "spline_shapes"]

_POINTS_ON_A_CURVE = 40
_CAUSES = ("event", "competing event")


def equation_of(
    function: RiskFunction, predictors: Sequence[Predictor], classes: Sequence[str]
) -> tuple[Equation | None, str | None]:
    """Return (equation, None), or (None, why) for a regression or a model of hazards, or else (None, None)."""
    pipelines = [pipeline for member in function.members for pipeline in member.pipelines]
    has_hazards = any(isinstance(each.form, PeriodHazards | ProportionalHazards) for each in pipelines)
    if not all(_regressions(each.form) for each in pipelines):
        return None, no_equation_because("the final model is not a single regression") if has_hazards else None
    obstacles = {
        "its blanks are filled by chained equations": any(each.preparation.chain for each in pipelines),
        "it averages several imputations": len(pipelines) > len(function.members),
        "it ends in isotonic steps": bool(function.calibrators[0].steps),
        "it blends several models of each class": len(function.calibrators) > 1 and len(pipelines) > 1,
        "it blends several models of hazards": has_hazards and len(function.members) > 1,
        "it has a weight for each of the many terms of its text or codes": any(
            score.name is not None for each in pipelines for score in each.preparation.term_scores
        ),
        "its splines are of principal components": any(
            len(each.preparation.columns[curve.column].sources) > 1
            for each in pipelines
            for form, _ in _regressions(each.form)
            for curve in form.curves
        ),
    }
    if reasons := [reason for reason, applies in obstacles.items() if applies]:
        return None, no_equation_because(" and ".join(reasons))
    first = pipelines[0]
    fills = {
        predictors[place].name: float(fill)
        for each in pipelines
        for place, fill in zip(each.inputs, each.preparation.fill, strict=True)
        if predictors[place].kind == "numeric" and not each.preparation.complete_only
    }
    complete_only = first.preparation.complete_only
    rescalings = [
        Rescaling(label, float(each.intercept), float(each.weights[0]))
        for label, each in zip(Classes(tuple(classes)).targets, function.calibrators, strict=True)
    ]
    if isinstance(form := first.form, PeriodHazards | ProportionalHazards):
        sums = [_sum(_CAUSES[cause], 0.0, [(first, cause, 1.0)], predictors) for cause in range(len(form.parts))]
        needed = [each for each in rescalings if (each.intercept, each.slope) != (0, 1)]
        hazards, steps = _hazard_steps(form)
        return Equation(hazards, sums, fills, needed, complete_only, steps), None
    if len(function.calibrators) == 1:
        calibrator = function.calibrators[0]
        parts = [(each, 0, float(weight)) for each, weight in zip(pipelines, calibrator.weights, strict=True)]
        total = _sum(classes[1], calibrator.intercept, parts, predictors)
        return Equation("logistic", [total], fills, [], complete_only), None
    sums = [_sum(label, 0.0, [(first, target, 1.0)], predictors) for target, label in enumerate(classes)]
    link: Literal["softmax", "each_against_rest"] = (
        "softmax" if isinstance(first.form, Regression) else "each_against_rest"
    )
    return Equation(link, sums, fills, rescalings, complete_only), None


def _hazard_steps(
    form: PeriodHazards | ProportionalHazards,
) -> tuple[Literal["proportional_hazards", "product_limit", "period_hazards"], list[HazardStep]]:
    """Name the way from a form's sums to its risk, and list the steps of its baseline up to the horizon."""
    if isinstance(form, PeriodHazards):
        periods = zip(form.ends.tolist(), form.shifts.T.tolist(), strict=True)
        return "period_hazards", [HazardStep(end, shifts) for end, shifts in periods if end <= form.horizon]
    if len(form.parts) == 1:
        return "proportional_hazards", [
            HazardStep(form.horizon, form.baselines[0, form.times == form.horizon].tolist())
        ]
    steps = zip(form.times[1:].tolist(), np.diff(form.baselines).T.tolist(), strict=True)
    return "product_limit", [HazardStep(end, rises) for end, rises in steps if end <= form.horizon and any(rises)]


def spline_shapes(
    function: RiskFunction, predictors: Sequence[Predictor], classes: Sequence[str], x: Floats
) -> list[SplineShape]:
    shapes = []
    for pipeline in (member.pipelines[0] for member in function.members):
        # Of a model of hazards only the event's part is drawn, since the competing event is no target.
        for event, (form, _) in zip(Classes(tuple(classes)).targets, _regressions(pipeline.form), strict=False):
            for curve in form.curves:
                column = pipeline.preparation.columns[curve.column]
                place = pipeline.inputs[column.sources[0]]
                if column.role != "number" or np.isnan(x[:, place]).all():
                    continue
                low, median, high = shown_quantiles(x[:, place], np.nanquantile(x[:, place], [0.02, 0.5, 0.98]))
                values = np.r_[median, np.linspace(low, high, _POINTS_ON_A_CURVE)]
                effect = curve.effect(_encoded(column, values).astype(np.float32))
                names = predictors[place].name, predictors[place].label, predictors[place].unit
                shapes.append(SplineShape(event, *names, values[1:].tolist(), (effect[1:] - effect[0]).tolist()))
    return sorted((each for each in shapes if np.ptp(each.values)), key=lambda each: -np.ptp(each.log_odds))


def _regressions(form: Form) -> list[tuple[Regression, int]]:
    """List each target's or cause's regression, and which of its outputs to use. Other forms give an empty list."""
    if isinstance(form, Regression):
        return [(form, output) for output in range(len(form.intercept))]
    if isinstance(form, PeriodHazards) and form.reads_period:
        return []
    if isinstance(form, OneAgainstRest | PeriodHazards | ProportionalHazards):
        return [(part, 0) for part in form.parts if isinstance(part, Regression)]
    return []


def _encoded(column: DesignColumn, values: Floats) -> Floats:
    inputs = np.broadcast_to(values, (column.sources[0] + 1, len(values)))
    return encode((column,), inputs, np.zeros(inputs.shape, bool))[0]


def _by_level(preparation: Preparation, column: int, levels: int) -> Floats:
    """Compute one of a category's design columns at each level, and last for a blank."""
    x = np.tile(preparation.fill, (levels + 1, 1))
    own = preparation.columns[column]
    x[:levels, own.sources[0]] = range(levels)
    if own.role != "score":
        return _encoded(own, x[:, own.sources[0]])
    x[levels, own.sources[0]] = np.nan
    return preparation.design(x)[:, column].astype(np.float64)


def _sum(
    event: str, intercept: float, parts: list[tuple[Pipeline, int, float]], predictors: Sequence[Predictor]
) -> Sum:
    """Add regressions into one sum in the predictors' own units. Each part is a pipeline, a target and a weight."""
    # A number has its slope, and a category the effect of each level. The last is the effect of being blank.
    effects = [np.zeros(max(len(each.levels), 1) + 1) for each in predictors]
    splines = []
    for pipeline, target, weight in parts:
        form, output = _regressions(pipeline.form)[target]
        intercept += weight * form.intercept[output]
        curves = {curve.column: curve for curve in form.curves}
        for number, column in enumerate(pipeline.preparation.columns):
            coefficient, place = weight * form.coefficients[number, output], pipeline.inputs[column.sources[0]]
            if column.role == "flag":
                effects[place][-1] += coefficient
            elif predictors[place].kind == "category":
                values = _by_level(pipeline.preparation, number, len(predictors[place].levels))
                effects[place] += coefficient * values
                effects[place] += weight * curves[number].effect(values.astype(np.float32)) if number in curves else 0
            elif number in curves:
                spline, constant = _natural(curves[number], column, weight, predictors[place])
                splines.append(spline)
                intercept += constant
            else:
                intercept += coefficient * column.offset
                for source, factor in zip(column.sources, column.factors, strict=True):
                    effects[pipeline.inputs[source]][0] += coefficient * factor
    terms = []
    for predictor, own in zip(predictors, effects, strict=True):
        names = predictor.name, predictor.label, predictor.unit
        if predictor.kind == "category":
            intercept, own = intercept + own[0], own - own[0]
            terms += [
                EquationTerm(*names, "level", *each) for each in zip(predictor.levels, own.tolist(), strict=False)
            ]
        else:
            terms.append(EquationTerm(*names, "value", None, float(own[0])))
        if not parts[0][0].preparation.complete_only:
            terms.append(EquationTerm(*names, "blank", None, float(own[-1])))
    return Sum(event, float(intercept), [term for term in terms if term.coefficient], splines)


def _natural(curve: Curve, column: DesignColumn, weight: float, predictor: Predictor) -> tuple[Spline, float]:
    """Convert a curve to the predictor's own units. Return it, and what the conversion adds to the intercept."""
    factor, offset, coefficients = column.factors[0], column.offset, weight * curve.coefficients
    names = predictor.name, predictor.label, predictor.unit
    if len(curve.nodes):
        parts = (curve.nodes - offset) / factor, curve.scores, curve.knots, coefficients
        return Spline(*names, *(each.tolist() for each in parts)), 0.0
    knots = (curve.knots - offset) / factor
    return Spline(*names, [], [], knots.tolist(), (factor * coefficients).tolist()), float(coefficients[0] * offset)
