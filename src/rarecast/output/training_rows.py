"""The hidden file by which `validate` knows the rows that trained a study's model. It is not for sharing."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rarecast.cohort.seen_rows import fingerprints
from rarecast.output.package import training_rows
from rarecast.workflows.develop import Development

__all__ = ["TRAINING_ROWS", "fingerprints_of", "read_fingerprints"]

TRAINING_ROWS = ".rarecast-rows.npy"


def fingerprints_of(finished: Development) -> NDArray[np.uint64]:
    """Fingerprint each training row by the predictors that the final model reads."""
    cohort, rows = finished.cohort, training_rows(finished)
    identifiers = None if cohort.identifiers is None else cohort.identifiers.filter(rows)
    return fingerprints(cohort.x[rows][:, finished.model.inputs()], identifiers)


def read_fingerprints(model_file: Path) -> NDArray[np.uint64] | None:
    """Read the fingerprints of the training rows from beside a model file. None if they are absent or damaged."""
    try:
        found = np.load(model_file.with_name(TRAINING_ROWS), allow_pickle=False)
    except (OSError, ValueError, EOFError):
        return None
    return found if found.dtype == np.uint64 and found.shape[1:] == (2,) else None
