"""Whole studies with a horizon, judged by the simulation's true risks."""

import numpy as np
import polars as pl
import pytest

import rarecast
from rarecast.model.plain import to_plain
from rarecast.simulate import HORIZON, simulate_follow_up
from rarecast.stats.ranks import auroc

QUICK = {"folds": 3, "repeats": 1, "resamples": 50, "explain": False, "jobs": 1, "quiet": True}


def run(table, **settings):
    return rarecast.run(table, **{"outcome": "status", "follow_up": "years", "horizon": HORIZON} | QUICK | settings)


@pytest.mark.parametrize(
    ("scenario", "weights"),
    [
        ({"censored": 0.7}, "kaplan_meier"),
        ({"competing": 0.3}, "kaplan_meier"),
        ({"sicker_censored": 0.5}, "cox"),
    ],
)
def test_the_risks_come_true_and_the_reported_auroc_is_the_real_one(scenario, weights):
    table, fresh = (
        simulate_follow_up(20_000, risk=0.2, **scenario).table,
        simulate_follow_up(20_000, risk=0.2, seed=1, **scenario),
    )
    study = run(table, models="spline_logistic", competing=["2"] if "competing" in scenario else [])
    risk, true = study.model.risk(fresh.table), fresh.true_risk()
    assert study.results.censoring.method == weights
    assert true.mean() / risk.mean() == pytest.approx(1, abs=0.05)
    real = auroc(np.repeat([True, False], len(true)), np.tile(risk, 2), np.r_[true, 1 - true])
    assert study.results.final.metrics["auroc"].estimate == pytest.approx(real, abs=0.015)


def test_kaplan_meier_weights_mislead_when_the_sicker_are_censored_sooner():
    simulated = simulate_follow_up(50_000, risk=0.2, sicker_censored=0.6)
    table = simulated.table.with_columns(true=simulated.true_risk())
    settings = {"outcome": "status", "risk": "true", "follow_up": "years", "horizon": HORIZON, "resamples": 20}
    modelled, plain = (
        rarecast.evaluate(table, censoring=how, **settings).risks["true"].metrics["observed_expected"].estimate
        for how in ("auto", "independent")
    )
    assert modelled == pytest.approx(1, abs=0.05) and plain < 0.9


def test_the_hold_outs_follow_up_does_not_reach_the_model():
    first, other = (simulate_follow_up(2500, risk=0.2, sicker_censored=0.5, seed=seed).table for seed in (0, 1))
    is_test = pl.int_range(pl.len()) >= 1800
    changed = first.with_columns(
        pl.when(is_test).then(other[name]).otherwise(name).alias(name) for name in ("years", "status")
    )
    studies = [
        run(each.with_columns(test=is_test), holdout="test", models="cox,logistic,blend") for each in (first, changed)
    ]
    before, after = (to_plain(each.model.saved.function, np.ndarray.tolist) for each in studies)
    assert before == after and studies[0].model.threshold == studies[1].model.threshold
    assert studies[1].results.final.metrics["auroc"].estimate < 0.6 < studies[0].results.final.metrics["auroc"].estimate


def test_a_method_without_meaning_is_skipped_with_its_reason():
    table = simulate_follow_up(800, risk=0.2).table
    study = run(table, models="cox,logistic", rebalance="weights,smote")
    reasons = {each.id.removesuffix("+median"): each.reason for each in study.results.candidates}
    assert [name for name, reason in reasons.items() if reason is None] == [
        "cox+none",
        "logistic+none",
        "logistic+weights",
    ]
    assert "no follow-up time" in reasons["logistic+smote"] and "no classes to rebalance" in reasons["cox+weights"]


def test_every_option_runs_together(tmp_path):
    rng = np.random.default_rng(0)
    table = simulate_follow_up(1500, risk=0.25, competing=0.2).table.with_columns(
        hospital=rng.choice(list("ABC"), 1500),
        year=rng.integers(2015, 2018, 1500),
        w=rng.uniform(0.5, 2, 1500).round(2),
    )
    study = run(
        table,
        competing=["2"],
        models="fine_gray,logistic,blend",
        site="hospital",
        time="year",
        weights="w",
        comparator="heart_rate",
        subgroups="sex",
        impute="median,complete_case",
        small_sizes=[2],
        save="points_score",
        learning_curve=True,
        instability=3,
        leak_replay=True,
        explain=True,
        out=tmp_path,
    )
    results = study.results
    assert {each.status for each in results.candidates} == {"ok"}
    assert 0.6 < results.sites.overall["uno_c"].estimate < 0.8 and len(results.periods.groups.groups) == 2
    early, at_horizon = rarecast.load(tmp_path).risk(table, at=[1, HORIZON]).mean(axis=0)
    truth = simulate_follow_up(1500, risk=0.25, competing=0.2)
    assert [early, at_horizon] == pytest.approx([truth.true_risk(1).mean(), truth.true_risk().mean()], rel=0.25)
