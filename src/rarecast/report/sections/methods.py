"""The Methods: what this study really ran, with its references."""

from collections.abc import Iterator

from rarecast.catalogue.models import MODELS
from rarecast.catalogue.preparing import REBALANCERS, RECALIBRATIONS, SELECTORS
from rarecast.report.blocks import Bullets, Paragraph, Section, prose
from rarecast.report.numbers import count, listed
from rarecast.report.sections.methods_data import data_methods, described
from rarecast.report.sections.phrases import (
    Names,
    in_prose,
    label_of,
    metric_name,
    one_test_set,
    settings_in_words,
    threshold_rule,
    validation,
    without_a_control,
)
from rarecast.report.sections.sources import References
from rarecast.results import CandidateChoices, Results

__all__ = ["methods_sections"]


def methods_sections(results: Results) -> list[Section]:
    """The Methods, then the References."""
    cite = References()
    parts = [
        *data_methods(results, cite),
        Section("methods_models", "Models", [_models(results, cite), *_searches(results, cite)]),
        Section("methods_imbalance", "Class imbalance", [_imbalance(results, cite)]),
        Section("methods_validation", "Validation and the choice of model", [_validation(results, cite)]),
        Section("methods_output", "Risks and thresholds", [_output(results, cite)]),
        Section("methods_measures", "Measures of performance", [_measures(results, cite)]),
    ]
    if further := list(_further(results, cite)):
        parts.append(Section("methods_further", "Further analyses", [prose(*further)]))
    parts.append(Section("methods_software", "Software", [_software(results, cite)]))
    return [Section("methods", "Methods", parts), Section("references", "References", [Bullets(cite.cited, True)])]


def _tuned(results: Results) -> dict[str, int]:
    """Count the settings that were tried for each model that was tuned."""
    return {each.model: tuning.settings for each in results.candidates if (tuning := CandidateChoices.of(each).tuning)}


def _models(results: Results, cite: References) -> Paragraph:
    spec = results.design.spec
    names = list(dict.fromkeys(each.model for each in results.candidates if CandidateChoices.of(each).size is None))
    changed = {name: given for name, given in spec.settings.items() if given and name in names}
    tuned = _tuned(results)
    # The catalogue's summary describes a model at its default settings.
    final = None if results.final.model in {"blend", *changed, *tuned} else MODELS.get(results.final.model)
    named = [
        in_prose(MODELS[name].label) + cite(MODELS[name].citation) if name in MODELS else f"the authors' own {name}"
        for name in names
    ]
    return prose(
        f"The {'models were' if len(names) > 1 else 'model was'} {listed(named, 40)}.",
        "The blend is a logistic stack of the other models' out-of-fold log odds. Its weights were shrunk toward the "
        "members that fitted best alone, and members that added little were dropped."
        if "blend" in names
        else "",
        f"The final model consists of {in_prose(final.summary)}" if final else None,
        *(f"{MODELS[name].label} had {settings_in_words(given)}." for name, given in changed.items()),
        f"{'Other settings' if changed else 'Settings'}{' that were not tuned' if tuned else ''} were rarecast's "
        "defaults; those that adapt to the data, such as a penalty, were worked out from the training rows.",
        f"In all, there were {count(len(results.candidates))} candidates." if len(results.candidates) > 1 else "",
        f"No candidate was started after {spec.time_budget:g} minutes." if spec.time_budget else "",
    )


def _searches(results: Results, cite: References) -> Iterator[Paragraph]:
    spec = results.design.spec
    tuned = _tuned(results)
    selectors = [name for name in spec.select if name != "none"]
    if not tuned and not selectors:
        return
    grids = listed((f"{in_prose(label_of(name, MODELS))} over {size:,} settings" for name, size in tuned.items()), 30)
    size = f"{spec.select_size} were kept" if spec.select_size else "the best number was kept"
    unit = "whole predictors" if spec.select_over == "variables" else "single levels"
    where = "once, on the training part" if spec.search_once else "afresh within each training fold"
    yield prose(
        f"Tuning covered {grids}." if tuned else "",
        f"Selection was over {unit}, and {size}. {described(selectors, SELECTORS, cite)}" if selectors else "",
        f"The search ran {where}, scored by {in_prose(metric_name(spec.search_metric))} on "
        f"{spec.search_folds} inner folds.",
        "Options that fell behind on the first inner folds were dropped." if spec.search == "racing" else "",
    )


