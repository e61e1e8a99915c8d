"""What each selector chose, and how steadily across the folds."""

from collections import Counter, defaultdict
from statistics import fmean

from rarecast.methods.fit_plan import Unit
from rarecast.recipe.predictor import Predictor
from rarecast.results.candidates import Selected, Selection, SizeScore
from rarecast.selection.contest import Contest
from rarecast.stats.metrics import METRICS

__all__ = ["summarise_selections"]


def summarise_selections(contest: Contest) -> list[Selection]:
    selections, metric = [], contest.spec.search_metric
    for entry in contest.entries:
        once = contest.searched_once.get(entry.candidate.id)
        searches = [each for each in ([once] if once else [fit.found for fit in entry.fits]) if each and each.units]
        if not searches or entry.status != "ok":
            continue
        scores = defaultdict(list)
        for found in searches:
            for size, score in found.score_by_size:
                scores[size].append(METRICS[metric].direction * score)
        counts = Counter(unit for found in searches for unit in found.units)
        selected = [
            Selected(*_named(unit, contest.cohort.predictors[unit[0]]), count / len(searches))
            for unit, count in counts.most_common()
        ]
        selections.append(
            Selection(
                entry.candidate.id,
                entry.candidate.choices["selector"],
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
