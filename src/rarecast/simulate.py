"""A simulated cohort with known true risks: a rare outcome, blanks, non-linear effects, categories and noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

__all__ = ["HORIZON", "OUTCOME", "TRUE_PREDICTORS", "Simulated", "SimulatedFollowUp", "simulate", "simulate_follow_up"]

OUTCOME = "intensive_care"
TRUE_PREDICTORS = ("age", "heart_rate", "temperature", "lactate", "oxygen_saturation", "arrival", "diabetes")

HORIZON = 5.0

Floats = NDArray[np.float64]

_POPULATION_ROWS = 50_000
_SHAPE = 1.3  # of the Weibull times to both events


@dataclass(frozen=True)
class Simulated:
    table: pl.DataFrame
    true_risk: NDArray[np.float64]  # from the complete record, before any value was blanked


@dataclass(frozen=True)
class SimulatedFollowUp:
    table: pl.DataFrame
    hazard: Floats  # each patient's cumulative hazard of the event by the horizon, from the complete record
    competing_hazard: Floats

    def true_risk(self, time: float = HORIZON) -> Floats:
        """Give each patient's risk of the event by this time, allowing for the competing event."""
        either = self.hazard + self.competing_hazard
        return -np.expm1(-either * (time / HORIZON) ** _SHAPE) * self.hazard / either


def simulate(
    rows: int = 4000, *, prevalence: float = 0.06, signal: float = 1.0, noise_columns: int = 0, seed: int = 0
) -> Simulated:
    """Simulate emergency visits. Every seed samples the same population.

    `signal` multiplies every true effect: 0 is pure noise, and 1 gives a true AUROC near 0.81.
    """
    rng = np.random.default_rng(seed)
    columns, effect = _visits(rows, rng)
    true_risk = _risk(_intercept(prevalence, signal) + signal * effect)
    event = rng.random(rows) < true_risk
    return Simulated(_as_recorded(columns, {OUTCOME: np.where(event, "yes", "no")}, noise_columns, rng), true_risk)


def simulate_follow_up(
    rows: int = 4000,
    *,
    risk: float = 0.1,
    censored: float = 0.4,
    competing: float = 0.0,
    sicker_censored: float = 0.0,
    signal: float = 1.0,
    noise_columns: int = 0,
    seed: int = 0,
) -> SimulatedFollowUp:
    """Simulate patients followed for up to 10 years, with the columns `years` and `status`. The horizon is 5.

    `status` is 1 for the event, 2 for a competing event and 0 for censored. `risk` and `competing` are the population's
    risks by the horizon, each in the other's absence, and `censored` is its share censored before the horizon.
    `sicker_censored` is the log hazard ratio of censoring for one standard deviation of the true log hazard.
    """
    sample, population = np.random.default_rng(seed), np.random.default_rng(0)
    columns, effect = _visits(rows, sample)
    everyone, usual = _visits(_POPULATION_ROWS, population)

    def hazards(record: dict[str, NDArray], own: Floats) -> Floats:
        """Give the log relative hazards of the event, the competing event and censoring, as three rows."""
        sickness = (own - usual.mean()) / usual.std()
        frailty = 0.04 * (record["age"] - 58) + 0.5 * (record["smoking"] == "current")
        return np.array([0.8 * signal * (own - usual.mean()), frailty, sicker_censored * sickness])

    relative = hazards(everyone, usual)
    base = [_log_hazard(relative[0], risk), _log_hazard(relative[1], competing)]
    first = _first_event(np.exp(relative[:2] + np.c_[base]), population)[0]
    base.append(_log_hazard(relative[2], censored, np.minimum(first / HORIZON, 1)))
    by_horizon = np.exp(hazards(columns, effect) + np.c_[base])
    time, cause = _first_event(by_horizon[:2], sample)
    with np.errstate(divide="ignore"):
        last_contact = np.minimum(HORIZON * sample.exponential(size=rows) / by_horizon[2], 2 * HORIZON)
    ending = {"years": np.minimum(time, last_contact).round(4), "status": np.where(time <= last_contact, cause, 0)}
    return SimulatedFollowUp(_as_recorded(columns, ending, noise_columns, sample), by_horizon[0], by_horizon[1])


