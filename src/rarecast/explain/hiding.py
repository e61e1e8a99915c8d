"""The odds ratios and the points score without the counts that `hide_below` hides."""

from dataclasses import replace

import numpy as np

from rarecast.explain.card import Card
from rarecast.explain.explanations import Explanations
from rarecast.explain.odds import OddsRatios
from rarecast.explain.small import SmallModels
from rarecast.stats.small_counts import is_small, merged_runs

__all__ = ["hidden_explanations", "hidden_small_models"]


def hidden_explanations(found: Explanations, below: int) -> Explanations:
    permutation = found.permutation
    if permutation and is_small(permutation.events or 0, below):
        permutation = replace(permutation, events=None)
    return replace(found, permutation=permutation, odds_ratios=[*map(_hidden_odds, found.odds_ratios)])


def hidden_small_models(found: SmallModels, rows: int, events: int, below: int) -> SmallModels:
    """`rows` and `events` are those that the points score learned from."""
    return replace(found, card=found.card and _hidden_card(found.card, rows, events, below))


def _hidden_odds(found: OddsRatios) -> OddsRatios:
    """However many incomplete rows were left out, a few may be events, or be all that the table of blanks omits."""
    if found.rows_left_out == 0:
        return found
    return replace(found, rows=None, events=None, rows_left_out=None)


def _hidden_card(card: Card, rows: int, events: int, below: int) -> Card:
    shares = np.array([[each.share, each.events_share] for each in card.totals])
    with_event = shares[:, 1] * events
    # Under sampling weights the shares are not those of the rows, so the difference can fall below zero.
    counts = np.column_stack([with_event, np.maximum(shares[:, 0] * rows - with_event, 0)])
    totals = [replace(each, share=None, events_share=None) for each in card.totals]
    for run in merged_runs(counts, below):
        share, events_share = shares[run].sum(axis=0).tolist()
        totals[run.start] = replace(totals[run.start], share=share, events_share=events_share)
    return replace(card, totals=totals)