def _imbalance(results: Results, cite: References) -> Paragraph:
    spec = results.design.spec
    rebalanced = [each for each in results.candidates if each.rebalance != "none"]
    if not rebalanced:
        return prose("No rebalancer was applied to the training rows.", without_a_control(results))
    names = list(dict.fromkeys(each.rebalance for each in rebalanced))
    named = [
        in_prose(label_of(name, REBALANCERS)) + cite(getattr(REBALANCERS.get(name), "citation", "")) for name in names
    ]
    models = dict.fromkeys(each.model for each in rebalanced)
    which = listed((in_prose(label_of(name, MODELS)) for name in models), 30)
    which = "every model" if models.keys() == {each.model for each in results.candidates} else which
    target = f"a ratio of {' or '.join(f'{ratio:g}:1' for ratio in spec.ratios)} to the commonest class"
    if counts := spec.class_counts:
        target = listed(f'{count(size)} rows of "{label}"' for label, size in counts.items())
    synthetic = any(name in REBALANCERS and REBALANCERS[name].synthesises for name in names)
    return prose(
        f"To test whether rebalancing helps, {which} also ran with {listed(named, 30)}, aiming at {target}.",
        f"Synthetic cases were made from up to {spec.neighbours} neighbours." if synthetic else "",
        "Only training rows were rebalanced, so test rows kept their event rate.",
        "Each rebalanced candidate was compared with the same model without rebalancing, in AUROC, in AUPRC, and in "
        "specificity once the control's threshold was moved to the same sensitivity. Findings used paired bootstrap "
        "standard errors, enlarged by a fifth for the variation between fits, with Bonferroni's correction over all "
        "comparisons and the three measures."
        if results.verdicts.rebalancing
        else "",
        without_a_control(results),
    )


def _validation(results: Results, cite: References) -> Paragraph:
    design, spec = results.design, results.design.spec
    inside = "Imputing, scaling, rebalancing and fitting used only the training rows of each fold."
    grouped = " and grouped by patient" if results.cohort.group else ""
    choice = _choice(results)
    if design.has_holdout:
        choosing = ", and to choose" if results.final.contenders > 1 else ""
        how = "drawn at random within classes" if isinstance(spec.holdout, float) else f"({spec.holdout})"
        return prose(
            f"Performance was estimated in {validation(results)} {how}.",
            f"The other {count(design.training_rows)} rows were cross-validated in {design.folds} folds, stratified by "
            f"outcome{grouped}, to calibrate and to set thresholds{choosing}.",
            inside,
            choice,
            "The saved model is the one that was fitted to those rows and tested in the hold-out.",
        )
    was_ever_beaten = results.is_corrected and results.final.win_share < 1 and not results.saved_is_small
    uses_raw_ranks = was_ever_beaten and not results.has_many_classes and spec.recalibration != "isotonic"
    return prose(
        f"Performance was estimated by {validation(results)}, stratified by outcome{grouped}.",
        "Measures were averaged over the repeats." if design.repeats > 1 else "",
        inside,
        choice,
        _correction(cite) if results.is_corrected else None,
        "The corrected AUROC and AUPRC start from the output before recalibration, which ranks patients as the saved "
        "model does."
        if uses_raw_ranks
        else "",
        "Resampling fixed risks overlooks that each patient also trained the other folds' models, so the final "
        "model's intervals for discrimination and the calibration slope were widened, by a factor that "
        "reaches √2 when there is no signal.",
        "As the folds were not repeated, those intervals were widened by a further tenth."
        if design.repeats == 1
        else "",
        "The interval for sensitivity was at least Wilson's.",
        f"The final model was then fitted to all {count(design.training_rows)} rows.",
    )


def _choice(results: Results) -> str:
    spec, small = results.design.spec, results.saved_is_small
    ran = sum(each.status == "ok" for each in results.candidates)
    sentences = []
    if primary := spec.primary:
        named = in_prose(MODELS[primary].label) if primary in MODELS else Names(results).spelled_out(primary)
        sentences.append(f"The primary model was named in advance: {named}.")
    elif results.final.contenders < ran and not small:
        sentences.append(
            "A candidate was not eligible if it scored fewer rows than another, or could not be saved without "
            "patients' rows or the authors' code."
        )
    if (not primary) if small else results.final.contenders > 1:
        sentences.append(
            f"The {'full' if small else 'final'} model was chosen{' among its variants' if primary else ''} by the "
            f"{in_prose(metric_name(spec.choose_by))} of its calibrated out-of-fold risks. The simplest "
            "candidate within a near tie won: a quarter of the paired standard error, or 0.05% of the score."
        )
    if small:
        sentences.append("A smaller one was then taken as the final model.")
    return " ".join(sentences)


def _correction(cite: References) -> str:
    return (
        f"Its figures were corrected for that choice by bootstrap bias-corrected cross-validation"
        f"{cite('bias_correction')}: the choice was made again in each resample, and judged on the patients left out. "
        "Unless a fold held fewer than ten groups, that correction took the AUROC within folds, since pooling them "
        f"lowers it{cite('pooling')}. It was never raised above the winner's pooled AUROC. "
        "The predictive values and other figures at the threshold follow from the corrected sensitivity and "
        "specificity."
    )


