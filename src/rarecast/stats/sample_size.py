"""How many patients a model needs (Riley et al. 2020, BMJ 368:m441), as R's pmsampsize."""

import math
from dataclasses import dataclass

import numpy as np

from rarecast.errors import InputError
from rarecast.stats.logistic import expit, logit

__all__ = ["SampleSize", "sample_size", "sample_size_for_study"]

_MARGIN = 0.05  # on Nagelkerke's R2 in the second criterion, and on the overall risk in the third
_DEFAULT_NAGELKERKE = 0.15  # what Riley et al. suggest when nothing is known of the model's strength


@dataclass(frozen=True)
class SampleSize:
    n: int  # the largest of the three criteria
    events: float  # expected among n patients
    events_per_parameter: float
    n_for_shrinkage: int  # coefficients need shrinking by no more than 1 - `shrinkage`
    n_for_optimism: int  # Nagelkerke's R2 is optimistic by no more than 0.05
    n_for_overall_risk: int  # the overall risk is known to within 0.05
    prevalence: float
    parameters: int
    shrinkage: float
    r2: float  # Cox-Snell
    max_r2: float
    note: str | None = None


def sample_size(
    *,
    prevalence: float,
    parameters: int,
    r2: float | None = None,
    nagelkerke: float | None = None,
    auroc: float | None = None,
    shrinkage: float = 0.9,
) -> SampleSize:
    """Work out how many patients are needed to develop a model. Give one of `r2`, `nagelkerke` and `auroc`.

    Args:
        prevalence: The share of patients who have the event, between 0 and 1.
        parameters: The coefficients to be estimated, counting each level and spline term.
        r2: The Cox-Snell R2 that the model is expected to reach.
        nagelkerke: Its expected Nagelkerke R2.
        auroc: Its expected AUROC.
        shrinkage: The least acceptable shrinkage factor; 0.9 allows 10% of overfitting.

    Example:
        print(rarecast.sample_size(prevalence=0.05, parameters=20, auroc=0.8).n)
    """
    _check_between("prevalence", "The prevalence", prevalence, 0, 1)
    _check_between("shrinkage", "The shrinkage", shrinkage, 0, 1)
    if not (1 <= parameters <= 1e9 and parameters == int(parameters)):
        raise InputError(
            f"The number of parameters must be a whole number of at least 1, not {parameters}.", setting="parameters"
        )
    given = [name for name, value in (("r2", r2), ("nagelkerke", nagelkerke), ("auroc", auroc)) if value is not None]
    if len(given) != 1:
        raise InputError("Give exactly one of r2 (Cox-Snell), nagelkerke and auroc.", setting="r2")
    ceiling = _max_r2(prevalence)
    if nagelkerke is not None:
        _check_between("nagelkerke", "Nagelkerke's R2", nagelkerke, 0, 1)
        r2 = nagelkerke * ceiling
    elif auroc is not None:
        _check_between("auroc", "The AUROC", auroc, 0.5, 1)
        r2 = _r2_from_auroc(auroc, prevalence)
    if r2 is None or not 1e-15 < r2 < min(ceiling, shrinkage):
        raise InputError(
            f"At a prevalence of {prevalence:g} and a shrinkage of {shrinkage:g}, the Cox-Snell R2 must be above 0 and "
            f"below {min(ceiling, shrinkage):.3g}, not {r2:g}. If yours is Nagelkerke's, give it as nagelkerke.",
            setting=given[0],
        )
    return _criteria(prevalence, int(parameters), r2, shrinkage)


def sample_size_for_study(*, prevalence: float, parameters: int, auroc: float | None) -> SampleSize:
    """Apply the criteria at a study's own AUROC. If that gives no answer, use Riley's default R2 and say so."""
    parameters = max(parameters, 1)
    if auroc is not None and 0.501 < auroc < 1:
        return _criteria(prevalence, parameters, _r2_from_auroc(auroc, prevalence), 0.9)
    found = "is undefined" if auroc is None else f"of {auroc:.2f} gives no sample size"
    note = f"The AUROC {found}, so a Nagelkerke R2 of {_DEFAULT_NAGELKERKE} is assumed."
    return _criteria(prevalence, parameters, _DEFAULT_NAGELKERKE * _max_r2(prevalence), 0.9, note)


def _criteria(prevalence: float, parameters: int, r2: float, shrinkage: float, note: str | None = None) -> SampleSize:
    def patients(factor: float) -> int:
        return math.ceil(parameters / ((factor - 1) * math.log1p(-r2 / factor)))

    ceiling = _max_r2(prevalence)
    first, second = patients(shrinkage), patients(r2 / (r2 + _MARGIN * ceiling))
    third = math.ceil((1.96 / _MARGIN) ** 2 * prevalence * (1 - prevalence))
    n, prevalence = max(first, second, third), float(prevalence)
    events = n * prevalence
    return SampleSize(
        n, events, events / parameters, first, second, third, prevalence, parameters, shrinkage, r2, ceiling, note
    )


def _max_r2(prevalence: float) -> float:
    return -math.expm1(2 * (prevalence * math.log(prevalence) + (1 - prevalence) * math.log1p(-prevalence)))


def _r2_from_auroc(auroc: float, prevalence: float) -> float:
    """Convert an AUROC to a Cox-Snell R2, by integrating the normal model that pmsampsize simulates."""
    from scipy.special import ndtri

    shift = math.sqrt(2) * ndtri(auroc)
    z = np.linspace(-9, 9, 1801)
    density = np.exp(-(z**2) / 2)
    gain = 0.0
    for share, sign in ((prevalence, 1), (1 - prevalence, -1)):
        likelihood = expit(sign * logit(prevalence) + shift * z + shift**2 / 2)
        gain += share * float(np.average(np.log(likelihood / share), weights=density))
    return -math.expm1(-2 * gain)


def _check_between(setting: str, what: str, value: float, low: float, high: float) -> None:
    if not low < value < high:
        hint = f" For {value:g}%, give {value / 100:g}." if value > 1 and low < value / 100 < high else ""
        raise InputError(f"{what} must be above {low:g} and below {high:g}, not {value:g}.{hint}", setting=setting)
