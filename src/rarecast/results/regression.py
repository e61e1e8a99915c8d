"""Odds ratios, and a regression model written out."""

from dataclasses import dataclass
from typing import Literal

from rarecast.stats.estimate import Estimate

__all__ = [
    "Equation",
    "EquationTerm",
    "OddsMethod",
    "OddsRatio",
    "OddsRatios",
    "Rescaling",
    "Spline",
    "SplineShape",
    "Sum",
]


OddsMethod = Literal["maximum_likelihood", "firth", "ridge"]


@dataclass(frozen=True)
class OddsRatio:
    predictor: str
    label: str
    unit: str | None
    level: str | None  # None for a number, whose ratio is for one unit
    reference: str | None
    step: float  # a round number of units near a standard deviation, for showing ratios side by side; 1 for a level
    ratio: Estimate
    note: str | None = None


@dataclass(frozen=True)
class OddsRatios:
    """The adjusted odds ratios of one class against another."""

    event: str
    against: str
    method: OddsMethod
    robust: bool  # intervals allow for repeated patients or sampling weights
    imputations: int
    rows: int | None  # None where hidden
    events: int | None
    intervals: bool
    ratios: list[OddsRatio]
    notes: list[str]
    rows_left_out: int | None = 0  # of all classes, for having a blank


@dataclass(frozen=True)
class EquationTerm:
    """A term: `coefficient` times a value, or an indicator of a level or a blank. The first level adds nothing."""

    predictor: str
    label: str
    unit: str | None
    kind: Literal["value", "level", "blank"]
    level: str | None
    coefficient: float


@dataclass(frozen=True)
class Spline:
    """A restricted cubic spline in Harrell's basis, of the value or of its normal score.

    The score is interpolated between `values`, and flat beyond them.
    """

    predictor: str
    label: str
    unit: str | None
    values: list[float]
    scores: list[float]
    knots: list[float]  # none for a straight line
    coefficients: list[float]


@dataclass(frozen=True)
class Sum:
    event: str
    intercept: float
    terms: list[EquationTerm]
    splines: list[Spline]


@dataclass(frozen=True)
class Rescaling:
    """With several classes, one class's recalibration: expit(intercept + slope * the log odds of its probability)."""

    event: str
    intercept: float
    slope: float


@dataclass(frozen=True)
class Equation:
    """With two classes, the one sum is the log odds, recalibration and blending included.

    With more, `link` turns the sums into probabilities, each is rescaled, and the results are made to add up to 1.
    """

    link: Literal["logistic", "softmax", "each_against_rest"]
    sums: list[Sum]
    fills: dict[str, float]  # the value that a blank number takes
    rescalings: list[Rescaling]
    complete_only: bool


@dataclass(frozen=True)
class SplineShape:
    event: str
    predictor: str
    label: str
    unit: str | None
    values: list[float]  # from the 2nd to the 98th centile
    log_odds: list[float]  # of the spline model on its own, against the median
