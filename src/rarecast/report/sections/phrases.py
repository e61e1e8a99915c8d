"""The phrases that several sections share, so that one thing always has one name."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rarecast.catalogue.method import Method
from rarecast.catalogue.models import MODELS
from rarecast.catalogue.preparing import ENCODINGS, IMPUTERS, REBALANCERS, SELECTORS
from rarecast.evidence.conclusions import conclusions_of
from rarecast.report.numbers import count, counted, exact_percent, listed
from rarecast.results import CandidateChoices, Results
from rarecast.results.candidates import CandidateResult
from rarecast.spec.columns import ColumnSpec
from rarecast.spec.threshold import rule_in_words
from rarecast.stats.metrics import METRICS

__all__ = [
    "Names",
    "balances_itself",
    "basis",
    "final_in_words",
    "in_prose",
    "label_of",
    "leaned_on",
    "metric_name",
    "notes_on_final",
    "one_test_set",
    "own_figures",
    "predicted",
    "rarest",
    "settings_in_words",
    "threshold_rule",
    "validation",
    "weighting",
    "with_labels",
    "without_a_control",
]

_PROPER = ("Bayesian", "Friedman", "Gaussian", "Platt", "Brier", "Matthews", "Spiegelhalter", "F1", "Top k")
_OTHER_LABELS = {"points_score": "Points score"}


def label_of(name: str, catalogue: Mapping[str, Method]) -> str:
    """A user's own method goes by its own name."""
    return catalogue[name].label if name in catalogue else _OTHER_LABELS.get(name, name)


def in_prose(label: str) -> str:
    """Without the capital that it has only because it starts a label."""
    first = label.split(" ")[0]
    return label if label.startswith(_PROPER) or first[1:] != first[1:].lower() else label[:1].lower() + label[1:]


def metric_name(name: str) -> str:
    return METRICS[name].label


def with_labels(results: Results) -> Results:
    """With the comparator, subgroups, sites and periods under the labels that the authors gave their columns."""

    def labelled(found: Any) -> Any:
        return found and replace(found, column=_column_label(results, found.column))

    subgroups, comparator = list(map(labelled, results.evidence.subgroups)), labelled(results.evidence.comparator)
    evidence = replace(results.evidence, subgroups=subgroups, comparator=comparator)
    return replace(results, evidence=evidence, sites=labelled(results.sites), periods=labelled(results.periods))


def _column_label(results: Results, name: str) -> str:
    return results.design.spec.columns.get(name, ColumnSpec()).label or name


def predicted(results: Results) -> str:
    """The outcome's name, or the event where the name would not say which value is predicted."""
    cohort = results.cohort
    is_plain = results.has_many_classes or len(cohort.event) > 60 or bool(results.design.spec.outcomes)
    is_plain |= cohort.event.lower() in (f"{cohort.outcome.lower()} = {word}" for word in ("yes", "true", "1"))
    return _column_label(results, cohort.outcome) if is_plain else cohort.event


def rarest(results: Results, number: float) -> str:
    """A count of the training rows' rarest class, which limits what can be learned and need not be the event."""
    if results.has_many_classes:
        return f"{counted(number, 'event')} in the rarest class"
    events = results.cohort.events - (results.design.held_out_events or 0)
    return counted(number, "event" if 2 * events <= results.design.training_rows else "non-event")


class Names:
    """Candidates by id, each named by its model and by what sets it apart within the study."""

    def __init__(self, results: Results) -> None:
        self._candidates = {each.id: each for each in results.candidates}
        self._names_imputer = len({each.impute for each in results.candidates}) > 1
        self._names_ratio = len({CandidateChoices.of(each).ratio for each in results.candidates} - {None}) > 1

    def __getitem__(self, candidate_id: str) -> str:
        each = self._candidates[candidate_id]
        rebalancer = in_prose(self.rebalancer(each)) if each.rebalance != "none" else ""
        return ", ".join(filter(None, [label_of(each.model, MODELS), rebalancer, self.variant(each)]))

    def rebalancer(self, each: CandidateResult) -> str:
        ratio = CandidateChoices.of(each).ratio
        return label_of(each.rebalance, REBALANCERS) + (f" {ratio:g}:1" if ratio and self._names_ratio else "")

    def variant(self, each: CandidateResult) -> str:
        imputer = in_prose(label_of(each.impute, IMPUTERS)) + (" imputation" if each.impute == "median" else "")
        tags, _, named_set = each.id.partition(f"+{each.impute}")[2].partition("+set=")
        words = [imputer if self._names_imputer else "", *map(_tag_in_words, tags.split("+"))]
        words.append(f"set {named_set}" if named_set else "")
        return ", ".join(filter(None, words))

    def spelled_out(self, text: str) -> str:
        """With each id in it replaced by its name."""
        present = sorted((each for each in self._candidates if each in text), key=len, reverse=True)
        return re.sub("|".join(map(re.escape, present)), lambda found: f'"{self[found[0]]}"', text) if present else text


