"""Reviews how each column of a cohort's table was read, and summarises the review in a few lines."""

from collections.abc import Iterable, Iterator

from rarecast.cohort.predictors import ChosenPredictors
from rarecast.errors import first_few
from rarecast.results.cohort import CohortSummary
from rarecast.review import Action, Choice, ColumnReview, choice, column_choice

__all__ = ["action_lines", "review_columns", "review_lines"]

_MOST_NAMED = 6


def review_columns(names: list[str], outcome: str | None, chosen: ChosenPredictors) -> list[ColumnReview]:
    """Say what each column was read as. `outcome` is the column that is the outcome itself, if one is."""
    predictors = {coding.predictor.name: coding.predictor for coding in chosen.codings}
    reviews = []
    for name in names:
        overrule: Choice | None = None
        if name == outcome:
            reviews.append(ColumnReview(name, "outcome", "the study names it"))
        elif name in chosen.set_aside:
            overrule = None if name in chosen.cannot_keep else choice("Use it all the same", "keep", [name])
            reviews.append(ColumnReview(name, "set aside", chosen.set_aside[name], overrule))
        elif name in chosen.evidence:
            predictor = predictors[name]
            if predictor.kind == "numeric":
                overrule = column_choice("Its numbers are codes", name, "kind", "category")
            elif predictor.kind == "code":
                overrule = column_choice("It is a category", name, "kind", "category")
            elif "number" in chosen.evidence[name]:
                overrule = column_choice("It is a quantity", name, "kind", "numeric")
            else:
                overrule = choice("Leave it out", "drop", [name])
            reviews.append(ColumnReview(name, predictor.kind, chosen.evidence[name], overrule))
    return reviews


def review_lines(summary: CohortSummary) -> list[str]:
    """Summarise for the user the event, the rows excluded, the changes made to the table and the columns set aside."""
    lines = [summary.event_statement]
    if (followed := summary.follow_up) and followed.censored != 0:
        lines.append(f"By then {_count(followed.censored)} are censored, and {_count(followed.beyond)} still followed.")
    steps = [f'{_count(step.excluded)} at "{step.label}"' for step in summary.flow if step.excluded != 0]
    if steps:
        lines.append(f"Of {_count(summary.rows_read)} rows read, these were left out: {'; '.join(steps)}.")
    lines += filter(None, [summary.grouping_statement, *summary.review.layout])
    lines += action_lines(summary.review.actions)
    lines.append(f"{summary.rows:,} rows and {len(summary.predictors):,} predictors.")
    by_reason: dict[str, list[str]] = {}
    for name, reason in summary.set_aside.items():
        by_reason.setdefault(reason.partition(":")[0].partition(" (")[0], []).append(name)
    if by_reason:
        aside = "; ".join(f"{first_few(names, _MOST_NAMED)} ({reason})" for reason, names in by_reason.items())
        can_keep = any(each.overrule for each in summary.review.columns if each.read_as == "set aside")
        lines.append(f"Set aside: {aside}." + (" --keep brings a column back." if can_keep else ""))
    return lines


def action_lines(actions: Iterable[Action]) -> Iterator[str]:
    """Summarise the actions, one line a topic, with the command-line option that undoes the topic's first action."""
    by_topic: dict[str, list[Action]] = {}
    for action in actions:
        by_topic.setdefault(action.topic, []).append(action)
    for topic, alike in by_topic.items():
        undo = alike[0].undo
        which = f" for {alike[0].column}" if len(alike) > 1 else ""
        yield f"{topic}: {first_few([_in_brief(each) for each in alike], _MOST_NAMED)}." + (
            f" To undo it{which}: {undo.flag}" if undo else ""
        )


def _in_brief(action: Action) -> str:
    if action.rows:
        more = "…" if (action.count or 0) > len(action.rows) else ""
        rows = f"row{'s' if len(action.rows) > 1 else ''} {', '.join(map(str, action.rows))}{more}"
    else:
        rows = "" if action.count is None else f"{action.count:,} row{'' if action.count == 1 else 's'}"
    details = "; ".join(filter(None, [action.detail, rows]))
    return f"{action.column} ({details})" if details else str(action.column)


def _count(count: int | None) -> str:
    return "some" if count is None else f"{count:,}"