def _output(results: Results, cite: References) -> Paragraph:
    spec = results.design.spec
    method, strata = spec.recalibration, spec.recalibration_strata
    rule = next(iter(results.final.thresholds.values())).rule
    may_rescale = method != "none" and any(
        each.rebalance != "none" or ((model := MODELS.get(each.model)) and (model.gives_scores or model.drifts))
        for each in results.candidates
    )
    has_blend = any(each.model == "blend" for each in results.candidates)
    is_refitted = not results.design.has_holdout
    is_moved = is_refitted and rule not in ("threshold", "cost_ratio")
    return prose(
        f"The model gives a risk of {'each class' if results.has_many_classes else 'the event'}.",
        "Where the scale of a candidate's output could change from fit to fit, each fit was first "
        "given the folds' average mean and spread on its own training rows."
        if may_rescale
        else "",
        "Its output was not recalibrated."
        if method == "none"
        else f"Outputs were recalibrated on rows that were not rebalanced. {described([method], RECALIBRATIONS, cite)}",
        "A blend took its intercept and scale from its own stack." if has_blend and method != "isotonic" else "",
        strata and f"The curve was fitted within the levels of {strata}.",
        f"A patient is flagged when the risk reaches a threshold, which was set {threshold_rule(results)}.",
        "Among m events, the aim was (m + 1)/m times that sensitivity, which gives it on average in new patients."
        if rule == "sensitivity"
        else "",
        "What was learned at this step for a fold came from the out-of-fold risks of the other folds."
        if is_refitted
        else "What was learned at this step came from the out-of-fold risks of the training part alone.",
        "The saved model's threshold was placed to flag the same share of its training rows as the folds' models did "
        "of theirs, unless those rows were too few, or were flagged very differently from unseen ones."
        if is_moved
        else "",
        "The doubt about the share that the saved model flags, and any gap from the folds' share, were added to its "
        "intervals for sensitivity and specificity, and to that for accuracy."
        if is_refitted
        else "",
    )


def _measures(results: Results, cite: References) -> Paragraph:
    return prose(
        "Discrimination was measured by the areas under the ROC and precision-recall curves (AUROC and AUPRC), and "
        "overall accuracy by the Brier score and log loss.",
        "Calibration was assessed by a spline curve, the calibration intercept and slope, observed over expected "
        f"events, Spiegelhalter's test{cite('spiegelhalter')} and the integrated calibration index{cite('ici')}.",
        f"Clinical use was assessed by net benefit{cite('decision_curve')}, and by sensitivity, specificity and the "
        "positive and negative predictive values (PPV and NPV) at the threshold.",
        f"Intervals are 95%, from {count(results.design.spec.resamples)} bootstrap resamples of patients, and "
        "tests are two-sided.",
    )


def _further(results: Results, cite: References) -> Iterator[str]:
    evidence = results.evidence
    if (rival := evidence.comparator) and rival.contrasts:
        test = f"DeLong's test{cite('delong')}" if rival.contrasts[0].method == "DeLong" else "a paired bootstrap"
        yield f"The final model was compared with {rival.column} on the rows that had both, in AUROC by {test}."
    if evidence.subgroups:
        yield f"To examine fairness, the model was judged within {listed(each.column for each in evidence.subgroups)}."
    if results.sites:
        yield f"Each site ({results.sites.column}) was predicted by the final candidate, refitted without it."
    if results.periods:
        yield f"Each period ({results.periods.column}) was predicted by the final candidate, refitted to earlier ones."
    if pooled := [each for found in (results.sites, results.periods) if found for each in found.groups.pooled]:
        yield f"These estimates were pooled by random effects, with the Hartung-Knapp interval{cite('hartung_knapp')}."
    if any(each.estimate.estimate is not None and each.tau2 is None for each in pooled):
        yield "Where all gave 0% or all 100%, their patients were counted together instead, with Wilson's interval."
    if evidence.subgroups or results.sites or results.periods:
        yield "Within groups, intervals were DeLong's, Wilson's and Wald's where rows were independent and unweighted."
    if results.learning_curve:
        yield "A learning curve refitted the final candidate to growing shares of each training fold."
    if found := results.instability:
        yield f"The instability of risks{cite('instability')} was measured over {found.refits} bootstrap refits."
    if explained := results.explanations:
        kind = "exact" if explained.shap.exact else "approximate"
        yield f"The final model was explained by {kind} SHAP values{cite('shap')}."
        if explained.permutation:
            yield f"Permutation importance was measured in {one_test_set(results)}."
        if explained.odds_ratios:
            yield "Adjusted odds ratios came from a separate logistic regression."
    if results.small_models:
        yield "Smaller models were cross-validated on the same folds, with their predictors chosen within each fold."
    if results.leak_replay:
        yield "For illustration only, rebalancing was also replayed before splitting."


def _software(results: Results, cite: References) -> Paragraph:
    versions = dict(results.design.versions)
    own, python = versions.pop("rarecast"), versions.pop("python")
    models = {each.model for each in results.candidates if each.status == "ok"} & MODELS.keys() - {"xgboost"}
    takes = {setting for name in models for setting in MODELS[name].settings}
    return prose(
        f"The analysis used rarecast {own} on Python {python}, with "
        f"{listed(f'{name} {version}' for name, version in versions.items())}.",
        "Trees were grown by rarecast's own code on binned columns, except in XGBoost or with random splits."
        if "max_depth" in takes
        else "",
        "Networks were trained by rarecast's own Adam, and with early stopping kept a moving average of their weights."
        if "hidden_layers" in takes
        else "",
        f"The random seed was {results.design.spec.seed}, and study.toml records every choice.",
        f"A TRIPOD+AI checklist{cite('tripod')} and the evidence for PROBAST+AI{cite('probast')} are appended.",
    )
