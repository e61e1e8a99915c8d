"""`rarecast evaluate` with a horizon, through the command, against R and the two published validations."""

import json

import numpy as np
import polars as pl
import pytest
from pytest import approx

import rarecast
from rarecast.cli import main
from rarecast.stats.cox import fit_cox
from rarecast.stats.metrics import OF_CLASSES


def command(path, horizon, *more):
    competing = ["--competing", "2"] if (pl.read_csv(path)["status"] == 2).any() else []
    timing = ["--follow-up", "time", "--horizon", str(horizon), "--positive", "1", *competing]
    return ["evaluate", str(path), "--outcome", "status", "--risk", "risk", *timing, *more]


def evaluated(capsys, *arguments):
    main([*command(*arguments), "--json"])
    return json.loads(capsys.readouterr().out)


def triple(found):
    return [found[key] for key in (("est", "lo", "hi") if "est" in found else ("estimate", "low", "high"))]


def net_benefit(found, threshold):
    return next(each for each in found["decision_curve"] if each["threshold"] == threshold)


@pytest.mark.parametrize("name", ["surv_plain", "surv_competing", "surv_ties", "surv_ties_competing"])
def test_every_figure_matches_r(name, r_files, capsys):
    whole = json.loads((r_files / "time_to_event" / "expected.json").read_text())["predictions"][name]
    found = evaluated(capsys, r_files / "time_to_event" / whole["file"], whole["horizon"], "--risk", "risk_b")
    for column, got in found.items():
        r, metrics, timed = whole[column], got["metrics"], got["at_horizon"]
        assert (got["events"], timed["censored"]) == (whole["events"], whole["censored_before"] + whole["censored_at"])
        assert timed["observed"]["estimate"] == got["prevalence"] == approx(whole["observed"]["est"], abs=1e-9)
        assert (timed["competing"] or {}).get("estimate") == approx(whole["observed_competing"] or None, abs=1e-9)
        for ours, theirs in {"auroc": "auc", "brier": "brier", "observed_expected": "oe_ratio"}.items():
            assert metrics[ours]["estimate"] == approx(r[theirs]["est"], abs=1e-9)
            assert triple(metrics[ours]) == approx(triple(r[theirs]), abs=2e-4)
        points = {"harrell_c": r["harrell_c"]["est"], "uno_c": r["uno_c"]["est"], "scaled_brier": r["ipa"]}
        assert {each: metrics[each]["estimate"] for each in points} == approx(points, abs=1e-9)
        slopes, intercepts = r["calibration_slope"], r["calibration_intercept"]
        for ours, theirs in (
            (metrics["calibration_slope"], slopes["ipcw_logistic"]),
            (metrics["calibration_intercept"], intercepts["ipcw_logistic"]),
            (timed["hazard_slope"], slopes["hazard"]),
            (timed["pseudo_slope"], slopes["pseudo"]),
            (timed["pseudo_intercept"], intercepts["pseudo"]),
        ):
            assert triple(ours) == approx(triple(theirs), abs=2e-6)
        drawn = {each["threshold"]: each for each in got["decision_curve"]}
        tabled = {each["threshold"]: each for each in got["thresholds"]}
        assert len(drawn.keys() & map(float, r["net_benefit"])) >= 3
        for threshold, at in ((float(key), at) for key, at in r["net_benefit"].items()):
            if point := drawn.get(threshold):
                model = at["model_ipcw"] if at["model"] is None else at["model"]
                assert (point["model"], point["treat_all"]) == approx((model, at["treat_all"]), abs=1e-9)
            if row := tabled.get(threshold):
                shares = at["sensitivity_ipcw"], at["specificity_ipcw"]
                assert (row["sensitivity"], row["specificity"]) == approx(shares, abs=1e-9)
    gaps = {each["metric"]: each for each in found["risk"]["paired"]["risk_b"]}
    for ours, theirs in {"auroc": "auc", "brier": "brier"}.items():
        assert gaps[ours]["difference"]["estimate"] == approx(whole["paired"][theirs]["diff"], abs=1e-9)
        assert gaps[ours]["standard_error"] == approx(whole["paired"][theirs]["se"], abs=1e-4)
    gap = whole["risk"]["uno_c"]["est"] - whole["risk_b"]["uno_c"]["est"]
    assert gaps["uno_c"]["difference"]["estimate"] == approx(gap, abs=1e-9)


def test_with_nobody_censored_every_figure_is_the_binary_one(r_files):
    table = pl.read_csv(r_files / "time_to_event" / "surv_competing.csv")
    table = table.filter((pl.col("status") > 0) | (pl.col("time") > 5)).with_columns(half=pl.col("risk_b") > 0.08)
    table = table.with_columns(y=(pl.col("status") == 1) & (pl.col("time") <= 5))
    shared = {"risk": "risk", "subgroups": "half", "resamples": 50}
    timing = {"positive": 1, "competing": 2, "follow_up": "time", "horizon": 5}
    timed = rarecast.evaluate(table, outcome="status", **timing, **shared).as_json()["risk"]
    plain = rarecast.evaluate(table, outcome="y", **shared).as_json()["risk"]
    for name in OF_CLASSES:
        assert timed["metrics"][name] == approx(plain["metrics"][name], abs=1e-12), name
    for key in ("threshold", "prevalence", "spiegelhalter_p", "roc", "decision_curve", "histogram", "thresholds"):
        assert timed[key] == plain[key], key
    assert timed["calibration"]["smooth"] == plain["calibration"]["smooth"]
    assert timed["calibration"]["ici"] == plain["calibration"]["ici"]
    for ours, theirs in zip(timed["calibration"]["bins"], plain["calibration"]["bins"], strict=True):
        assert ours["observed"] == approx(theirs["observed"])
    for ours, theirs in zip(timed["subgroups"][0]["groups"], plain["subgroups"][0]["groups"], strict=True):
        assert ours["metrics"]["auroc"] == theirs["metrics"]["auroc"]


