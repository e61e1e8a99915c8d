"""Spread a calibrated risk by the horizon over other times, so that it starts at 0 and never falls."""

from dataclasses import dataclass

import numpy as np

from rarecast.model.arrays import Floats

__all__ = ["Timing"]


@dataclass(frozen=True)
class Timing:
    """The times that a model covers, and a correction of its baseline hazard in each period."""

    horizon: float
    ends: Floats  # of the periods. One is the horizon, and the last is the latest time for which a risk is given
    factors: Floats  # the hazard in each period is multiplied by these; all 1 unless the baseline was refitted

    def grid(self, times: Floats) -> Floats:
        """List the times at which `spread` needs the cumulative hazard."""
        return np.union1d(self.ends, times)

    def spread(self, risk: Floats, shape: Floats, grid: Floats, times: Floats) -> Floats:
        """Give the risks by `times`, as rows by times. `shape` is proportional to each row's cumulative hazard."""
        shape = np.cumsum(np.diff(shape, axis=1, prepend=0) * self.factors[np.searchsorted(self.ends, grid)], axis=1)
        relative = shape[:, np.searchsorted(grid, times)] / shape[:, grid == self.horizon]
        spread = 1 - (1 - risk[:, None]) ** relative
        # Rounding must not take a risk past the horizon's, from either side.
        least, most = (
            np.where(times >= self.horizon, risk[:, None], 0),
            np.where(times > self.horizon, 1, risk[:, None]),
        )
        return np.clip(spread, least, most)
