"""Models with few predictors, and the points score."""

from dataclasses import dataclass

from rarecast.stats.estimate import Estimate

__all__ = [
    "CardItem",
    "KeptPredictor",
    "PointsBand",
    "PointsCard",
    "SmallModel",
    "SmallModels",
    "Smallest",
    "TotalRisk",
]


@dataclass(frozen=True)
class PointsBand:
    """The points for values from `low` up to but not including `high` (None is no limit), or for some levels."""

    points: int
    low: float | None = None
    high: float | None = None
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class CardItem:
    predictor: str
    label: str
    unit: str | None
    bands: list[PointsBand]
    blank_points: int


@dataclass(frozen=True)
class TotalRisk:
    points: int
    risk: float
    flagged: bool
    share: float | None  # of the training rows, those with this total; None if counted with the total before it
    events_share: float | None  # and of their events


@dataclass(frozen=True)
class PointsCard:
    items: list[CardItem]
    totals: list[TotalRisk]  # from 0 to the highest possible


@dataclass(frozen=True)
class KeptPredictor:
    predictor: str
    label: str
    share: float  # of the folds whose own selection chose it too


@dataclass(frozen=True)
class SmallModel:
    id: str
    size: int  # the most predictors that it may have
    reason: str | None = None  # why it could not be fitted
    metrics: dict[str, Estimate] | None = None
    differences: dict[str, Estimate] | None = None  # its figure less the full model's, on the same patients
    predictors: tuple[KeptPredictor, ...] = ()  # as chosen on all the training rows, in the order chosen


@dataclass(frozen=True)
class Smallest:
    size: int
    metrics: dict[str, Estimate]  # corrected for the choice of size, or from the hold-out
    share: float  # of the resamples, those in which the same size was the smallest


@dataclass(frozen=True)
class SmallModels:
    full_id: str
    full_predictors: int
    full_metrics: dict[str, Estimate]  # the baseline for the differences; not corrected for the choice of model
    learner: str
    sizes: list[SmallModel]
    margin: float  # of AUROC
    smallest: Smallest | None
    points: SmallModel | None
    card: PointsCard | None
    saved: str | None  # the id of the one that is the final model
    notes: list[str]  # on the final model
