"""The choices that take a study from files to a cohort."""

from rarecast.spec.base import Names, Settings

__all__ = ["DataSpec"]


class DataSpec(Settings):
    data: str | None = None
    """The table of patients. A relative path starts at the folder of study.toml."""
    outcome: str
    """A column, or a condition such as "weight < 2500"."""
    positive: str | None = None
    """The outcome's value that is the event."""
    drop: Names = []
    """Columns that are not predictors."""
    keep: Names = []
    """Columns that stay predictors although they would be set aside."""
    group: str | None = None
    """The column that names the patient, where one patient has many rows."""
    time: str | None = None
    """Also train on earlier periods of this column and test on later ones."""
    site: str | None = None
    """Also leave out each value of this column in turn."""
    comparator: str | None = None
    """An existing score in the table, to judge on the same patients."""
    subgroups: Names = []
    """Columns, predictors or not, within whose values the final model is judged."""
    holdout: float | str | None = None
    """Test on a hold-out instead of by cross-validation: a fraction, a column or condition, or a second file."""
    predictor_sets: dict[str, Names] = {}
    """Named lists of predictors. Every candidate is run on each."""
