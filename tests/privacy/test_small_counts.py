"""With `hide_below`, no small count is in a shared file or follows from it by subtraction."""

import json
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rarecast
from rarecast.cohort.summary_hiding import hidden_in_words, hidden_summary
from rarecast.recipe.join_count import JoinCount
from rarecast.report.development import study_report
from rarecast.results import read_results
from rarecast.results.cohort import CohortSummary, FlowStep, HiddenJoin
from rarecast.stats.small_counts import merged_runs, rounded_counts

BELOW = 7
COUNTS = {"rows", "events", "count", "counts", "unordered", "observed", "missing", "excluded", "unknown", "remaining"}
COUNTS |= {"duplicate_rows", "rows_without_score", "rows_left_out", "complete_rows", "rows_in_other_patterns"}
COUNTS |= {"confusion", "counts_before", "counts_after", "at_limit", "out_of_range", "blanks", "above_range"}
some_counts = st.lists(st.sampled_from([0, 1, 2, 6, 7, 8, 40]), min_size=1, max_size=12)


def small(*counts):
    return [each for each in counts if each is not None and 1e-6 < abs(each) < BELOW - 1e-6]


def small_counts_in(part, path=()):
    """Every small number under a key that names a count. A curve's "observed" is a rate."""
    if isinstance(part, dict | list):
        items = part.items() if isinstance(part, dict) else enumerate(part)
        return [found for key, each in items for found in small_counts_in(each, (*path, key))]
    is_rate = "calibration" in path or "uncorrected" in path
    names = COUNTS - {"observed"} if is_rate else COUNTS
    last = [key for key in path if isinstance(key, str)][-2:]
    is_count = last[-1] in names or last[0] in {"counts_before", "counts_after", "at_limit", "out_of_range"}
    return [path] if is_count and isinstance(part, int | float) and small(part) else []


@pytest.fixture(scope="module")
def table(patients):
    """A few rows of every kind: left out, blank, at a limit, copied, in one ward, and without a score."""
    row = pl.int_range(pl.len())
    table = patients(700).with_columns(
        age=pl.when(row < 3).then(12).otherwise(pl.col("age").clip(20)),
        pulse=pl.when(row.is_between(10, 11)).then(None).otherwise("pulse"),
        crp=pl.when(row.is_between(20, 22)).then(pl.lit("<1")).otherwise((row * 7 % 90 + 1).cast(str)),
        ward=pl.when(row.is_between(30, 35)).then(pl.lit("burns")).otherwise("W" + (row % 3).cast(str)),
        triage=pl.when(row.is_between(40, 42)).then(None).otherwise(row % 5),
        year=pl.when(row.is_between(50, 55)).then(2019).otherwise(2020 + row % 3),
    )
    return pl.concat([table, table[100:102]]).with_columns(unit="ward")


SETTINGS = {"include": ["age >= 18"], "subgroups": "ward", "comparator": "triage", "site": "unit", "time": "year"}
SETTINGS |= {"explain": True, "points_score": True, "impute": "median,complete_case", "rates_by": "ward"}


