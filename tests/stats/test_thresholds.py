import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from rarecast.spec.threshold import ThresholdSpec
from rarecast.stats.thresholds import choose_threshold

RISK = np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, np.nan])
EVENT = np.array([0, 1, 1, 0, 1, 0, 0, 1, 0, 0, 1], dtype=bool)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ({}, 0.2),
        ({"sensitivity": 0.75}, 0.5),
        ({"specificity": 0.8}, 0.7),
        ({"ppv": 0.6}, 0.5),
        ({"youden": True}, 0.5),
        ({"cost_ratio": 9}, 0.1),
        ({"flag_share": 0.35}, 0.7),
        ({"threshold": 0.33}, 0.33),
    ],
)
def test_each_rule_matches_a_hand_calculation(setting, value):
    found = choose_threshold(EVENT, RISK, *ThresholdSpec(**setting).rule)
    assert (found.value, found.reached, found.note) == (value, True, None)


@pytest.mark.parametrize(
    ("rule", "target", "value", "says"),
    [("ppv", 0.9, 0.7, "66.7%"), ("specificity", 1.0, 0.7, "83.3%"), ("flag_share", 0.05, 0.9, "10.0%")],
)
def test_a_target_out_of_reach_says_so_and_takes_the_nearest(rule, target, value, says):
    found = choose_threshold(EVENT, RISK, rule, target)
    assert (found.value, found.reached) == (value, False)
    assert says in found.note


def test_no_events_reach_no_sensitivity():
    assert not choose_threshold(np.zeros(11, dtype=bool), RISK, "sensitivity", 0.8).reached


@given(
    weights=st.lists(st.integers(1, 4), min_size=11, max_size=11).map(np.array),
    rule=st.sampled_from(["sensitivity", "specificity", "ppv", "youden", "flag_share"]),
    target=st.floats(0.01, 1),
)
def test_whole_weights_equal_copied_rows(weights, rule, target):
    copied = choose_threshold(EVENT.repeat(weights), RISK.repeat(weights), rule, target)
    assert choose_threshold(EVENT, RISK, rule, target, weights=weights) == copied


@pytest.mark.parametrize(
    ("setting", "says"),
    [({"sensitivity": 0.9, "youden": True}, "sensitivity and youden"), ({"ppv": 80}, "For 80%, give 0.8")],
)
def test_two_rules_or_a_percentage_are_refused(setting, says):
    with pytest.raises(ValidationError, match=says):
        ThresholdSpec(**setting)
