import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import rarecast
from rarecast.cli import main
from rarecast.errors import InputError
from rarecast.model.file import save_model
from rarecast.output.package import package
from rarecast.simulate import OUTCOME, simulate


def test_a_row_scores_the_same_alone_shuffled_and_among_many(model_file, tmp_path):
    table, model = simulate(60_000, seed=2).table, rarecast.load(model_file)
    table.write_csv(tmp_path / "many.csv")  # more than one batch
    scores = rarecast.score(model, tmp_path / "many.csv", out=tmp_path / "risks.csv")
    written = pl.read_csv(tmp_path / "risks.csv")
    assert written["visit_id"].equals(table["visit_id"])
    assert written["flagged"].to_list() == (written["risk"] >= model.threshold).cast(int).to_list()
    assert (scores.rows, scores.scored, scores.flagged) == (60_000, 60_000, written["flagged"].sum())
    rows = np.random.default_rng(0).permutation(60_000)[:501]
    np.testing.assert_array_equal(model.risk(table[rows].select(table.columns[::-1])), written["risk"][rows])
    assert [model.risk(table[int(row)])[0] for row in rows[:20]] == written["risk"][rows[:20]].to_list()


def test_one_patient_needs_no_heavy_library_and_gets_the_same_risk(model_file, new_patients, tmp_path):
    new_patients[0].write_csv(tmp_path / "one.csv")
    script = (
        "import sys; from rarecast.cli import main; main(sys.argv[1:]);"
        "assert not {'scipy', 'sklearn', 'numba', 'xgboost', 'matplotlib', 'pandas'} & set(sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "score", model_file.parent, tmp_path / "one.csv"],
        capture_output=True,
        check=True,
    )
    assert pl.read_csv(done.stdout)["risk"].to_list() == [rarecast.load(model_file).risk(new_patients)[0]]


def test_every_row_gets_a_risk_or_a_reason(model_file, new_patients):
    table = new_patients.head(4).with_columns(
        lactate=pl.Series(["1.2", "haemolysed", None, "<0.5"]), arrival=pl.Series(["walk-in"] * 2 + ["helicopter"] * 2)
    )
    scores = rarecast.score(model_file, table.with_columns(age=pl.Series([40, 40, 130, 40])))
    assert scores.table["risk"].is_null().to_list() == [False, True, False, False]
    assert scores.table["flagged"].null_count() == 1
    assert scores.table["reason"].to_list() == [None, 'column "lactate": "haemolysed" is not a number', None, None]
    notes = " ".join(scores.notes)
    assert '"arrival" is "helicopter" in 2 rows' in notes
    assert '"age" is outside the training range (18 to 98) in 1 row.' in notes
    assert "No risk could be given in 1 row" in notes


def test_a_complete_case_model_names_the_blank(fit, training, new_patients):
    scores = rarecast.score(fit(training, impute="complete_case", predictors="age,lactate"), new_patients).table
    assert scores["risk"].is_null().equals(new_patients["lactate"].is_null())
    assert scores["reason"].drop_nulls().str.starts_with('column "lactate"').sum() == scores["risk"].null_count() > 0


def test_drift_is_reported_only_where_there_is_some(model_file, new_patients):
    for rows in (1, 30, 80, 400):
        assert not any(each.drifted for each in rarecast.score(model_file, new_patients.head(rows)).shifts)
    moved = new_patients.with_columns(pl.col("temperature") + 1, crp=None, sex=pl.lit("male"))
    scores = rarecast.score(model_file, moved)
    assert {each.predictor for each in scores.shifts if each.drifted} == {"temperature", "crp", "sex"}
    assert sum(note.startswith("Drift") for note in scores.notes) == 3


def test_an_identifier_is_carried_as_typed_and_never_runs(model_file, new_patients, tmp_path):
    typed = ["007", "=1+1", "-5", "@SUM(A1)", "+cmd", "a,b"]
    rarecast.score(
        model_file, new_patients.head(6).with_columns(risk=pl.Series(typed)), id="risk", out=tmp_path / "r.csv"
    )
    written = pl.read_csv(tmp_path / "r.csv", infer_schema=False)
    assert written["input risk"].to_list() == ["007", "'=1+1", "-5", "'@SUM(A1)", "'+cmd", "a,b"]
    assert rarecast.score(model_file, new_patients.head(2).drop("visit_id")).table["row"].to_list() == [1, 2]
    with pytest.raises(InputError, match='no column "visit_id"'):
        rarecast.score(model_file, new_patients.drop("visit_id"), id="visit_id")


