from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarecast.api.request import request_of
from rarecast.errors import InputError
from rarecast.spec.settings import Spec
from rarecast.spec.toml import parse_study, study_text

TEXT = 'data = "sub/visits.csv"\noutcome = "óbito"\nsensitivity = 0.9\nmodels = "Logistic, random-forest"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_study_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (path := tmp_path / "study.toml").write_text(TEXT, encoding=encoding, newline=newline)
    spec = request_of(path, {}).spec
    assert (spec.outcome, spec.models) == ("óbito", ["logistic", "random_forest"])
    assert Path(spec.data) == tmp_path / "sub" / "visits.csv"


def test_an_override_replaces_the_files_threshold_rule_and_keeps_its_own_path():
    spec = parse_study(TEXT, Path("project/study.toml"), {"youden": True, "data": "other.csv"})
    assert (spec.rule, spec.data) == (("youden", None), "other.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fold = 5", 'Did you mean "folds"'),
        ("format = 2", "Upgrade rarecast"),
        ("folds = 1", "study.toml, folds"),
        ("seed = “1”", "line 5"),
        ("search_once = true", "needs a holdout"),
        ("[grid.knn]\np = [1, 3]", "grid.knn.p must be 1 or 2, not 3"),
    ],
)
def test_a_mistake_is_named(line, message):
    with pytest.raises(InputError, match=message):
        parse_study(TEXT + line, Path("study.toml"), {})


names = st.text(st.characters(exclude_categories=["Cs"]), min_size=1)


@given(names, st.lists(names, min_size=1, max_size=3), st.floats(0.01, 1))
def test_any_names_survive_being_written_and_read(outcome, columns, ratio):
    spec = Spec(
        outcome=outcome,
        drop=columns,
        ratios=ratio,
        predictor_sets={columns[0]: columns},
        grid={"mlp": {"hidden_layers": [[4, 2]]}},
    )
    assert parse_study(study_text(spec), Path("study.toml"), {}).model_dump() == spec.model_dump()


def test_signs_in_a_unicode_study_file_are_not_taken_for_western_letters(tmp_path):
    (path := tmp_path / "study.toml").write_text(TEXT + 'positive = "≥65"\n' + "# ≥65\n" * 80, encoding="utf-8")
    assert request_of(path, {}).spec.positive == "≥65"


def test_a_path_from_the_home_folder_is_spelled_out():
    request = request_of("~/visits.csv", {"outcome": "died", "out": "~/study"})
    assert (request.files, Path(request.spec.out)) == ([Path.home() / "visits.csv"], Path.home() / "study")


def test_an_override_within_a_table_leaves_the_rest_of_that_table():
    text = TEXT + "[columns]\nage = { missing_values = [999] }\ncrp = { min = 0 }\n"
    text += "".join(f'[tables.{name}]\nfile = "{name}.csv"\nkey = "id"\n' for name in ("labs", "drugs"))
    overrides = {"columns": {"age": {"max": 110}}, "tables": {"labs": {"file": "new.csv"}}}
    spec = parse_study(text, Path("project/study.toml"), overrides)
    assert (spec.columns["age"].missing_values, spec.columns["age"].max, spec.columns["crp"].min) == (["999"], 110, 0)
    assert [Path(each.file) for each in spec.tables.values()] == [Path("new.csv"), Path("project/drugs.csv")]


@pytest.mark.parametrize("flag", ["crp, los", ["crp", "los"]])
def test_dropping_another_column_does_not_bring_back_those_that_the_file_drops(flag):
    text = 'data = "visits.csv"\noutcome = "died"\ndrop = ["los", "discharge_*"]\n'
    assert parse_study(text, Path("study.toml"), {"drop": flag}).drop == ["los", "discharge_*", "crp"]
