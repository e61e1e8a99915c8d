"""Every candidate's out-of-fold risks as a table: the one output that lists patients."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rarecast.cohort.cohort import Cohort
from rarecast.engine.study_splits import Splits
from rarecast.selection.fitted import FittedCandidate
from rarecast.stats.predictions import Predictions

__all__ = ["out_of_fold_table"]


def out_of_fold_table(
    cohort: Cohort, splits: Splits, final: Predictions, candidates: Sequence[FittedCandidate]
) -> pl.DataFrame:
    """List each tested row in each repeat, with the final model's `risk` and `flagged`, and every candidate's risk."""
    classes, fold = cohort.outcome.classes, np.zeros(final.risk.shape[:2], np.int64)
    for split in splits.tested:
        fold[split.repeat, split.test] = fold[split.repeat].max() + 1
    repeat, row = np.nonzero(fold)
    suffixes = [""] if classes.is_binary else [f":{label}" for label in classes.labels]

    def by_class(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
        return {name + suffix: values[repeat, row, target] for target, suffix in enumerate(suffixes)}

    columns = {"row": cohort.row[row], "repeat": repeat + 1, "fold": fold[repeat, row]}
    columns |= by_class("event", np.broadcast_to(cohort.outcome.events.astype(np.int8), final.risk.shape))
    columns |= by_class("risk", final.risk) | by_class("flagged", final.flagged.astype(np.int8))
    for each in candidates:
        columns |= by_class(each.candidate.id, each.predictions.risk)
    return pl.DataFrame(columns, nan_to_null=True)