@pytest.fixture(scope="module")
def folder(quick_study, table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hidden")
    quick_study(table, hide_below=BELOW, **SETTINGS).write_findings(folder, folder)
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return read_results(folder / "results.json")


def test_results_json_holds_no_small_count(quick_study, table, folder, tmp_path):
    assert small_counts_in(json.loads((folder / "results.json").read_text())) == []
    quick_study(table, **SETTINGS).write_findings(tmp_path, tmp_path)
    unhidden = {path[0] for path in small_counts_in(json.loads((tmp_path / "results.json").read_text()))}
    assert unhidden >= {"cohort", "description", "evidence", "explanations", "sites"}


def test_the_learning_curve_starts_at_enough_events(quick_study, patients):
    points = quick_study(patients(250), learning_curve=True, hide_below=BELOW).results.learning_curve
    assert 1 < len(points) < 5
    assert min(each.events for each in points) >= BELOW


def test_describe_holds_no_small_count(table):
    found = rarecast.describe(table, outcome="died", include=["age >= 18"], hide_below=BELOW)
    assert small_counts_in(json.loads(json.dumps(found.as_json()))) == []
    assert str(len(table)) not in str(found)


def test_no_group_follows_from_the_others(results):
    cohort = results.cohort
    for groups in (results.evidence.subgroups[0].groups, results.sites.groups.groups, results.periods.groups.groups):
        shown = [each for each in groups if each.rows is not None]
        rows, events = (
            cohort.rows - sum(each.rows for each in shown),
            cohort.events - sum(each.events for each in shown),
        )
        assert 0 < len(shown) < len(groups)
        assert small(events, rows - events) == []
        assert all(each.metrics["ppv"].estimate is None for each in groups if each.rows is None)


def test_no_group_of_risk_is_small(results):
    found, rows, events = results.evidence.classes[0].assessment, results.cohort.rows, results.cohort.events
    assert sum(each.events for each in found.calibration.bins) == events
    assert sum(each.event_share for each in found.histogram) == pytest.approx(1)
    assert small(*(each.rows - each.events for each in found.calibration.bins)) == []
    assert small(*(each.event_share * events for each in found.histogram)) == []
    assert small(*(each.non_event_share * (rows - events) for each in found.histogram)) == []
    caught = [0, events, *(each.caught * rows / 1000 for each in found.thresholds)]
    assert len(caught) > 4
    assert small(*(one - other for one, other in combinations(caught, 2))) == []
    totals = [each for each in results.small_models.card.totals if each.share is not None]
    assert sum(each.share for each in totals) == pytest.approx(1)
    assert small(*(each.events_share * events for each in totals)) == []


def test_a_complete_case_model_that_would_give_a_count_away_is_skipped(results):
    skipped = next(each for each in results.candidates if each.impute == "complete_case")
    assert (skipped.status, "hide_below" in skipped.reason) == ("skipped", True)


def test_the_report_draws_and_says_what_is_hidden(results):
    report = study_report(results)
    assert all(each.picture.svg for each in report.figures if each.key in ("flow", "risks", "points_to_risk"))
    with_hidden = {each.key for each in report.tables if any("hidden" in row for row in each.rows)}
    assert with_hidden >= {"flow_steps", "subgroups", "sites", "periods", "points_risks"}


def test_the_model_and_its_validation_hide_small_counts_too(folder, table, patients, tmp_path):
    card = rarecast.load(folder).saved.card
    assert small(*(share * card.rows for each in card.profiles for share in each.shares)) == []
    later = table.with_columns(patients(len(table), seed=5).select("died", "sex"), age=pl.col("age") + 1)
    rarecast.validate(folder, later, out=tmp_path, subgroups="ward", comparator="triage")
    assert small_counts_in(json.loads((tmp_path / "results.json").read_text())) == []


def test_a_small_cell_of_the_confusion_matrix_takes_another_with_it(quick_study, patients):
    table = patients(600)
    noise = np.random.default_rng(1).normal(0, 9, 600)
    table = table.with_columns(died=pl.Series(np.digitize(table["age"] + noise, [62, 76])))
    study = quick_study(table, hide_below=BELOW)
    assert any(None in row for row in study.results.final.confusion)
    for row, size in zip(study.results.final.confusion, study.results.cohort.classes.values(), strict=True):
        assert small(*row, size - sum(each or 0 for each in row)) == []
    assert next(each for each in study.report.figures if each.key == "confusion").picture.svg


def test_a_class_or_hold_out_too_small_to_hide_stops_the_study(quick_study, patients):
    table = patients(200)
    with pytest.raises(rarecast.InputError, match="Lower hide_below"):
        rarecast.describe(table, outcome="died", hide_below=table["died"].sum() + 1)
    with pytest.raises(rarecast.InputError, match="the hold-out has fewer"):
        quick_study(table, holdout=0.1, hide_below=BELOW)


def test_results_saved_with_their_counts_are_drawn_without_them():
    stored = read_results(Path(__file__).parents[1] / "formats" / "1" / "results.json")
    report = study_report(replace(stored, description=replace(stored.description, hide_below=10_000)))
    assert all("hidden" in row[1] for each in report.tables if each.key == "fits" for row in each.rows)
    assert "fits" in {each.key for each in report.tables}


@given(some_counts)
def test_no_step_of_the_flow_follows_from_its_totals(excluded):
    remaining = (100 + sum(excluded) - np.cumsum(excluded)).tolist()
    flow = [FlowStep("step", left, remains, min(left, 3)) for left, remains in zip(excluded, remaining, strict=True)]
    hidden = hidden_summary(CohortSummary(rows_read=100 + sum(excluded), rows=100, patients=100, flow=flow), BELOW)
    totals = [hidden.rows_read, *(step.remaining for step in hidden.flow)]
    for place, step in enumerate(hidden.flow):
        assert small(step.excluded, step.unknown) == []
        assert not step.excluded or None not in totals[place : place + 2]
    assert totals[-1] == 100
    assert small(*(one - other for one, other in combinations(filter(None, totals), 2))) == []


def test_a_join_with_a_small_count_shows_none():
    joins = [JoinCount("labs", "labs.csv", 900, unmatched, 0, 0, 0, 80, 20) for unmatched in (2, 30)]
    summary = CohortSummary(rows_read=100, rows=100, patients=98, joins=joins, grouping_statement="98 patients")
    hidden = hidden_summary(summary, BELOW)
    assert hidden.joins == [HiddenJoin("labs", "labs.csv"), joins[1]]
    assert hidden.patients is None
    assert "98" not in hidden.grouping_statement


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3 rows have no site.", "A few rows have no site."),
        ('"2 rows" is blank in 1 row of ward 4', '"2 rows" is blank in a few rows of ward 4'),
        ("It is so in 1,003 rows, and for fewer than 5 patients.",) * 2,
    ],
)
def test_a_small_count_in_a_sentence_becomes_a_few(text, expected):
    assert hidden_in_words(text, BELOW) == expected


@given(some_counts)
def test_joined_and_rounded_counts_keep_their_total_and_none_is_small(counts):
    counts = np.array([*counts, 100])
    for parts in ([counts[run].sum() for run in merged_runs(counts[:, None], BELOW)], rounded_counts(counts, BELOW)):
        assert (sum(parts), small(*parts)) == (counts.sum(), [])
