import json
import re
import shlex
import tomllib

import numpy as np
import polars as pl
import pytest

from rarecast.cli import main
from rarecast.simulate import OUTCOME, simulate

NAME = 'Lactate, "venous" (=mmol.l)'


@pytest.fixture
def doubtful(tmp_path, monkeypatch):
    """A file with four things to ask about."""
    monkeypatch.chdir(tmp_path)
    table, row = simulate(900, prevalence=0.12).table, pl.int_range(900)
    is_event = pl.col(OUTCOME) == "yes"
    table.with_columns(
        pl.when(is_event | (row % 3 > 0)).then(OUTCOME),
        pl.when(row == 9).then(pl.lit("didn't clot")).otherwise(pl.col("lactate").cast(str)).alias(NAME),
        screen=pl.when(~is_event & (row % 10 < 7)).then(pl.lit("clear")).otherwise(pl.lit("refer")),
        crp=pl.when(row == 4).then(pl.lit("lipaemic")).otherwise(pl.col("crp").cast(str)),
    ).drop("lactate").write_csv("t.csv")
    return ["t.csv", "--outcome", OUTCOME]


def stop(arguments, capsys):
    with pytest.raises(SystemExit) as raised:
        main(arguments)
    assert raised.value.code == 2
    return capsys.readouterr().err


@pytest.mark.parametrize("answer", [0, -1])
def test_a_stop_lists_every_question_and_its_flags_answer_them(doubtful, capsys, answer):
    heading, *questions = stop(["describe", *doubtful], capsys).strip().split("\n\n")
    assert heading == "rarecast: 4 questions need an answer first."
    lines = [question.splitlines()[1:][answer] for question in questions]
    main(
        [
            "describe",
            *doubtful,
            "--json",
            *(word for line in lines for word in shlex.split(line[line.index(": --") + 2 :])),
        ]
    )
    assert json.loads(capsys.readouterr().out)["cohort"]["review"]["questions"] == []


def test_an_unreadable_outcome_does_not_hide_the_other_questions(doubtful, capsys):
    assert "2 questions" in stop(["describe", "t.csv", "--outcome", "crp > 100"], capsys)


def test_init_writes_the_questions_with_answers_to_uncomment(doubtful, capsys, tmp_path):
    main(["init", *doubtful])
    assert "Answer the questions at its top (4)" in capsys.readouterr().err
    text = (tmp_path / "study.toml").read_text()
    assert text.count("# QUESTION") == 4
    answered = re.sub(r"from one answer.\n# (?!\()", "from one answer.\n", text)
    answered = re.sub(r"# ('crp',|'screen',)(?=(.|\n)*\nkeep = )", r"\1", answered)
    assert tomllib.loads(answered)["drop"] == ["crp", "screen"]
    assert tomllib.loads(answered)["absent"] == "no_event"
    (tmp_path / "study.toml").write_text(answered)
    main(["describe", "study.toml", "--json"])
    assert NAME in json.loads(capsys.readouterr().out)["cohort"]["predictors"]


def test_the_terminal_says_what_was_done_and_the_review_covers_every_column(tmp_path, capsys):
    table = simulate(600, prevalence=0.12).table
    table = table.with_columns(
        table[OUTCOME].clone().scatter(np.arange(7), "pending"), table["heart_rate"].clone().scatter([20, 30], 999)
    )
    table.write_csv(tmp_path / "t.csv")
    quick = ["--models", "logistic", "--rebalance", "none", "--folds", "2", "--set", "explain=false"]
    main(["run", str(tmp_path / "t.csv"), "--outcome", OUTCOME, "--out", str(tmp_path / "study"), *quick])
    lines = capsys.readouterr().err.splitlines()
    assert lines[1] == 'Of 600 rows read, these were left out: 7 at "Outcome known".'
    assert lines[2].startswith("Read codes as missing: heart_rate (999; 2 rows). To undo it: --set ")
    review = json.loads((tmp_path / "study" / "results.json").read_text())["cohort"]["review"]
    assert [each["name"] for each in review["columns"]] == table.columns
    assert review["columns"][0] | {"overrule": review["columns"][0]["overrule"]["flag"]} == {
        "name": "visit_id",
        "read_as": "set aside",
        "evidence": "it is an identifier",
        "overrule": "--keep visit_id",
    }
