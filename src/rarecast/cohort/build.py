"""From files and settings to cohorts: for a study, for a saved model, or for risks that another model gave."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rarecast.cohort.cohort import Cohort
from rarecast.cohort.flow import Flow, include_rows
from rarecast.cohort.identifiers import Identifier, copies_of_rows, find_identifiers, patient_codes
from rarecast.cohort.leaks import Screen
from rarecast.cohort.outcome import MIN_EVENTS, Outcome, apply_outcome, check_classes, learn_outcome
from rarecast.cohort.predictors import Chosen, choose_predictors, predictor_sets
from rarecast.cohort.roles import (
    Roles,
    exclusions,
    find_roles,
    held_out_rows,
    sampling_weights,
    typed_frame,
    with_weights,
)
from rarecast.cohort.sources import open_columns, require_rows
from rarecast.cohort.summary import CohortSummary, ValueCount
from rarecast.errors import InputError
from rarecast.recipe.coding import Coding, code_column, stack
from rarecast.recipe.columns import Columns
from rarecast.recipe.predictor import Predictor
from rarecast.recipe.recipe import COHORT, Recipe, for_new_file
from rarecast.spec.data import DataSpec
from rarecast.spec.outcomes import OutcomeSpec
from rarecast.tables.read import Data
from rarecast.tables.words import find_name, quoted

__all__ = ["build_cohorts", "build_risk_cohort", "build_validation_cohort"]

_STRONGEST = 5


@dataclass(frozen=True)
class _Study:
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
        likeliest = min(repeated, key=lambda found: (not found.names_patient, -found.distinct), default=None)
        return self.roles.named.get("group") or (likeliest.name if likeliest else None)


def build_cohorts(
    spec: DataSpec, data: Data = None, tables: Mapping[str, Data] | None = None, *, min_events: int = MIN_EVENTS
) -> list[Cohort]:
    """One cohort for each outcome. `data` and `tables` stand in for the files that `spec` names."""
    study, flow = _open_study(spec, data, tables)
    columns = study.columns
    outcomes = {}
    for each in spec.every_outcome:
        with columns.working_out(f":outcome {each.title}"):
            outcomes[f":outcome {each.title}"] = learn_outcome(columns, each, flow)
    cohorts = []
    for own, outcome in outcomes.items():
        check_classes(outcome, min_events)
        screen = Screen(outcome.y.filter(outcome.flow.kept).to_numpy(), len(outcome.rule.classes))
        left_out = exclusions(columns, spec, study.roles, study.identifiers, list(outcomes), own)
        chosen = choose_predictors(columns, spec, left_out, outcome.flow.kept, screen)
        chosen.notes += _order_notes(study, outcome, screen)
        sets = predictor_sets(columns, spec, chosen)
        prevalence = outcome.rule.spec.population_prevalence or spec.population_prevalence
        cohort = _assemble(study, outcome, chosen, prevalence)
        cohorts.append(replace(cohort, predictor_sets=sets, recipe=_recipe(study, spec, outcome, own, chosen)))
    return cohorts


def build_risk_cohort(spec: DataSpec, risks: Sequence[str], data: Data = None) -> Cohort:
    """A cohort whose predictors are these columns of numbers, such as risks from any model. A blank is NaN."""
    study, flow = _open_study(spec, data, None)
    outcome = learn_outcome(study.columns, spec.every_outcome[0], flow)
    check_classes(outcome, 1)
    chosen = Chosen()
    for name in risks:
        column = study.columns.numbers(name, "risk")
        is_percent = study.columns.get(study.columns.name(name)).unit == "%"
        chosen.values.append(column.filter(outcome.flow.kept).to_numpy() / (100 if is_percent else 1))
        chosen.codings.append(Coding(Predictor(name, "numeric", name)))
    return _assemble(study, outcome, chosen, spec.population_prevalence, rows_may_be_copies=False)


def build_validation_cohort(
    recipe: Recipe,
    data: Data,
    tables: Mapping[str, Data] | None = None,
    *,
    outcome: str | None = None,
    positive: str | None = None,
    group: str | None = None,
    site: str | None = None,
    subgroups: Sequence[str] = (),
    comparator: str | None = None,
    weights: str | None = None,
    population_prevalence: float | None = None,
) -> Cohort:
    """New patients under a saved model's criteria, outcome and coding. `outcome` and `positive` replace its own."""
    rule = recipe.outcome
    assert rule is not None
    recipe = recipe.model_copy(deep=True)
    plan = recipe.plan
    if outcome:
        plan = recipe.plan = plan.only([_CRITERIA, *(predictor.name for predictor in recipe.predictors)])
    table = require_rows(for_new_file(data, plan.reading, recipe.inputs))
    recipe.require(table, [*dict.fromkeys([*plan.types, *plan.typed])])
    known = [*plan.types, *plan.typed]
    as_stored = {find_name(name, table.columns): name for name in known}
    table = replace(table, columns={as_stored.get(name, name): cells for name, cells in table.columns.items()})
    if positive is not None and not outcome and rule.keys:
        plan.types.pop(find_name(rule.spec.outcome or "", plan.types) or "", None)
    columns = Columns(
        plan, table, recipe.open_tables(list(plan.links), tables, strict=True), learning=True, strict=True
    )
    spec = DataSpec(
        outcome=outcome or rule.spec.title,
        positive=positive,
        group=group or (recipe.group and find_name(recipe.group, table.columns)),
        weights=weights or (recipe.weights and find_name(recipe.weights, table.columns)),
        site=site,
        subgroups=list(subgroups),
        comparator=comparator,
        population_prevalence=population_prevalence,
    )
    study = _Study(columns, find_roles(columns, spec), find_identifiers(columns, table.height), table.height)
    flow = with_weights(columns, study.roles.named.get("weights"), include_rows(columns, recipe.include))
    if outcome or positive is not None:
        own = OutcomeSpec(outcome=outcome) if outcome else rule.spec
        found = _in_the_models_classes(
            learn_outcome(columns, own.model_copy(update={"positive": spec.positive}), flow), recipe
        )
    else:
        found = apply_outcome(columns, rule, flow)
    check_classes(found, 1)
    chosen = Chosen(codings=list(recipe.codings))
    for coding in recipe.codings:
        column = columns.get(coding.predictor.name)
        values, unseen = code_column(replace(column, values=column.values.filter(found.flow.kept)), coding)
        chosen.values.append(values)
        chosen.notes += [
            f'"{level.column}" is {quoted(level.value)} in {level.count:,} rows. The model never saw that level, '
            "so it is treated as missing."
            for level in unseen[:10]
        ]
    return replace(_assemble(study, found, chosen, population_prevalence), recipe=recipe)


