"""What each selector chose, and how steadily across the folds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from rarecast.methods.fit_plan import Unit
from rarecast.recipe.predictor import Predictor
from rarecast.results.candidates import Selected, Selection, SizeScore
from rarecast.selection.fitted import FittedCandidate
from rarecast.stats.metrics import METRICS

__all__ = ["summarise_selections"]


def summarise_selections(
    candidates: Sequence[FittedCandidate], predictors: Sequence[Predictor], metric: str
) -> list[Selection]:
    selections = []
    for fitted in candidates:
        once = fitted.candidate.found
        searches = [each for each in ([once] if once else [fit.found for fit in fitted.fits]) if each and each.units]
        if not searches:
            continue
        scores = defaultdict(list)
        for found in searches:
            for size, score in found.score_by_size:
                scores[size].append(METRICS[metric].direction * score)
        counts = Counter(unit for found in searches for unit in found.units)
        selected = [
            Selected(*_named(unit, predictors[unit[0]]), count / len(searches)) for unit, count in counts.most_common()
        ]
        selections.append(
            Selection(
                fitted.candidate.id,
                fitted.candidate.choices["selector"],
                metric,
                len(searches),
                sum(found.fits for found in searches),
                [len(found.units) for found in searches],
                [SizeScore(size, fmean(scores[size])) for size in sorted(scores)],
                selected,
            )
        )
    return selections


def _named(unit: Unit, predictor: Predictor) -> tuple[str, str | None]:
    code = unit[1]
    if code is None:
        return predictor.name, None
    return predictor.name, predictor.levels[code] if 0 <= code < len(predictor.levels) else "missing"