def _first_event(by_horizon: Floats, rng: np.random.Generator) -> tuple[Floats, NDArray[np.int64]]:
    """Draw the time and cause (1 or 2) of each patient's first event, from two rows of cumulative hazards."""
    with np.errstate(divide="ignore"):
        times = HORIZON * (rng.exponential(size=by_horizon.shape) / by_horizon) ** (1 / _SHAPE)
    return times.min(axis=0), 1 + times.argmin(axis=0)


def _log_hazard(log_relative: Floats, share: float, exposure: Floats | float = 1.0) -> float:
    """Find the log of the baseline's cumulative hazard at which this share of the population has an event."""
    if share == 0:
        return -np.inf
    return _solve(lambda base: -np.expm1(-np.exp(base + log_relative) * exposure).mean(), share)


def _as_recorded(
    columns: dict[str, NDArray], outcome: dict[str, NDArray], noise_columns: int, rng: np.random.Generator
) -> pl.DataFrame:
    """Make a table of the complete records, with blanks and columns of noise."""
    rows = len(columns["age"])
    for name, share in [("lactate", 0.3), ("crp", 0.2), ("temperature", 0.04), ("oxygen_saturation", 0.06)]:
        columns[name] = np.where(rng.random(rows) < share, np.nan, columns[name])
    for number in range(1, noise_columns + 1):
        columns[f"noise_{number}"] = rng.normal(size=rows).round(3)
    table = pl.DataFrame({"visit_id": np.arange(1, rows + 1), **columns, **outcome}, nan_to_null=True)
    unasked = pl.Series(rng.random(rows) < 0.1)
    return table.with_columns(smoking=pl.when(~unasked).then("smoking"))


def _visits(rows: int, rng: np.random.Generator) -> tuple[dict[str, NDArray], NDArray[np.float64]]:
    """Draw each visit's complete record, and give the effect of that record on the log odds."""
    illness = rng.normal(size=rows)  # ties the vital signs and tests together
    age = np.clip(rng.normal(58, 17, rows), 18, 98).round()
    heart_rate = (86 + 6 * illness + rng.normal(0, 14, rows)).round()
    temperature = (37.2 + 0.2 * illness + rng.normal(0, 0.8, rows)).round(1)
    lactate = np.exp(0.4 + 0.2 * illness + rng.normal(0, 0.45, rows)).round(1)
    saturation = np.clip(100 - rng.gamma(2, 1.8, rows) - 0.5 * illness, 70, 100).round()
    arrival = rng.choice(["walk-in", "ambulance", "transfer"], rows, p=[0.62, 0.3, 0.08])
    diabetes = rng.random(rows) < 0.08 + 0.002 * age
    columns: dict[str, NDArray] = {
        "age": age,
        "sex": rng.choice(["female", "male"], rows),
        "heart_rate": heart_rate,
        "temperature": temperature,
        "oxygen_saturation": saturation,
        "lactate": lactate,
        "crp": np.exp(3 + 0.3 * illness + rng.normal(0, 1, rows)).round(1),
        "sodium": rng.normal(139, 3.5, rows).round(),
        "arrival": arrival,
        "diabetes": np.where(diabetes, "yes", "no"),
        "smoking": rng.choice(["never", "former", "current"], rows, p=[0.55, 0.27, 0.18]),
    }
    effect = (
        0.03 * (age - 58)
        + 0.05 * np.maximum(heart_rate - 85, 0)
        + 0.9 * np.abs(temperature - 37.2)
        + 1.1 * np.log(np.maximum(lactate, 0.1))
        + 0.2 * np.maximum(96 - saturation, 0)
        + 0.7 * (arrival == "ambulance")
        + 1.2 * (arrival == "transfer")
        + diabetes * (0.5 + 0.7 * (lactate > 2))
    )
    return columns, effect


def _intercept(prevalence: float, signal: float) -> float:
    """Find the intercept that gives the population, not the sample, this prevalence."""
    _, effect = _visits(_POPULATION_ROWS, np.random.default_rng(0))
    return _solve(lambda intercept: _risk(intercept + signal * effect).mean(), prevalence)


def _solve(rising: Callable[[float], float], target: float) -> float:
    low, high = -40.0, 10.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if rising(middle) < target else (low, middle)
    return low


def _risk(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return 1 / (1 + np.exp(-log_odds))
