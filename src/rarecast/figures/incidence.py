"""The observed risk over time in each risk group, above a table of the numbers at risk."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rarecast.figures.axes import add_axes, blank, percent_ticks
from rarecast.figures.labels import fitted, text_width
from rarecast.figures.style import SERIES, Canvas
from rarecast.results.evidence import AtHorizon

__all__ = ["incidence_by_group"]

_WIDTH, _PLOT_HEIGHT, _ROW_HEIGHT = 5.4, 2.4, 0.16  # in inches


def incidence_by_group(found: AtHorizon, labels: Sequence[str], time_label: str) -> Canvas:
    """Draw each group's cumulative incidence, with its mean predicted risk as a circle at the horizon."""
    groups = list(zip(found.risk_groups, labels, SERIES, strict=False))[::-1]
    left = max(*map(text_width, labels), text_width("Number at risk")) + 0.45
    below = 0.72 + _ROW_HEIGHT * len(groups)
    canvas = blank(_WIDTH, below + _PLOT_HEIGHT + 0.12)
    axes = add_axes(canvas, left, below, _WIDTH - left - 0.3, _PLOT_HEIGHT)

    def write(x: float, row: int, text: str, **style: Any) -> None:
        canvas.text(x, below - 0.58 - _ROW_HEIGHT * row, text, va="center", transform=canvas.dpi_scale_trans, **style)

    write(0.05, 0, "Number at risk", weight="bold")
    has_every_step, top = len(found.times) > len(found.ticks), 0.001
    for row, (group, label, style) in enumerate(groups, 1):
        times, risks = np.array(found.times), np.array(group.incidence, np.float64)
        known = ~np.isnan(risks)
        axes.plot(times[known], risks[known], label=label, marker="" if has_every_step else ".", **style)
        axes.plot(found.horizon, group.predicted, "o", color=style["color"], mfc="white", markersize=5, clip_on=False)
        top = max(top, group.predicted, *risks[known])
        write(0.05, row, label)
        for tick, count in zip(found.ticks, group.at_risk, strict=True):
            x = left + (_WIDTH - left - 0.3) * tick / found.horizon
            write(x, row, "–" if count is None else f"{count:,}", ha="center")
    axes.set(xlim=(0, found.horizon), ylim=(0, min(1.0, 1.08 * top)))
    axes.set(xlabel=fitted(time_label, _WIDTH - left), ylabel="Cumulative incidence")
    axes.set_xticks(found.ticks, [f"{tick:,.6g}" for tick in found.ticks])
    axes.legend(loc="upper left", title="Predicted risk", alignment="left")
    percent_ticks(axes.yaxis)
    return canvas