def _tag_in_words(tag: str) -> str:
    """A default that has no name of its own goes unsaid."""
    if tag in ("flags", "no_components"):
        return ""
    return in_prose(label_of(tag, {**SELECTORS, **ENCODINGS}).replace("_", " "))


def balances_itself(results: Results) -> bool:
    """Whether the final model, or a part of it, draws balanced subsamples of its own."""
    return any(each.model in MODELS and MODELS[each.model].balances_itself for each in results.final.members)


def without_a_control(results: Results) -> str:
    """The ensembles that rebalance inside, which the verdict on rebalancing says nothing about."""
    ran = dict.fromkeys(each.model for each in results.candidates if each.status == "ok" and each.model in MODELS)
    labels = [in_prose(MODELS[name].label) for name in ran if MODELS[name].balances_itself]
    text = f"Ensembles that balance their own subsamples ({listed(labels)}) had no unbalanced control."
    return text if labels else ""


def final_in_words(results: Results) -> str:
    final, winner, names = results.final, results.winner, Names(results)
    model = in_prose(label_of(final.model, MODELS))
    if final.model == "blend":
        members = listed(in_prose(label_of(each.model, MODELS)) for each in final.members)
        model = f"a blend of {members}" if len(final.members) > 1 else f"a blend that kept only {members}"
    rebalancer = "without rebalancing" if final.rebalance == "none" else f"with {in_prose(names.rebalancer(winner))}"
    if balances_itself(results) and final.rebalance == "none":
        rebalancer = "with no further rebalancing"
    variant = "" if results.saved_is_small else names.variant(winner)
    variant = variant.replace("chained equations", "imputation by chained equations", 1)
    variant = re.sub("(^|, )set ", r"\1predictor set ", variant, count=1)
    return f"{model}, {rebalancer} ({variant})" if variant else f"{model}, {rebalancer}"


def leaned_on(results: Results) -> list[str]:
    """Name the leading predictors, so that one that counts mostly by being blank does not pass for its value."""
    leaders = conclusions_of(results).leading_predictors
    return [label if by == "value" else f"whether {label} was recorded" for label, by in leaders.items()]


def notes_on_final(results: Results) -> list[str]:
    """They follow a sentence that has just named it."""
    primary, names = results.design.spec.primary, Names(results)
    return [names.spelled_out(each.replace(f"{primary} was named", "It was named")) for each in results.final.notes]


def settings_in_words(settings: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name} = {value:.3g}" if isinstance(value, float) else f"{name} = {value}" for name, value in settings.items()
    )


def threshold_rule(results: Results) -> str:
    """It follows "the threshold was set"."""
    threshold = next(iter(results.final.thresholds.values()))
    return rule_in_words(threshold.rule, threshold.target)


def validation(results: Results) -> str:
    design = results.design
    if design.has_holdout:
        return f"a hold-out of {count(design.held_out_rows)} rows with {counted(design.held_out_events or 0, 'event')}"
    repeated = {1: "", 2: ", repeated twice"}.get(design.repeats, f", repeated {design.repeats} times")
    return f"{design.folds}-fold cross-validation{repeated}"


def one_test_set(results: Results) -> str:
    """For what is too slow to work out in every fold."""
    design = results.design
    return "the hold-out" if design.has_holdout else f"the first of the {design.folds} folds alone"


def basis(results: Results) -> str:
    """What the final model's own figures rest on."""
    text = f"These figures are from {validation(results)}"
    if results.design.has_holdout:
        text += ", which took no part in fitting or choosing"
    elif results.is_corrected:
        text += f", and are corrected for the choice among {count(results.final.contenders)} candidates"
    return f"{text}. {weighting(results, 'They')}".strip()


def weighting(results: Results, subject: str = "The figures") -> str:
    """Without it, a reader would take a PPV for that of the rows as they were sampled."""
    if prevalence := results.cohort.population_prevalence:
        return f"{subject} are weighted to the population's prevalence of {exact_percent(prevalence)}."
    return f'{subject} are weighted by "{results.cohort.weights}".' if results.cohort.weights else ""


def own_figures(results: Results) -> str:
    """The caution under whatever is drawn from the winner's own risks."""
    if results.design.has_holdout:
        return "From the hold-out."
    uncorrected = ", not corrected for the choice of model" if results.is_corrected else ""
    return f"From out-of-fold risks{uncorrected}."
