import polars as pl
import pytest

from rarecast.cohort.build import build_cohorts
from rarecast.cohort.search import mentions
from rarecast.recipe.words import MOST_CHARACTERS
from rarecast.spec.data import DataSpec


@pytest.mark.parametrize(
    ("term", "matching", "others"),
    [
        (
            "fever",
            ["no cough but FEVER", "feverish", "no fever then; fever now", "no cough\nfever", "fever, no rash"],
            ["no fever", "Denies cough, fever or rash", "fever: no", "+cough -fever", "hayfever", None],
        ),
        ("chest pain", ["chest\npain", "no fever, chest pain since noon"], ["no chest pain", "chest pain denied"]),
        ("covid-19", ["COVID-19 positive"], ["negative for covid-19", "covid-20"]),
        ("250.0", ["401.9, 250.01"], ["250.1"]),
        ("no fever", ["no fever", "denies fever", "no cough or fever"], ["fever", "no cough"]),
        ("not eating", ["not eating"], ["eating well"]),
        ("peito", ["pancada no peito"], ["dor no braço"]),
        ("发热", ["咳嗽伴发热"], ["咳嗽，无发热"]),
    ],
)
def test_a_search_finds_mentions_and_not_denials(term, matching, others):
    held, only_negated = mentions(pl.Series([*matching, *others]), [term])
    assert (held & ~only_negated).to_list() == [True] * len(matching) + [False] * len(others)


def test_a_mention_beyond_the_characters_that_are_split_still_matches():
    held, only_negated = mentions(pl.Series(["no fever. " + "x" * MOST_CHARACTERS + " fever"]), ["fever"])
    assert held.item() and not only_negated.item()


def test_rows_with_only_a_denial_are_counted_and_can_be_let_in():
    table = pl.DataFrame(
        {"note": ["fever", "no fever", "no fever", "rash"] * 60, "hot": [0, 1, 0, 0] * 60, "died": [0, 0, 1] * 80}
    )
    settings = {"outcome": "died", "drop": ["note"], "independent_rows": True}
    include = [{"search": "fever", "search_columns": "note", "where": "hot = 1"}]
    summary = build_cohorts(DataSpec(**settings, include=include), table)[0].summary
    (action,) = summary.review.actions
    assert (summary.rows, action.count) == (120, 60)
    assert build_cohorts(DataSpec(**settings, include=action.undo.value), table)[0].summary.rows == 180
