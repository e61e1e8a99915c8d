"""What each selector chose, and how steadily across the folds."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean

from rarecast.compare.contest import Contest
from rarecast.methods.plan import Unit
from rarecast.recipe.predictor import Predictor
from rarecast.stats.metrics import METRICS

__all__ = ["Selected", "Selection", "SizeScore", "summarise_selections"]


@dataclass(frozen=True)
class SizeScore:
    size: int
    score: float  # the inner folds' mean. They chose the subsets, so it shows the shape and overstates the level


@dataclass(frozen=True)
class Selected:
    predictor: str
    level: str | None  # when single levels were selected
    share: float  # of the searches that chose it


@dataclass(frozen=True)
class Selection:
    id: str
    selector: str
    metric: str
    searches: int  # one in each fold
    fits: int
    sizes: list[int]  # that each search chose
    by_size: list[SizeScore]
    selected: list[Selected]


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
