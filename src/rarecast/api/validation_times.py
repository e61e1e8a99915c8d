"""The horizon and the unit of time of a validation, checked against the model's."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from rarecast.api.score_times import checked_times
from rarecast.cohort.cohort import Cohort
from rarecast.errors import InputError
from rarecast.model.saved import SavedModel
from rarecast.workflows.time_units import UNIT_ADVICE, check_time_unit

__all__ = ["ValidationTimes"]


@dataclass(frozen=True)
class ValidationTimes:
    saved: SavedModel
    in_table: float | None  # the horizon in the table's unit, where the model's own will not do
    other_horizon: float | None = None  # in the model's unit
    scale: float | None = None  # the table's units of time to one of the model's; None if the user has not said

    @classmethod
    def checked(cls, saved: SavedModel, horizon: float | None, scale: float | None) -> Self:
        assert saved.recipe.outcome is not None
        own = saved.recipe.outcome.spec.horizon
        if scale is not None and not (isinstance(scale, int | float) and 0 < scale < math.inf):
            raise InputError(f"--time-scale must be a number above 0, not {scale}.", setting="time_scale")
        if own is None:  # a horizon only says how this table records the model's outcome
            if scale is not None:
                raise InputError("This model has no horizon, so leave out --time-scale.", setting="time_scale")
            return cls(saved, horizon)
        if horizon is None or horizon == own:
            return cls(saved, None if scale is None else own * scale, None, scale)
        with cls(saved, None, None, scale).with_advice():
            [(_, other)] = checked_times(saved, str(horizon).removesuffix(".0"), "horizon")
        return cls(saved, other * (scale or 1), other, scale)

    @property
    def _is_unit_assumed(self) -> bool:
        return self.saved.function.timing is not None and self.scale is None

    @contextmanager
    def with_advice(self) -> Iterator[None]:
        """Add advice on units to an error about the horizon, since a wrong unit leaves no events, or no follow-up."""
        try:
            yield
        except InputError as error:
            if error.setting == "horizon" and self._is_unit_assumed:
                error.args = (f"{error} {UNIT_ADVICE}",)
            elif error.setting == "horizon" and self.in_table and self.scale not in (None, 1):
                error.args = (f"{error} --horizon is in the model's unit, so divide that by {self.scale:g}.",)
            raise

    def check_unit(self, cohort: Cohort) -> None:
        if self._is_unit_assumed:
            check_time_unit(self.saved, cohort)
