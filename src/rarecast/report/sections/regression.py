"""The report's sections on regressions: adjusted ratios, spline shapes and the full equation."""

from collections.abc import Iterator

from rarecast.figures.explanation import spline_plots, with_unit
from rarecast.figures.picture import Picture
from rarecast.report.blocks import Block, Figure, Heading, Paragraph, Section, Table, only_if, prose
from rarecast.report.numbers import Shown, count
from rarecast.report.sections.ratios import MOST_ROWS, ratio_sections
from rarecast.results import Results
from rarecast.results.cohort import FollowUpSummary
from rarecast.results.explanations import Explanations
from rarecast.results.regression import Equation, EquationTerm, Rescaling, Spline, SplineShape

__all__ = ["regression_sections"]

_MOST_SPLINES = 6
_LINKS = {
    "logistic": "The risk is 1 / (1 + exp(−sum)). Recalibration is already in the coefficients.",
    "softmax": "Each class has a sum, and its probability is exp(sum) over the total of that for all classes.",
    "each_against_rest": "Each class has a sum, and its probability is 1 / (1 + exp(−sum)) over the total of that "
    "for all classes.",
}
_HAZARD_LINKS = {  # by the link and the number of causes
    ("proportional_hazards", 1): "The risk by {horizon} is 1 − exp(−H·exp(sum)), where H is the baseline cumulative "
    "hazard.",
    (
        "product_limit",
        2,
    ): "Each cause has a sum. Start with a risk of 0 and S = 1, and take the steps of the baseline in "
    "order. In each, h1 is the event's rise times exp(its sum), and h2 is the same for the competing event; if h1 + h2 "
    "is over 1, divide both by it. Add S·h1 to the risk, and then multiply S by 1 − h1 − h2. The total is the risk by "
    "{horizon}.",
    ("period_hazards", 1): "In each period, h = log(1 + exp(sum + the period's shift)). The risk by {horizon} is "
    "1 − exp(−H), where H is the total of h over the periods.",
    ("period_hazards", 2): "Each cause has a sum. Start with a risk of 0 and S = 1, and take the periods in order. In "
    "each, h1 = log(1 + exp(the event's sum + its shift)), h2 is the same for the competing event, and h = h1 + h2. "
    "Add S·(1 − exp(−h))·h1 / h to the risk, and then multiply S by exp(−h). The total is the risk by {horizon}.",
}
_RECALIBRATION_RULE = "That risk p is then recalibrated to 1 / (1 + exp(−a − b·log(p / (1 − p))))."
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
    many, follow_up = results.has_many_classes, results.cohort.follow_up
    yield from ratio_sections(results, found)
    if found.splines:
        yield Section(
            "splines", "The shape of each spline", list(_shapes(found.splines, many, of_hazard=follow_up is not None))
        )
    if found.equation is not None:
        yield Section("equation", "The full equation", list(_equation(found.equation, follow_up)))
    elif found.no_equation:
        yield Section("equation", "The full equation", [Paragraph(found.no_equation)])


def _shapes(shapes: list[SplineShape], many: bool, *, of_hazard: bool) -> Iterator[Block]:
    shown = shapes[:_MOST_SPLINES]
    which = f"The {count(len(shown))} widest of {count(len(shapes))} splines" if shown != shapes else "The splines"
    scale = "log odds of the event in a period, among those still free of any event," if of_hazard else "log odds"
    caption = (
        f"{which}: the spline model's {scale} against that at the median, from the 2nd to the 98th centile, "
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


def _from_sums_to_risk(found: Equation, follow_up: FollowUpSummary | None) -> list[str]:
    if follow_up is None:
        return [_LINKS[found.link], *only_if(found.rescalings, _RESCALING_RULE)]
    horizon = follow_up.in_words(follow_up.horizon)
    if found.link == "logistic":
        return [_LINKS[found.link], f"It is the risk by {horizon}."]
    link = _HAZARD_LINKS[found.link, len(found.sums)].format(horizon=horizon)
    return [link, *only_if(found.rescalings, _RECALIBRATION_RULE)]


def _steps(found: Equation, follow_up: FollowUpSummary) -> Table:
    what = "shift" if found.link == "period_hazards" else "rise in cumulative hazard"
    header = [
        with_unit("Up to time", follow_up.unit),
        *(f"{each.event.capitalize()}, {what}" for each in found.sums),
    ]
    rows = [[_exact(step.end), *map(_exact, step.baselines)] for step in found.steps]
    return Table("equation_baseline", "The equation's baseline.", header, rows, supplementary=len(rows) > MOST_ROWS)


def _equation(found: Equation, follow_up: FollowUpSummary | None) -> Iterator[Block]:
    many = len(found.sums) > 1
    splines = [(each.event, spline) for each in found.sums for spline in each.splines]
    yield prose(
        f"Add up the intercept and every {'term and spline' if splines else 'term'} that applies.",
        *_from_sums_to_risk(found, follow_up),
        _BLANK_RULE if found.fills else "",
        "A patient with a blank gets no risk." if found.complete_only else "",
        see=["equation", "equation_baseline", "equation_splines", "equation_fills"],
    )
    rows: list[list[str]] = []
    for place, each in enumerate(found.sums):
        if many:
            rows.append([Heading(each.event.capitalize() if follow_up else each.event)])
        rows += [["Intercept", "always", _exact(each.intercept)], *map(_term, each.terms)]
        if follow_up is None:
            rows += _rescaling_rows(found.rescalings[place : place + 1])
    if follow_up is not None:
        rows += only_if(many and found.rescalings, [Heading("Risk of the event")])
        if found.link == "proportional_hazards":
            rows.append(["Baseline cumulative hazard", "H", _exact(found.steps[0].baselines[0])])
        rows += _rescaling_rows(found.rescalings)
    note = "A level that is not listed adds nothing."
    header = ["Predictor", "Applies", "Coefficient"]
    yield Table("equation", "The final model's equation.", header, rows, [note], len(rows) > MOST_ROWS)
    if follow_up is not None and found.link in ("product_limit", "period_hazards"):
        yield _steps(found, follow_up)
    if splines:
        rows = [row for event, spline in splines for row in _spline_rows(spline, f", {event}" if many else "")]
        header = ["Predictor", "Part", "Numbers"]
        yield Table("equation_splines", "The equation's splines.", header, rows, [_SPLINE_RULE], True)
    labels = {spline.predictor: with_unit(spline.label, spline.unit) for _, spline in splines}
    labels |= {term.predictor: with_unit(term.label, term.unit) for each in found.sums for term in each.terms}
    if rows := [[labels[name], _exact(fill)] for name, fill in found.fills.items() if name in labels]:
        caption = "The value that a blank number takes in the equation."
        yield Table("equation_fills", caption, ["Predictor", "Value"], rows, supplementary=True)


def _rescaling_rows(rescalings: list[Rescaling]) -> list[list[str]]:
    parts = (part for each in rescalings for part in (("a", each.intercept), ("b", each.slope)))
    return [["Recalibration", letter, _exact(value)] for letter, value in parts]


def _spline_rows(spline: Spline, of_class: str) -> list[list[str]]:
    parts = {
        "Values": spline.values,
        "Scores": spline.scores,
        "Knots": spline.knots,
        "Coefficients": spline.coefficients,
    }
    name = with_unit(spline.label, spline.unit) + of_class
    return [[name, part, ", ".join(map(_exact, values))] for part, values in parts.items() if values]