def test_a_failure_leaves_inputs_and_earlier_risks_intact(model_file, new_patients, tmp_path, capsys):
    data, out = tmp_path / "new.csv", tmp_path / "risks.csv"
    new_patients.drop("age").write_csv(data)
    out.write_text("row,risk,flagged,reason\n")
    before = {path: path.read_bytes() for path in (data, out, model_file)}
    for target, message in [
        (data, "is an input"),
        (model_file, "is an input"),
        (tmp_path, "not a file"),
        (out, '"age"'),
    ]:
        with pytest.raises(SystemExit, match="2"):
            main(["score", str(model_file.parent), str(data), "--out", str(target)])
        assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in (*tmp_path.iterdir(), model_file)} == before


def test_a_table_without_rows_gives_a_header(model_file, new_patients, tmp_path):
    new_patients.clear().write_csv(tmp_path / "none.csv")
    rarecast.score(model_file, tmp_path / "none.csv", out=tmp_path / "risks.csv")
    assert (tmp_path / "risks.csv").read_text() == "visit_id,risk,flagged,reason,note\n"


def test_the_main_reason_is_what_sets_the_patient_apart(model_file, new_patients):
    usual = {"age": 58, "heart_rate": 85, "temperature": 37.2, "lactate": 1.5, "oxygen_saturation": 97}
    table = new_patients.head(2).with_columns(**usual, arrival=pl.lit("walk-in"), diabetes=pl.lit("no"))
    scores = rarecast.score(model_file, table.with_columns(heart_rate=pl.Series(["135", "x"])), reasons=True).table
    assert scores["main_reason_1"].to_list() == ["heart_rate = 135", None]
    assert scores["main_reason_1_effect"][0] > abs(scores["main_reason_2_effect"][0])


def test_several_classes_get_a_risk_each_and_one_flag(fit, training, new_patients, three_classes):
    model = fit(three_classes(training))
    scores = rarecast.score(model, new_patients, reasons=True).table
    risks = scores.select(f"risk:{each}" for each in model.card.classes).to_numpy()
    np.testing.assert_allclose(risks.sum(axis=1), 1)
    np.testing.assert_allclose(scores["risk"], scores["risk:yes"] + scores["risk:ward"])
    thresholds = dict(zip(model.card.classes, model.card.thresholds, strict=True))
    either = (scores["risk:yes"] >= thresholds["yes"]) | (scores["risk:ward"] >= thresholds["ward"])
    assert scores["flagged"].to_list() == either.cast(int).to_list()
    assert scores["likeliest"].to_list() == model.predict(new_patients).tolist()


def test_joined_tables_are_named_on_the_command_line(study_of, training, new_patients, tmp_path, capsys):
    def split(table, name):
        table.select("visit_id", "heart_rate").write_csv(tmp_path / f"{name}_vitals.csv")
        table.select("visit_id", "age", OUTCOME).write_csv(tmp_path / f"{name}.csv")
        return str(tmp_path / f"{name}.csv"), str(tmp_path / f"{name}_vitals.csv")

    (old, old_vitals), (new, new_vitals) = split(training, "old"), split(new_patients, "new")
    joined = study_of(old, tables={"vitals": {"file": old_vitals, "key": "visit_id"}})
    save_model(package(joined.finished), tmp_path / "model.rarecast")
    with pytest.raises(SystemExit, match="2"):
        main(["score", str(tmp_path), new, "--out", str(tmp_path / "risks.csv")])
    assert 'needs the table "vitals"' in capsys.readouterr().err
    main(["score", str(tmp_path), new, "--table", f"vitals={new_vitals}", "--out", str(tmp_path / "risks.csv")])
    expected = joined.finished.model.risk(new_patients.select("age", "heart_rate").to_numpy())[:, 0]
    np.testing.assert_allclose(pl.read_csv(tmp_path / "risks.csv")["risk"], expected)


@pytest.mark.parametrize(
    ("text", "ages"),
    [
        ("age\n\n30\n\n80\n\n", [None, 30, None, 80, None]),
        ('age\r\n30\r\n""\r\n80\r\n', [30, None, 80]),
        ("age,note\n30,a\n,\n\n80,b\n,\n,\n", [30, None, 80]),
        ("visit_id,age\n1,30\n,\n2,80\n", [30, 80]),
    ],
)
def test_a_row_of_blanks_keeps_its_place_where_no_identifier_names_the_rows(fit, training, tmp_path, text, ages):
    model = fit(training.select("visit_id", "age", OUTCOME))
    (tmp_path / "new.csv").write_bytes(text.encode())
    risks = rarecast.score(model, tmp_path / "new.csv").table["risk"]
    assert risks.to_list() == model.risk(pl.DataFrame({"age": ages})).tolist()