_CRITERIA = ":criteria"


def _in_the_models_classes(outcome: Outcome, recipe: Recipe) -> Outcome:
    assert recipe.outcome is not None
    own, models = outcome.rule.classes, recipe.outcome.classes
    if len(own) == len(models) == 2:
        return outcome
    if len(models) == 2 or sorted(own) != sorted(models):
        raise InputError(
            f"The outcome has the values {', '.join(own)}, but the model predicts {', '.join(models)}."
            + " Name the event with --positive." * (len(models) == 2)
        )
    y = pl.Series([models.index(label) for label in own]).gather(outcome.y)
    return replace(outcome, y=y, rule=outcome.rule.model_copy(update={"classes": models}))


def _open_study(spec: DataSpec, data: Data, tables: Mapping[str, Data] | None) -> tuple[_Study, Flow]:
    columns, first_rows = open_columns(spec, data, tables or {})
    held_out = held_out_rows(columns, spec, first_rows)
    if held_out is not None:
        columns.learn_from &= ~held_out.fill_null(True)
    with columns.working_out(_CRITERIA):
        flow = include_rows(columns, spec.include)
    study = _Study(columns, find_roles(columns, spec), find_identifiers(columns, first_rows), first_rows, held_out)
    flow = with_weights(columns, study.roles.named.get("weights"), flow)
    if held_out is not None:
        flow = flow.then("Known to be in or out of the hold-out", held_out.is_not_null())
        if study.group:
            key = columns.key(study.group)
            trained_on = key.is_in(key.filter(flow.kept & ~held_out).drop_nulls().implode()).fill_null(False)
            flow = flow.then("Not a held-out row of a patient in the training rows", ~(held_out & trained_on))
    return study, flow


