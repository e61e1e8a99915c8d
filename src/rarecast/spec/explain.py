"""The choices about explanations, small models and points scores."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from rarecast.catalogue.models import MODELS
from rarecast.spec.base import Settings
from rarecast.spec.methods import known_name

__all__ = ["ExplainSpec"]

_MOST_PREDICTORS = 100
_SAVED = ("full", "smallest", "points_score")
_SMALL_LEARNERS = [name for name, model in MODELS.items() if name != "blend" and not model.holds_rows]


def _sizes(value: Any) -> Any:
    if isinstance(value, str):
        return [size for size in value.split(",") if size.strip()]
    return [value] if type(value) is int else value


def _saved(value: Any) -> Any:
    if not str(value).isdecimal():
        return known_name(
            str(value), _SAVED, "a model to save (full, smallest, points_score or a number of predictors)"
        )
    if not 1 <= int(value) <= _MOST_PREDICTORS:
        raise ValueError(f"A model to save has from 1 to {_MOST_PREDICTORS} predictors, not {value}.")
    return int(value)


class ExplainSpec(Settings):
    explain: bool = True
    """Explain the final model: SHAP values, importances, odds or hazard ratios and, for a regression, its equation."""
    small_models: bool = False
    """Also show performance against the number of predictors: 1 to 10, 12, 15 and 20."""
    small_sizes: Annotated[list[Annotated[int, Field(ge=1, le=_MOST_PREDICTORS)]], BeforeValidator(_sizes)] = []
    """Small models of just these numbers of predictors, such as [5, 6, 7]."""
    small_learner: Annotated[
        str, AfterValidator(lambda name: known_name(name, _SMALL_LEARNERS, "a model that can be made small"))
    ] = "spline_logistic"
    """The model that is fitted to each small set of predictors."""
    small_margin: Annotated[float, Field(ge=0, le=0.5)] = 0.01
    """How much AUROC the smallest model may give up against the full one."""
    points_score: bool = False
    """Also make a points score that fits on a card. It is for two classes."""
    points_predictors: Annotated[int, Field(ge=1, le=20)] = 7
    """The most predictors that the points score may have."""
    save: Annotated[Literal["full", "smallest", "points_score"] | int, BeforeValidator(_saved)] = "full"
    """The final model: "full", "smallest" (within the margin), "points_score", or a number of predictors."""
