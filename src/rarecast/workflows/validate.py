"""External validation: a saved model judged on a new cohort, and each update of it judged within that cohort."""

from dataclasses import dataclass, replace
from datetime import date
from importlib.metadata import version

import numpy as np

from rarecast.cohort.cohort import Cohort
from rarecast.cohort.description import describe_cohort
from rarecast.cohort.summary_hiding import check_class_sizes, hidden_summary
from rarecast.engine.queue import Queue
from rarecast.engine.splits import Split, cross_validation, default_folds
from rarecast.errors import InputError
from rarecast.evidence.comparator import compare_with_score
from rarecast.evidence.curves import assessment_of
from rarecast.evidence.hiding import hidden_comparator, hidden_subgroups
from rarecast.evidence.subgroups import subgroups_of
from rarecast.methods.seeds import seed_for
from rarecast.model.arrays import Flags, Floats, Integers
from rarecast.model.drift import DriftTally, Shift, shifts_of
from rarecast.model.links import as_one_event, by_target
from rarecast.model.profile import Profile, profile_of, shares_of
from rarecast.model.saved import ModelCard, SavedModel
from rarecast.refits.updating import UPDATES, Updater
from rarecast.results.candidates import Metrics
from rarecast.results.validation import PAIRED, PredictorChange, Unchanged, UpdateResult, ValidationResults
from rarecast.selection.contest import rows_of
from rarecast.selection.scorecard import Scorecard, tally
from rarecast.stats.bootstrap import Resamples
from rarecast.stats.calibration_curve import curve_of
from rarecast.stats.predictions import Predictions, differences
from rarecast.stats.small_counts import rounded_counts

__all__ = ["validate_model"]


@dataclass(frozen=True)
class _Judge:
    """Its methods take risks and flags as repeats by rows by targets."""

    saved: SavedModel
    cohort: Cohort
    seed: int

    def predictions(self, risk: Floats, flagged: Flags) -> Predictions:
        cohort, no_event = self.cohort, self.saved.card.no_event
        one = cohort.outcome.y != no_event, *as_one_event(risk, flagged, no_event)
        return Predictions(*one, weights=cohort.outcome.weights, patient=cohort.outcome.patient, seed=self.seed)

    def metrics(self, judged: Predictions, risk: Floats, flagged: Flags) -> tuple[Metrics, dict[str, Metrics] | None]:
        cohort = self.cohort
        if risk.shape[2] == 1:
            return judged.estimates(), None
        card = Scorecard(
            by_target(cohort.outcome.y, len(cohort.outcome.classes)),
            risk.astype(np.float32),
            flagged,
            cohort.outcome.weights,
        )
        resamples = Resamples(
            len(cohort.outcome.y), patient=cohort.outcome.patient, count=judged.resamples.count, seed=self.seed
        )
        tally([card], resamples, lambda work, items: list(map(work, items)))
        by_class = {
            label: card.estimates(resamples.patient, place) for place, label in enumerate(cohort.outcome.classes.labels)
        }
        return card.estimates(resamples.patient), by_class


def validate_model(
    saved: SavedModel, cohort: Cohort, *, subgroups: list[str], comparator: str | None, seed: int
) -> tuple[ValidationResults, dict[str, SavedModel]]:
    """The findings, and each updated model by name."""
    card, judge = saved.card, _Judge(saved, cohort, seed)
    risk = saved.risk(cohort.x)[None]
    flagged = risk >= np.array(card.thresholds)
    judged = judge.predictions(risk, flagged)
    if not 0 < judged.events < judged.rows:
        raise InputError(
            f"The model can score {judged.rows:,} of the {len(cohort.outcome.y):,} rows, of which {judged.events:,} have the "
            "event. Rows with and without it are needed. `rarecast score` says why a row has no risk."
        )
    threshold = card.thresholds[0] if len(card.thresholds) == 1 else None
    below = card.hide_below
    check_class_sizes(
        dict(zip(cohort.outcome.classes.labels, np.bincount(cohort.outcome.y[judged.kept]).tolist(), strict=False)),
        below,
    )
    profiles = profile_of(cohort.predictors, cohort.x, cohort.outcome.weights, below)
    binned = DriftTally.of(card.profiles, cohort.x, cohort.outcome.weights)
    shifts = shifts_of(binned, cohort.predictors, card.profiles, card.rows)
    shifts = [_rounded_shift(*pair, len(cohort.outcome.y), below) for pair in zip(shifts, profiles, strict=True)]
    updating = _Updating(judge, judged, profiles)
    updates = [updating.attempt(name) for name in UPDATES]
    rival = compare_with_score(judged, cohort.frame[comparator]) if comparator else None
    results = ValidationResults(
        cohort=hidden_summary(cohort.summary, below),
        final=Unchanged(card.model, threshold, judged.rows, *judge.metrics(judged, risk, flagged)),
        model=card,
        assessment=assessment_of(judged, threshold, below),
        subgroups=[hidden_subgroups(each, below) for each in subgroups_of(judged, cohort.frame, subgroups)],
        comparator=rival and hidden_comparator(rival, judged.events, below),
        predictors=list(map(PredictorChange, shifts, profiles)),
        is_training_cohort=len(cohort.outcome.y) == card.rows
        and all(shares_of(new, below) == old.shares for new, old in zip(binned.bins, card.profiles, strict=True)),
        updates=updates,
        recommended=updating.recommended(),
        update_validation=updating.design() if updating.models else None,
        description=describe_cohort(cohort, hide_below=below),
        seed=seed,
    )
    return results, updating.models


