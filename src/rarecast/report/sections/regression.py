"""The report's odds ratios, spline shapes and full equation."""

from collections.abc import Iterator

from rarecast.figures.explanation import odds_plot, spline_plots, with_unit
from rarecast.figures.picture import Picture
from rarecast.report.blocks import Block, Figure, Heading, Note, Paragraph, Section, Table, prose
from rarecast.report.numbers import Shown, count, counted, odds_ratio, significant
from rarecast.results import Results
from rarecast.results.explanations import Explanations
from rarecast.results.regression import Equation, EquationTerm, OddsRatio, OddsRatios, Spline, SplineShape
from rarecast.stats.estimate import Estimate

__all__ = ["regression_sections"]

_MOST_ROWS = 25  # in the body of the report
_MOST_SPLINES = 6
_METHODS = {
    "maximum_likelihood": "by maximum likelihood",
    "firth": "with Firth's penalty",
    "ridge": "with a ridge penalty, which draws them toward 1",
}
_LINKS = {
    "logistic": "The risk is 1 / (1 + exp(−sum)). Recalibration is already in the coefficients.",
    "softmax": "Each class has a sum, and its probability is exp(sum) over the total of that for all classes.",
    "each_against_rest": "Each class has a sum, and its probability is 1 / (1 + exp(−sum)) over the total of that "
    "for all classes.",
}
_RESCALING_RULE = (
    "Each probability p then becomes 1 / (1 + exp(−a − b·log(p / (1 − p)))), and the results are divided by "
    "their total."
)
_BLANK_RULE = "A blank number takes the value listed for it, and also adds any term for being blank."
_SPLINE_RULE = (
    "A spline adds b1·z + b2·c1(z) + b3·c2(z) and so on, where z is the value or, if the spline has scores, the score "
    "read off by straight lines between the listed values and flat beyond them. With knots t1 to tk, and (u)+ for u if "
    "positive and otherwise 0, cj(z) = [(z − tj)+³ − (z − tk−1)+³·(tk − tj)/(tk − tk−1) + (z − tk)+³·(tk−1 − tj)/"
    "(tk − tk−1)] / (tk − t1)², as in R's rms."
)


def regression_sections(results: Results, found: Explanations) -> Iterator[Section]:
    many = results.has_many_classes
    if found.odds_ratios:
        leaders = [each.predictor for shap in found.shap.classes for each in shap.by_predictor]
        tables = (_odds(each, number, leaders, many) for number, each in enumerate(found.odds_ratios, 1))
        blocks = [block for own in tables for block in own]
        yield Section("odds_ratios", "Adjusted odds ratios", blocks)
    if found.splines:
        yield Section("splines", "The shape of each spline", list(_shapes(found.splines, many)))
    if found.equation is not None:
        yield Section("equation", "The full equation", list(_equation(found.equation)))
    elif found.no_equation:
        yield Section("equation", "The full equation", [Paragraph(found.no_equation)])


def _contrast(ratio: OddsRatio) -> str:
    if ratio.level is not None:
        return f"{ratio.level} vs {ratio.reference}"
    unit, step = ratio.unit or "", ratio.step
    is_one_span = step == 1 and unit in ("years", "months", "weeks", "days", "hours", "minutes")
    return f"per {unit[:-1]}" if is_one_span else f"per {step:g} {unit}".strip()


def _per_step(ratio: OddsRatio) -> Estimate:
    found = ratio.ratio
    return Estimate(*(None if each is None else each**ratio.step for each in (found.estimate, found.low, found.high)))