@pytest.fixture(scope="module")
def published(shared):
    return json.loads((shared / "reference" / "time_to_event" / "published.json").read_text())


def test_mclernons_validation_comes_out_of_the_command(shared, published, tmp_path, capsys):
    table, paper = pl.read_csv(shared / "data" / "time_to_event" / "gbsg.csv"), published["mclernon"]["basic"]
    nodes = pl.col("nodes").clip(upper_bound=19)
    bend = (nodes**3 - 9 / 8 * (nodes - 1).clip(0) ** 3 + (nodes - 9).clip(0) ** 3 / 8) / 81
    terms = pl.col("size") == "20-50", pl.col("size") == ">50", nodes, bend, pl.col("grade") == "3"
    score = sum(term * coefficient for term, coefficient in zip(terms, paper["coef"].values(), strict=True))
    table.select("time", "status", risk=1 - 0.8038055765 ** score.exp()).write_csv(tmp_path / "gbsg.csv")
    got, r = evaluated(capsys, tmp_path / "gbsg.csv", 5)["risk"], paper["external"]
    names = {"harrell_c": "harrell_c", "uno_c": "uno_c", "auroc": "auc_5", "observed_expected": "oe"}
    for ours, theirs in (names | {"brier": "brier_5", "scaled_brier": "ipa_5"}).items():
        assert got["metrics"][ours]["estimate"] == approx(r[theirs], abs=1e-6), ours
    assert triple(got["at_horizon"]["hazard_slope"]) == approx([r["slope"], *r["slope_ci"]], abs=1e-6)
    for name in ("ici", "e50", "e90"):
        assert got["calibration"][name] == approx(r[name], abs=1e-6), name
    assert net_benefit(got, 0.23)["model"] == approx(r["nb_0.23"], abs=1e-6)


def test_van_gelovens_validation_comes_out_of_the_command(shared, published, tmp_path, capsys):
    folder, r = shared / "data" / "time_to_event", published["van_geloven"]["external"]
    old, new = (pl.read_csv(folder / f"breast_{each}.csv") for each in ("development", "validation"))
    terms = "age", "size", pl.col("ncat") == "positive", pl.col("hr_status") == "ER-/PR-"
    times, steps = np.unique(old["time"].filter(old["time"] <= 5)), []
    for cause in (1, 2):
        fit = fit_cox(old.select(terms).to_numpy(), old["time"].to_numpy(), old["status"].to_numpy() == cause)
        ratio = np.exp(new.select(terms).to_numpy() @ fit.coefficients)
        steps.append(np.outer(ratio, np.diff(fit.baseline(times), prepend=0)))
    left = 1 - steps[0] - steps[1]
    risk = (np.cumprod(left, axis=1) / left * steps[0]).sum(axis=1)
    new.select("time", "status", risk=risk).write_csv(tmp_path / "breast.csv")
    got = evaluated(capsys, tmp_path / "breast.csv", 5)["risk"]
    metrics, timed = got["metrics"], got["at_horizon"]
    assert timed["observed"]["estimate"] == approx(r["observed"], abs=1e-6)
    assert triple(metrics["observed_expected"]) == approx([r["oe"], *r["oe_ci"]], abs=1e-4)
    assert triple(metrics["auroc"]) == approx(r["auc"], abs=1e-4)
    assert metrics["uno_c"]["estimate"] == approx(r["c_index"], abs=1e-4)
    assert triple(timed["pseudo_intercept"]) == approx(r["intercept"], abs=1e-4)
    assert triple(timed["pseudo_slope"]) == approx(r["slope"], abs=1e-4)
    gaps = [got["calibration"][name] for name in ("ici", "e50", "e90", "emax")]
    assert gaps == approx([r[name] for name in ("ici_fine_gray", "e50", "e90", "emax")], abs=1e-4)
    assert net_benefit(got, 0.2)["model"] == approx(r["nb_0.2"], abs=1e-6)


def test_out_holds_the_results_and_never_replaces_other_ones(r_files, tmp_path, capsys):
    path, out = r_files / "time_to_event" / "surv_ties_competing.csv", tmp_path / "out"
    main(command(path, 6, "--risk", "risk_b", "--out", str(out)))
    printed = " ".join(capsys.readouterr().out.split())
    assert "Observed risk 0.106" in printed
    assert "Slope, Fine-Gray 0.952 (0.709 to 1.196)" in printed
    assert (out / "paired.csv").exists()
    assert evaluated(capsys, path, 6, "--out", str(out)) == json.loads((out / "results.json").read_text())
    assert not (out / "paired.csv").exists()
    assert pl.read_csv(out / "risk_groups.csv").filter(time=0)["at_risk"].sum() == 1000
    (out / "results.json").write_text(study := '{"format": 1, "cohort": {}}')
    with pytest.raises(rarecast.InputError, match="holds other results"):
        rarecast.evaluate(path, outcome="status = 1", risk="risk", out=out)
    assert (out / "results.json").read_text() == study