def _rounded_shift(shift: Shift, profile: Profile, rows: int, below: int) -> Shift:
    """With its counts rounded as a profile's are."""
    if below <= 1:
        return shift
    unusual = [shift.below_range, shift.above_range, shift.blanks]
    under, over, blanks, _ = rounded_counts(np.array([*unusual, rows - sum(unusual)]), below).astype(int).tolist()
    return replace(shift, below_range=under, above_range=over, blanks=blanks, blank_share=profile.blank_share)


class _Updating:
    """All on the rows that the saved model can score, and on the same folds and resamples."""

    def __init__(self, judge: _Judge, unchanged: Predictions, profiles: tuple[Profile, ...]) -> None:
        self._judge, self._unchanged, self._profiles = judge, unchanged, profiles
        self._rows: Integers = np.flatnonzero(unchanged.kept)
        self._updater = Updater(judge.saved, judge.cohort)
        self._queue = Queue(rows_of(judge.cohort))
        self._splits: list[Split] = []
        self._judged: dict[str, Predictions] = {}
        self.models: dict[str, SavedModel] = {}

    def attempt(self, name: str) -> UpdateResult:
        update, judge, cohort, rows = UPDATES[name], self._judge, self._judge.cohort, self._rows
        if (cases := self._cases()) < update.fewest_events:
            reason = f"It needs {update.fewest_events} patients in the rarest class, and there are {cases}."
            return UpdateResult(name, update.label, "skipped", reason)
        if not self._splits:
            self._splits = cross_validation(self._queue.data, rows, *default_folds(cohort.outcome.y[rows]), judge.seed)
        function = update.fit(self._updater, rows, seed_for(judge.seed, "final"))  # first: threads must not import
        risk, flagged = self._updater.out_of_fold(update, self._splits, self._queue)
        judged = self._judged[name] = judge.predictions(risk, flagged)
        judged.resamples = self._unchanged.resamples
        metrics, thresholds = judge.metrics(judged, risk, flagged)[0], self._updater.thresholds(risk, rows)
        self.models[name] = replace(judge.saved, function=function, card=self._card(update.label, thresholds, metrics))
        gaps = tuple(differences(judged, self._unchanged, PAIRED))
        return UpdateResult(
            name, update.label, "ok", None, thresholds, metrics, gaps, curve_of(judged, judge.saved.card.hide_below)
        )

    def recommended(self) -> str | None:
        """From the simplest up, an update is taken only if its log loss is clearly below that of the one in hand."""
        best, in_hand = None, self._unchanged
        for name, judged in self._judged.items():
            high = differences(judged, in_hand, ["log_loss"])[0].difference.high
            if high is not None and high < 0:
                best, in_hand = name, judged
        return best

    def design(self) -> str:
        repeats = self._splits[-1].repeat + 1
        return f"{len(self._splits) // repeats}-fold cross-validation" + f", repeated {repeats} times" * (repeats > 1)

    def _cases(self) -> int:
        cohort = self._judge.cohort
        y, patient = (
            cohort.outcome.y[self._rows],
            self._rows if cohort.outcome.patient is None else cohort.outcome.patient[self._rows],
        )
        return min(len(np.unique(patient[y == each])) for each in range(len(cohort.outcome.classes)))

    def _card(self, label: str, thresholds: tuple[float, ...], metrics: Metrics) -> ModelCard:
        """Its population is now the new cohort, but what counts as an unusual value is still the study's range."""
        old, judged, today = self._judge.saved.card, self._unchanged, date.today().isoformat()
        profiles = (
            new if None in (first.low, new.low) else replace(new, low=first.low, high=first.high)
            for new, first in zip(self._profiles, old.profiles, strict=True)
        )
        history = f"{label} on {today}, from a model of {old.rows:,} other rows made on {old.date}"
        changes = {
            "thresholds": thresholds,
            "date": today,
            "versions": old.versions | {"rarecast": version("rarecast")},
            "setting": None,
            "rows": judged.rows,
            "events": judged.events,
            "prevalence": float(np.average(judged.event, weights=judged.weights)),
            "validation": f"{self.design()} within the cohort that it was updated to",
            "metrics": metrics,
            "updates": (*old.updates, history),
            "profiles": tuple(profiles),
        }
        return old.model_copy(update=changes)