def _order_notes(study: _Study, outcome: Outcome, screen: Screen) -> list[str]:
    rows = outcome.flow.kept
    orders = {"The order of the rows": rows.arg_true().cast(pl.Float64)}
    for name in study.identifiers:
        if (column := study.columns.unchecked(name)).is_numbers:
            orders[f'"{name}"'] = column.values.filter(rows)
    return [
        f"{what} predicts the outcome (AUROC {auroc:.2f}). It is not used, and folds are shuffled; but if events and "
        "non-events were collected separately, other columns may differ for that reason alone."
        for what, order in orders.items()
        if (auroc := screen.order_predicts(order.to_numpy()))
    ]


def _recipe(study: _Study, spec: DataSpec, outcome: Outcome, own: str, chosen: Chosen) -> Recipe:
    plan = study.columns.plan
    plan.needs[COHORT] = [_CRITERIA, own]
    in_file = [found for name, found in study.identifiers.items() if name in study.columns.table.columns]
    best_id = min(in_file, key=lambda found: (found.repeats, found.counts_rows), default=None)
    keys = [name for table in plan.links for name in plan.needs[f"{table}:"] if name in plan.typed]
    return Recipe(
        plan=plan.only([COHORT, *(coding.predictor.name for coding in chosen.codings)]),
        codings=chosen.codings,
        id_column=best_id.name if best_id else study.group or next(iter(keys), None),
        group=study.roles.named.get("group"),
        weights=study.roles.named.get("weights"),
        include=spec.include,
        outcome=outcome.rule,
    )


def _patients(
    study: _Study, rows: pl.Series, copies: NDArray[np.int64] | None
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
    return copies, count, "Far more rows are identical than chance would give, so the copies of a row stay in one fold."


def _assemble(
    study: _Study, outcome: Outcome, chosen: Chosen, prevalence: float | None, *, rows_may_be_copies: bool = True
) -> Cohort:
    columns, rows, rule = study.columns, outcome.flow.kept, outcome.rule
    y = outcome.y.filter(rows).to_numpy().astype(np.int64)
    x = stack(chosen.values, len(y))
    duplicates, copies = copies_of_rows(chosen.values, y) if rows_may_be_copies else (0, None)
    patient, patients, grouping = _patients(study, rows, copies)
    held_out = None if study.held_out is None else study.held_out.filter(rows).to_numpy()
    if held_out is not None and not 0 < held_out.sum() < len(y):
        raise InputError(f"`holdout` leaves {held_out.sum():,} of {len(y):,} rows to test on. Both parts need rows.")
    predictors = tuple(coding.predictor for coding in chosen.codings)
    used = columns.plan.closure([*(each.name for each in predictors), _CRITERIA, f":outcome {rule.spec.title}"])
    read = {name: columns.made[name] for name in columns.names if name in columns.made and name in used}
    counts = outcome.counts()
    summary = CohortSummary(
        rows_read=columns.table.height,
        rows=len(y),
        events=counts[1] if len(counts) == 2 else len(y) - max(counts),
        predictors={predictor.name: predictor.kind for predictor in predictors},
        set_aside={name: why for name, why in chosen.set_aside.items() if name != _own_column(columns, outcome)},
        source=columns.table.source,
        outcome=_short(rule.spec.title),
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
        strongest=sorted(chosen.strength, key=lambda found: -found.auroc)[:_STRONGEST],
        duplicate_rows=duplicates,
        population_prevalence=prevalence,
        weights=study.roles.named.get("weights"),
        variables=list(predictors),
        notes=[*columns.table.notes, *(n for each in columns.others.values() for n in each.table.notes), *chosen.notes],
    )
    place = rows.arg_true().to_numpy().astype(np.int64)
    return Cohort(
        outcome=summary.outcome,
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


def _short(title: str) -> str:
    return re.sub(r"\s+", " ", title).strip()
