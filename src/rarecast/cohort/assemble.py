"""Puts chosen rows and predictors together as a cohort, with its summary."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.cohort import Cohort
from rarecast.cohort.identifiers import Identifier, copies_of_rows, patient_codes
from rarecast.cohort.outcome import Outcome
from rarecast.cohort.predictors import Chosen
from rarecast.cohort.roles import Roles, sampling_weights, typed_frame
from rarecast.cohort.summary import CohortSummary, ValueCount
from rarecast.errors import InputError
from rarecast.recipe.coding import stack
from rarecast.recipe.columns import Columns
from rarecast.spec.outcomes import OutcomeSpec
from rarecast.tables.words import find_name

__all__ = ["CRITERIA", "Shared", "assemble", "need_of"]

CRITERIA = ":criteria"
"""In `Plan.needs`, the name for all that the criteria read."""

_STRONGEST = 5
_SIGNS_IN_WORDS = {"<=": "at most", ">=": "at least", "!=": "not", "<>": "not", "<": "under", ">": "over"}


@dataclass(frozen=True)
class Shared:
    """What the cohorts of one study share."""

    columns: Columns
    roles: Roles
    identifiers: dict[str, Identifier]
    first_rows: int
    held_out: pl.Series | None = None

    @property
    def group(self) -> str | None:
        """The column named for it, or else the identifier with repeats that most likely names the patient."""
        repeated = [found for found in self.identifiers.values() if found.repeats]
        likeliest = min(
            repeated, key=lambda found: (not found.names_patient, found.distinct < 20, found.distinct), default=None
        )
        return self.roles.named.get("group") or (likeliest.name if likeliest else None)

    def held_out_among(self, rows: pl.Series) -> NDArray[np.bool_] | None:
        return None if self.held_out is None else self.held_out.filter(rows).to_numpy()


def _patients(
    study: Shared, rows: pl.Series, copies: NDArray[np.int64] | None
) -> tuple[NDArray[np.int64] | None, int, str | None]:
    """The codes that keep rows in one fold, the number of patients, and a sentence that says so."""
    count = int(rows.sum())
    if study.group:
        codes = patient_codes(study.columns.key(study.group).filter(rows))
        if (patients := int(codes.max()) + 1) < count:
            found = "" if "group" in study.roles.named else " The column was recognised by its name and its values."
            statement = (
                f'{count:,} rows come from {patients:,} patients ("{study.group}"); each one\'s rows stay in one fold.'
            )
            return codes, patients, statement + found
    if copies is None:
        return None, count, None
    return copies, count, "More rows are identical than the columns' variety explains, so copies stay in one fold."


def assemble(
    study: Shared, outcome: Outcome, chosen: Chosen, prevalence: float | None, *, rows_may_be_copies: bool = True
) -> Cohort:
    columns, rows, rule = study.columns, outcome.flow.kept, outcome.rule
    y = outcome.y.filter(rows).to_numpy().astype(np.int64)
    x = stack(chosen.values, len(y))
    duplicates, copies = copies_of_rows(chosen.values, y) if rows_may_be_copies else (0, None)
    patient, patients, grouping = _patients(study, rows, copies)
    held_out = study.held_out_among(rows)
    if held_out is not None and not 0 < held_out.sum() < len(y):
        raise InputError(f"`holdout` leaves {held_out.sum():,} of {len(y):,} rows to test on. Both parts need rows.")
    predictors = tuple(coding.predictor for coding in chosen.codings)
    used = set(columns.plan.closure([*(each.name for each in predictors), CRITERIA, need_of(rule.spec)]))
    read = {name: columns.made[name] for name in columns.names if name in columns.made and name in used}
    counts = outcome.counts()
    summary = CohortSummary(
        rows_read=columns.table.height,
        rows=len(y),
        events=counts[1] if len(counts) == 2 else len(y) - max(counts),
        predictors={predictor.name: predictor.kind for predictor in predictors},
        set_aside={name: why for name, why in chosen.set_aside.items() if name != _own_column(columns, outcome)},
        source=columns.table.source,
        outcome=rule.spec.title,
        event=rule.event,
        event_statement=outcome.statement(),
        classes=dict(zip(rule.classes, counts, strict=True)),
        patients=patients,
        group=study.group if patients < len(y) else None,
        grouping_statement=grouping,
        held_out_rows=None if held_out is None else int(held_out.sum()),
        flow=list(outcome.flow.steps),
        joins=[matched.counts() for matched in columns.matches.values()],
        missing_tokens=[
            ValueCount(name, *found) for name, each in read.items() for found in each.missing_counts.items()
        ],
        at_limit={name: each.at_limit for name, each in read.items() if each.at_limit},
        out_of_range={
            name: count
            for name, each in read.items()
            if each.outside is not None and (count := int(each.outside.filter(rows).sum()))
        },
        suspected_missing_codes=chosen.suspected,
        strongest=[each for each in sorted(chosen.strength, key=lambda x: -x.auroc)[:_STRONGEST] if each.auroc > 0.5],
        duplicate_rows=duplicates,
        population_prevalence=prevalence,
        weights=study.roles.named.get("weights"),
        variables=list(predictors),
        notes=[*columns.table.notes, *(n for each in columns.others.values() for n in each.table.notes), *chosen.notes],
    )
    place = rows.arg_true().to_numpy().astype(np.int64)
    return Cohort(
        outcome=_folder_name(rule.spec.title),
        classes=tuple(rule.classes),
        y=y,
        predictors=predictors,
        x=x,
        row=1 + np.where(place < study.first_rows, place, place - study.first_rows),
        frame=typed_frame(columns, study.roles, rows),
        patient=patient,
        weights=sampling_weights(columns, study.roles.named.get("weights"), prevalence, outcome),
        held_out=held_out,
        summary=summary,
    )


def _own_column(columns: Columns, outcome: Outcome) -> str | None:
    """The column that is the outcome itself. It is not listed as set aside."""
    return find_name(outcome.rule.spec.outcome or "", columns.names) if outcome.rule.keys else None


def need_of(outcome: OutcomeSpec) -> str:
    """In `Plan.needs`, the name for all that this outcome reads."""
    return f":outcome {outcome.title}"


def _folder_name(title: str) -> str:
    for sign, words in _SIGNS_IN_WORDS.items():
        title = title.replace(sign, f" {words} ")
    return " ".join(re.sub(r"[^\w=+,.()-]", " ", title).split())[:80].strip(". ") or "outcome"