def _odds(found: OddsRatios, number: int, leaders: list[str], many: bool) -> Iterator[Block]:
    versus = f' for "{found.event}" against "{found.against}"' if many else ""
    robust = ", with a sandwich estimator for repeated patients or weights" if found.robust else ""
    intervals = f" Intervals are Wald's{robust}." if found.intervals else ""
    among = "the complete rows"
    if found.rows is not None and found.events is not None:
        among = f"{counted(found.rows, 'row')} with {counted(found.events, 'event')}"
    yield Paragraph(
        f"These odds ratios{versus} are from a separate logistic regression on the final model's predictors, without "
        f"rebalancing, in {among}. They were fitted {_METHODS[found.method]}.{intervals} Each number enters as a "
        "straight line, which hides any bend.",
        see=[f"odds_{number}", f"odds_plot_{number}"],
    )
    if found.rows_left_out:
        yield Note(f"Rows with a blank ({count(found.rows_left_out)}) were left out.")
    yield from map(Note, found.notes)
    place = {name: rank for rank, name in reversed(list(enumerate(leaders)))}
    usable = [each for each in found.ratios if each.ratio.estimate]
    if shown := sorted(usable, key=lambda each: place.get(each.predictor, len(leaders)))[:_MOST_ROWS]:
        labels = [f"{each.label}, {_contrast(each)}" for each in shown]
        which = " of the leading predictors" if len(shown) < len(usable) else ""
        caption = f"Adjusted odds ratios{which}{versus}{', with 95% intervals' if found.intervals else ''}."
        yield Figure(f"odds_plot_{number}", caption, Picture(odds_plot, labels, [*map(_per_step, shown)]), many)
    rows = [
        [
            each.label,
            f"{_contrast(each)} ({each.note})" if each.note else _contrast(each),
            odds_ratio(_per_step(each)),
            significant(each.ratio.estimate, 4) if each.level is None else "",
        ]
        for each in found.ratios
    ]
    header = ["Predictor", "Contrast", "Odds ratio (95% CI)" if found.intervals else "Odds ratio", "For one unit"]
    yield Table(f"odds_{number}", f"Adjusted odds ratios{versus}.", header, rows, supplementary=len(rows) > _MOST_ROWS)


def _shapes(shapes: list[SplineShape], many: bool) -> Iterator[Block]:
    shown = shapes[:_MOST_SPLINES]
    which = f"The {count(len(shown))} widest of {count(len(shapes))} splines" if shown != shapes else "The splines"
    caption = (
        f"{which}: the spline model's log odds against that at the median, from the 2nd to the 98th centile, "
        "with the other predictors held fixed."
    )
    yield Paragraph("A spline lets the effect of a number bend.")
    yield Figure("splines", caption, Picture(spline_plots, shown, name_class=many))


def _exact(value: float) -> Shown:
    """Format a coefficient with enough digits to reproduce a risk."""
    return Shown(f"{value:z.7g}".replace("-", "−"), {"": value})


def _term(term: EquationTerm) -> list[str]:
    when = {"value": "times the value", "level": f"if {term.level}", "blank": "if blank"}[term.kind]
    return [with_unit(term.label, term.unit), when, _exact(term.coefficient)]


def _equation(found: Equation) -> Iterator[Block]:
    many = len(found.sums) > 1
    splines = [(each.event, spline) for each in found.sums for spline in each.splines]
    yield prose(
        f"Add up the intercept and every {'term and spline' if splines else 'term'} that applies.",
        _LINKS[found.link],
        _RESCALING_RULE if many else "",
        _BLANK_RULE if found.fills else "",
        "A patient with a blank gets no risk." if found.complete_only else "",
        see=["equation", "equation_splines", "equation_fills"],
    )
    rows: list[list[str]] = []
    for place, each in enumerate(found.sums):
        if many:
            rows.append([Heading(each.event)])
        rows += [["Intercept", "always", _exact(each.intercept)], *map(_term, each.terms)]
        for rescaling in found.rescalings[place : place + 1]:
            rows.append(["Recalibration", "a", _exact(rescaling.intercept)])
            rows.append(["Recalibration", "b", _exact(rescaling.slope)])
    note = "A level that is not listed adds nothing."
    header = ["Predictor", "Applies", "Coefficient"]
    yield Table("equation", "The final model's equation.", header, rows, [note], len(rows) > _MOST_ROWS)
    if splines:
        rows = [row for event, spline in splines for row in _spline_rows(spline, f", {event}" if many else "")]
        header = ["Predictor", "Part", "Numbers"]
        yield Table("equation_splines", "The equation's splines.", header, rows, [_SPLINE_RULE], True)
    labels = {spline.predictor: with_unit(spline.label, spline.unit) for _, spline in splines}
    labels |= {term.predictor: with_unit(term.label, term.unit) for each in found.sums for term in each.terms}
    if rows := [[labels[name], _exact(fill)] for name, fill in found.fills.items() if name in labels]:
        caption = "The value that a blank number takes in the equation."
        yield Table("equation_fills", caption, ["Predictor", "Value"], rows, supplementary=True)


def _spline_rows(spline: Spline, of_class: str) -> list[list[str]]:
    parts = {
        "Values": spline.values,
        "Scores": spline.scores,
        "Knots": spline.knots,
        "Coefficients": spline.coefficients,
    }
    name = with_unit(spline.label, spline.unit) + of_class
    return [[name, part, ", ".join(map(_exact, values))] for part, values in parts.items() if values]
