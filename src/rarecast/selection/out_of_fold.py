"""Every candidate's out-of-fold risks as a table: the one output that lists patients."""

import numpy as np
import polars as pl

from rarecast.selection.contest import Contest

__all__ = ["out_of_fold_table"]


def out_of_fold_table(contest: Contest) -> pl.DataFrame:
    """`risk` and `flagged` are the final candidate's; then each candidate has a column under its id."""
    cohort, layout = contest.cohort, contest.layout
    splits = [layout.holdout] if layout.holdout else layout.splits
    fold = np.zeros((splits[-1].repeat + 1, len(cohort.outcome.y)), np.int64)
    for split in splits:
        fold[split.repeat, split.test] = fold[split.repeat].max() + 1
    repeat, row = np.nonzero(fold)
    suffixes = [f":{label}" for label in cohort.outcome.classes.labels] if len(cohort.outcome.classes) > 2 else [""]

    def by_class(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
        return {name + suffix: values[repeat, row, target] for target, suffix in enumerate(suffixes)}

    winner = contest.winner.risks
    columns = {"row": cohort.row[row], "repeat": repeat + 1, "fold": fold[repeat, row]}
    columns |= by_class("event", np.broadcast_to(contest.corrector.event.astype(np.int8), winner.risk.shape))
    columns |= by_class("risk", winner.risk) | by_class("flagged", winner.flagged.astype(np.int8))
    for entry in contest.entries:
        if entry.status == "ok":
            columns |= by_class(entry.candidate.id, entry.risks.risk)
    return pl.DataFrame(columns, nan_to_null=True)
