"""From files and settings to cohorts: for a study, for a saved model, or for risks that another model gave."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from rarecast.cohort.assemble import CRITERIA, Shared, assemble, need_of
from rarecast.cohort.cohort import Cohort
from rarecast.cohort.flow import Flow, include_rows
from rarecast.cohort.identifiers import find_identifiers
from rarecast.cohort.leaks import Screen
from rarecast.cohort.outcome import MIN_EVENTS, Outcome, apply_outcome, check_classes, learn_outcome
from rarecast.cohort.predictors import Chosen, choose_predictors, predictor_sets
from rarecast.cohort.roles import exclusions, find_roles, held_out_rows, with_weights
from rarecast.cohort.sources import open_columns, require_rows
from rarecast.errors import InputError
from rarecast.recipe.coding import Coding, code_column
from rarecast.recipe.columns import Columns
from rarecast.recipe.predictor import Predictor
from rarecast.recipe.recipe import COHORT, Recipe, for_new_file
from rarecast.spec.data import DataSpec
from rarecast.spec.outcomes import OutcomeSpec
from rarecast.tables.read import Data
from rarecast.tables.words import find_name, quoted

__all__ = ["build_cohorts", "build_risk_cohort", "build_validation_cohort"]


def build_cohorts(
    spec: DataSpec, data: Data = None, tables: Mapping[str, Data] | None = None, *, min_events: int = MIN_EVENTS
) -> list[Cohort]:
    """One cohort for each outcome. `data` and `tables` stand in for the files that `spec` names."""
    study, flow = _open_study(spec, data, tables)
    columns = study.columns
    outcomes = {}
    for each in spec.every_outcome:
        with columns.working_out(need_of(each)):
            outcomes[need_of(each)] = learn_outcome(columns, each, flow)
    cohorts = []
    for own, outcome in outcomes.items():
        check_classes(outcome, min_events)
        rows = outcome.flow.kept
        screen = Screen(outcome.y.filter(rows).to_numpy(), len(outcome.rule.classes), study.held_out_among(rows))
        left_out = exclusions(columns, spec, study.roles, study.identifiers, list(outcomes), own)
        chosen = choose_predictors(columns, spec, left_out, rows, screen)
        chosen.notes += _order_notes(study, outcome, screen)
        sets = predictor_sets(columns, spec, chosen)
        prevalence = outcome.rule.spec.population_prevalence or spec.population_prevalence
        cohort = assemble(study, outcome, chosen, prevalence)
        cohorts.append(replace(cohort, predictor_sets=sets, recipe=_recipe(study, spec, outcome, own, chosen)))
    if len({cohort.outcome.casefold() for cohort in cohorts}) < len(cohorts):
        raise InputError("Two outcomes would share a folder. Give each a `name` of its own.")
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
    return assemble(study, outcome, chosen, spec.population_prevalence, rows_may_be_copies=False)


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
    assert recipe.outcome is not None
    columns = _open_for_model(recipe, data, tables, own_outcome=not outcome)
    table = columns.table
    spec = DataSpec(
        outcome=outcome or recipe.outcome.spec.title,
        positive=positive,
        group=group or (recipe.group and find_name(recipe.group, table.columns)),
        weights=weights or (recipe.weights and find_name(recipe.weights, table.columns)),
        site=site,
        subgroups=list(subgroups),
        comparator=comparator,
        population_prevalence=population_prevalence,
    )
    flow = include_rows(columns, recipe.include)
    study = Shared(columns, find_roles(columns, spec), find_identifiers(columns, table.height), table.height)
    flow = with_weights(columns, study.roles.named.get("weights"), flow)
    if outcome or positive is not None:
        own = (OutcomeSpec(outcome=outcome) if outcome else recipe.outcome.spec).model_copy(
            update={"positive": spec.positive}
        )
        columns.forget(find_name(own.outcome or "", table.columns))  # this table may write it another way
        with columns.working_out(need_of(own)):
            found = _in_the_models_classes(learn_outcome(columns, own, flow), recipe)
    else:
        found = apply_outcome(columns, recipe.outcome, flow)
    check_classes(found, 1)
    chosen = _coded_as_in(recipe, columns, found.flow.kept)
    return replace(assemble(study, found, chosen, spec.population_prevalence), recipe=recipe)


def _open_for_model(recipe: Recipe, data: Data, tables: Mapping[str, Data] | None, *, own_outcome: bool) -> Columns:
    """Columns that the model knows are read as it stored them. Others, such as a site, are typed afresh."""
    plan = recipe.plan.only([COHORT if own_outcome else CRITERIA, *(each.name for each in recipe.predictors)])
    known = list(dict.fromkeys([*plan.types, *plan.typed]))
    table = require_rows(for_new_file(data, plan.reading, known))
    recipe.require(table, known)
    as_stored = {find_name(name, table.columns): name for name in known}
    table = replace(
        table,
        columns={as_stored.get(name, name): cells for name, cells in table.columns.items()},
        declared={as_stored.get(name, name): declared for name, declared in table.declared.items()},
    )
    others = recipe.model_copy(deep=True).open_tables(list(plan.links), tables, strict=True)
    return Columns(plan, table, others, learning=True, strict=True)


def _coded_as_in(recipe: Recipe, columns: Columns, rows: pl.Series) -> Chosen:
    chosen = Chosen(codings=list(recipe.codings))
    for coding in recipe.codings:
        column = columns.get(coding.predictor.name)
        values, unseen = code_column(replace(column, values=column.values.filter(rows)), coding)
        chosen.values.append(values)
        chosen.notes += [
            f'"{level.column}" is {quoted(level.value)} in {level.count:,} rows. The model never saw that level, '
            "so it is treated as missing."
            for level in unseen[:10]
        ]
    return chosen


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


def _open_study(spec: DataSpec, data: Data, tables: Mapping[str, Data] | None) -> tuple[Shared, Flow]:
    columns, first_rows = open_columns(spec, data, tables or {})
    held_out = held_out_rows(columns, spec, first_rows)
    if held_out is not None:
        columns.learn_from &= ~held_out.fill_null(True)
    with columns.working_out(CRITERIA):
        flow = include_rows(columns, spec.include)
    study = Shared(columns, find_roles(columns, spec), find_identifiers(columns, first_rows), first_rows, held_out)
    flow = with_weights(columns, study.roles.named.get("weights"), flow)
    if held_out is not None:
        flow = flow.then("Known to be in or out of the hold-out", held_out.is_not_null())
        if study.group:
            key = columns.key(study.group)
            trained_on = key.is_in(key.filter(flow.kept & ~held_out).drop_nulls().implode()).fill_null(False)
            flow = flow.then("Not a held-out row of a patient in the training rows", ~(held_out & trained_on))
    return study, flow


def _order_notes(study: Shared, outcome: Outcome, screen: Screen) -> list[str]:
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


def _recipe(study: Shared, spec: DataSpec, outcome: Outcome, own: str, chosen: Chosen) -> Recipe:
    plan = study.columns.plan
    plan.needs[COHORT] = [CRITERIA, own]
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
