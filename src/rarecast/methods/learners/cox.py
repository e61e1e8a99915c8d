"""Cox regression, with a model for each cause, and Fine-Gray regression of the event's cumulative incidence."""

from functools import partial
from typing import Any

import numpy as np

from rarecast.errors import NotApplicableError
from rarecast.methods.training import Learned, TrainingSet
from rarecast.model.arrays import Floats
from rarecast.model.forms import Regression
from rarecast.model.hazards import ProportionalHazards
from rarecast.stats.cox import CoxFit, fit_cox, fit_fine_gray
from rarecast.stats.cox_ridge import fit_ridge_cox
from rarecast.stats.follow_up import COMPETING, EVENT, FollowUp
from rarecast.stats.periods import baseline_times

__all__ = ["cox", "fine_gray"]

_EVENTS_A_COEFFICIENT = 2  # with fewer, unpenalised estimates are mostly noise
_MOST_UNPENALISED_COLUMNS = 500
_MOST_COLUMNS = 2000


def cox(training: TrainingSet, settings: dict[str, Any], seed: int) -> Learned:
    follow_up = _follow_up(training)
    causes = {"event": EVENT} | ({"competing event": COMPETING} if follow_up.has_competing else {})
    fits = {
        name: partial(fit_cox, event=follow_up.status == status, ties=settings["ties"])
        for name, status in causes.items()
    }
    return _learned(training, settings, fits)


def fine_gray(training: TrainingSet, settings: dict[str, Any], seed: int) -> Learned:
    return _learned(training, settings, {"event": partial(fit_fine_gray, status=_follow_up(training).status)})


def _follow_up(training: TrainingSet) -> FollowUp:
    if training.follow_up is None:
        raise NotApplicableError("A model of hazards needs each patient's follow-up time.")
    return training.follow_up


def _learned(training: TrainingSet, settings: dict[str, Any], fits: dict[str, partial[CoxFit]]) -> Learned:
    """Fit each cause's regression, and keep its baseline at round times for a patient with the mean of each column."""
    follow_up, design = _follow_up(training), training.design
    if design.shape[1] > _MOST_COLUMNS:
        raise NotApplicableError(f"{design.shape[1]} columns are too many for a proportional hazards regression.")
    until = follow_up.horizon if settings["follow_up"] == "horizon" else np.inf
    times, mean = baseline_times(follow_up), design.mean(axis=0, dtype=np.float64)
    parts, baselines, notes = [], [], []
    for name, of_cause in fits.items():
        fit = partial(of_cause, design, follow_up.time, weights=training.weights, until=until)
        found, obstacle = _unpenalised(fit, design.shape[1]) if settings["penalty"] == "none" else (None, None)
        if obstacle:
            notes.append(f"The regression of the {name} was given a ridge penalty, because {obstacle}.")
        found = found or fit_ridge_cox(fit, _scales(training))
        parts.append(Regression(np.array([-mean @ found.coefficients]), found.coefficients[:, None]))
        baselines.append(np.append(0, found.baseline(times[1:], at=mean)))  # events at time 0 join the first step
    return Learned(ProportionalHazards(tuple(parts), follow_up.horizon, times, np.array(baselines)), notes=tuple(notes))


def _unpenalised(fit: partial[CoxFit], columns: int) -> tuple[CoxFit | None, str | None]:
    """Fit by maximum likelihood. Return (the fit, None), or (None, why it cannot be used)."""
    if columns > _MOST_UNPENALISED_COLUMNS:
        return None, f"there are over {_MOST_UNPENALISED_COLUMNS} columns"
    found = fit()
    if found.events < _EVENTS_A_COEFFICIENT * found.rank:
        return None, f"there are under {_EVENTS_A_COEFFICIENT} events for each coefficient"
    if not found.converged:
        return None, "some coefficients have no finite estimate, as when a level has no events"
    return found, None


def _scales(training: TrainingSet) -> Floats:
    """Give the change in each column whose effect the penalty weighs: a standard deviation, or having a level."""
    spread = training.design.std(axis=0, dtype=np.float64)
    return np.where(training.indicators | (spread == 0), 1, spread)
