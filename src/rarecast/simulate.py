"""A simulated cohort with known true risks: a rare outcome, blanks, non-linear effects, categories and noise."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

__all__ = ["OUTCOME", "TRUE_PREDICTORS", "Simulated", "simulate"]

OUTCOME = "intensive_care"
TRUE_PREDICTORS = ("age", "heart_rate", "temperature", "lactate", "oxygen_saturation", "arrival", "diabetes")

_POPULATION_ROWS = 50_000


@dataclass(frozen=True)
class Simulated:
    table: pl.DataFrame
    true_risk: NDArray[np.float64]  # from the complete record, before any value was blanked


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
    for name, share in [("lactate", 0.3), ("crp", 0.2), ("temperature", 0.04), ("oxygen_saturation", 0.06)]:
        columns[name] = np.where(rng.random(rows) < share, np.nan, columns[name])
    for number in range(1, noise_columns + 1):
        columns[f"noise_{number}"] = rng.normal(size=rows).round(3)
    table = pl.DataFrame(
        {"visit_id": np.arange(1, rows + 1), **columns, OUTCOME: np.where(event, "yes", "no")}, nan_to_null=True
    )
    unasked = pl.Series(rng.random(rows) < 0.1)
    return Simulated(table.with_columns(smoking=pl.when(~unasked).then("smoking")), true_risk)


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
    low, high = -40.0, 10.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if _risk(middle + signal * effect).mean() < prevalence else (low, middle)
    return low


def _risk(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return 1 / (1 + np.exp(-log_odds))
