"""Keeps levels that few patients have out of the outputs, since such a level could identify a person."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.recipe.levels import Level, level_index
from rarecast.recipe.plan import ColumnPlan
from rarecast.stats.privacy import FEWEST_PATIENTS
from rarecast.tables.cells import fold
from rarecast.tables.column import ColumnType, TypedColumn

__all__ = ["OTHER", "forget_rare_labels", "joined_to_neighbours", "patients_by_level"]

OTHER = "(other)"


def patients_by_level(values: pl.Series, levels: list[Level], patient: NDArray[np.int64] | None) -> list[int]:
    """Count the patients with each level. Where the count is clearly above or below `FEWEST_PATIENTS`, count rows."""
    counts = [level.rows for level in levels]
    if patient is None:
        return counts
    surely_enough = FEWEST_PATIENTS * np.bincount(patient).max()
    if doubtful := [place for place, rows in enumerate(counts) if FEWEST_PATIENTS <= rows < surely_enough]:
        index = level_index(values, [level.keys for level in levels])
        found = pl.DataFrame({"level": index, "patient": patient}).filter(index.is_in(doubtful)).unique()
        for place, patients in found["level"].value_counts().iter_rows():
            counts[place] = patients
    return counts


def joined_to_neighbours(levels: list[Level], patients: list[int]) -> tuple[list[Level], tuple[float, ...]]:
    """Merge rare levels of sorted integers with their neighbours, as in "3 or more". Also give where each starts."""
    runs: list[list[int]] = [[]]
    for place in range(len(levels)):
        if sum(patients[each] for each in runs[-1]) >= FEWEST_PATIENTS:
            runs.append([])
        runs[-1].append(place)
    if len(runs) > 1 and sum(patients[each] for each in runs[-1]) < FEWEST_PATIENTS:
        runs[-2:] = [runs[-2] + runs[-1]]
    joined, starts = [], []
    for number, run in enumerate(runs):
        first, last = levels[run[0]], levels[run[-1]]
        if len(run) == 1:
            label = first.label
        elif number in (0, len(runs) - 1):
            label = f"{last.label} or less" if number == 0 else f"{first.label} or more"
        else:
            label = f"{first.label} to {last.label}"
        common = [levels[each] for each in run if patients[each] >= FEWEST_PATIENTS]
        joined.append(
            Level(label, tuple(key for each in common for key in each.keys), sum(levels[n].rows for n in run))
        )
        starts.append(float((last if number == 0 else first).keys[0]))
    return joined, tuple(starts)


def forget_rare_labels(
    plan: ColumnPlan, columns: dict[str, TypedColumn], named: dict[str, set[str]], settings: str
) -> None:
    """Remove from the plan each value label that few rows have, unless the user's own `settings` use it.

    `named` has the keys of the named levels of each categorical predictor.
    """

    def trimmed(name: str, kind: ColumnType) -> ColumnType:
        if not kind.value_labels or name not in columns:
            return kind
        counts = columns[name].as_words().drop_nulls().alias("word").value_counts()
        common = named.get(name) or {fold(word) for word, rows in counts.iter_rows() if rows >= FEWEST_PATIENTS}
        labels = {
            code: word for code, word in kind.value_labels.items() if fold(word) in common or fold(word) in settings
        }
        return replace(kind, value_labels=labels)

    plan.types = {name: trimmed(name, kind) for name, kind in plan.types.items()}
    for name, output in plan.outputs.items():
        types = plan.links[output.table].types
        if output.source in types and not output.summary:
            types[output.source] = trimmed(name, types[output.source])
