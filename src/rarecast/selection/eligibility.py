"""Which candidates may become the final model."""

from collections.abc import Sequence

import numpy as np

from rarecast.errors import InputError, nearest
from rarecast.selection.candidates import Candidate
from rarecast.selection.fitted import FittedCandidate
from rarecast.spec.settings import Spec

__all__ = ["check_primary", "contenders_among"]


def _is_primary(candidate: Candidate, primary: str) -> bool:
    return primary == candidate.id or (primary == candidate.plan.model and candidate.plan.rebalancing.name == "none")


def _can_be_saved(candidate: Candidate, spec: Spec) -> bool:
    return candidate.plan.estimator is None and (spec.include_rows or not candidate.holds_rows)


def check_primary(spec: Spec, candidates: Sequence[Candidate]) -> None:
    if spec.primary is None:
        return
    named = [each for each in candidates if _is_primary(each, spec.primary)]
    if not named:
        known = [*(each.plan.model for each in candidates), *(each.id for each in candidates)]
        raise InputError(
            f'primary: "{spec.primary}" is not a model or candidate of this study. {nearest(spec.primary, known)}'
        )
    if not any(_can_be_saved(each, spec) for each in named):
        way_out = " Set include_rows to save patients' rows with it." * named[0].holds_rows
        raise InputError(f"primary: {spec.primary} cannot be saved as a model that holds only coefficients.{way_out}")


def contenders_among(entries: Sequence[FittedCandidate], spec: Spec) -> list[FittedCandidate]:
    """A candidate that scores fewer rows than another is not in the running: it may have dropped the hard ones."""
    allowed = [
        each
        for each in entries
        if _can_be_saved(each.candidate, spec) and (spec.primary is None or _is_primary(each.candidate, spec.primary))
    ]
    scored = {each: np.count_nonzero(~np.isnan(each.crossed.risk)) for each in allowed if each.crossed}
    if not scored:
        reasons = " ".join(f"{each.candidate.id}: {each.reason}" for each in allowed[:3])
        raise InputError(f"No candidate that could be the final model ran. {reasons}")
    return sorted(
        (each for each in scored if scored[each] == max(scored.values())), key=lambda each: each.candidate.complexity
    )
