"""Figures with a labelled row for each thing: bars, forest plots and heat maps."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import ceil
from statistics import median
from typing import Any

from rarecast.figures.axes import blank, percent_ticks, rows_plot
from rarecast.figures.labels import fitted, halved, text_width
from rarecast.figures.style import BLUE, INK, PAGE, REFERENCE, Axes, Canvas
from rarecast.stats.estimate import Estimate

__all__ = ["Cell", "Forest", "forest_plot", "heat_map", "share_bars"]

_LIGHT, _DARK = (0.94, 0.96, 0.98), (0.36, 0.62, 0.85)  # black text reads well on both
_CELL_HEIGHT = 0.24


@dataclass(frozen=True)
class Forest:
    """One panel of a forest plot. A row with limits but no estimate is drawn as a line without a marker."""

    label: str
    estimates: Sequence[Estimate]
    reference: float | None = None
    is_share: bool = False
    trimmed: bool = False  # the widest intervals may run off the axis, so that the others can be read


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None
    marked: bool = False


def share_bars(labels: Sequence[str], shares: Sequence[float], axis: str) -> Canvas:
    canvas, (axes,) = rows_plot(labels, width=5.0)
    axes.hlines(range(len(shares)), 0, shares, color=BLUE, linewidth=9)
    axes.set(xlabel=axis, xlim=(0, min(1.0, 1.1 * max(shares) or 1)))
    percent_ticks(axes.xaxis)
    return canvas


def forest_plot(labels: Sequence[str], forests: Sequence[Forest], *, pooled: Collection[int] = ()) -> Canvas:
    """Draw estimates with their intervals, one panel for each forest. The rows in `pooled` get diamonds."""
    canvas, plots = rows_plot(labels, count=len(forests), width=PAGE if len(forests) > 1 else 5.5)
    for axes, forest in zip(plots, forests, strict=True):
        _forest(axes, forest, pooled)
    return canvas


def _forest(axes: Axes, forest: Forest, pooled: Collection[int]) -> None:
    rows = list(enumerate(forest.estimates))
    ranges = [(row, each.low, each.high) for row, each in rows if each.low is not None and each.high is not None]
    if ranges:
        axes.hlines(*zip(*ranges, strict=True), color=INK, linewidth=0.8)
    for marker, colour, size, is_pooled in (("s", BLUE, 3.8, False), ("D", INK, 4.5, True)):
        points = [(each.estimate, row) for row, each in rows if (row in pooled) == is_pooled]
        if points := [point for point in points if point[0] is not None]:
            axes.plot(*zip(*points, strict=True), marker, color=colour, markersize=size)
    if forest.reference is not None:
        axes.axvline(forest.reference, **REFERENCE)
    if forest.trimmed and ranges:
        _trim(axes, forest, reach=2 * median(high - low for _, low, high in ranges))
    axes.set_xlabel(forest.label)
    if forest.is_share:
        percent_ticks(axes.xaxis)
    _thin_ticks(axes, forest.reference or 0)


def _trim(axes: Axes, forest: Forest, reach: float) -> None:
    points = [each for each in (forest.reference, *(row.estimate for row in forest.estimates)) if each is not None]
    low, high = axes.get_xlim()
    if points and reach > 0:
        axes.set_xlim(max(low, min(points) - reach), min(high, max(points) + reach))


def _thin_ticks(axes: Axes, reference: float) -> None:
    """Drop ticks from a narrow panel until their labels fit, keeping the one nearest the reference."""
    low, high = axes.get_xlim()
    ticks = [each for each in axes.get_xticks() if low <= each <= high]
    if len(ticks) < 2:
        return
    widest = max(map(text_width, axes.xaxis.get_major_formatter().format_ticks(ticks)))
    apart = (ticks[1] - ticks[0]) / (high - low) * axes.bbox.width / axes.figure.dpi
    step, anchor = ceil((widest + 0.04) / apart), min(range(len(ticks)), key=lambda each: abs(ticks[each] - reference))
    thinned = ticks[anchor % step :: step]
    axes.set_xticks(thinned if len(thinned) > 1 else [ticks[0], ticks[-1]])


def heat_map(
    rows: Sequence[str], columns: Sequence[str], cells: Sequence[Sequence[Cell]], *, scale: tuple[float, float]
) -> Canvas:
    """Draw a grid of texts on shades that darken across `scale`. A marked cell is framed."""
    from matplotlib.collections import PolyCollection
    from matplotlib.patches import Rectangle

    rows = [fitted(each, max(2.0, PAGE - 0.8 - 0.42 * len(columns))) for each in rows]
    left, top = max(map(text_width, rows)) + 0.15, 0.05 + _CELL_HEIGHT * len(rows)
    canvas, wide = _under_headings([fitted(each, 1.6) for each in columns], left, top)
    inches: dict[str, Any] = {"transform": canvas.dpi_scale_trans}
    corners, shades, tall = [], [], _CELL_HEIGHT
    for row, (name, own) in enumerate(zip(rows, cells, strict=True)):
        y = top - tall * (row + 1)
        canvas.text(left - 0.07, y + tall / 2, name, ha="right", va="center", **inches)
        for place, cell in enumerate(own):
            x = left + wide * place
            corners.append([(x, y), (x + wide, y), (x + wide, y + tall), (x, y + tall)])
            shades.append(_shade(cell.value, *scale))
            size = min(8, 8 * (wide - 0.04) / max(text_width(cell.text), 0.35))
            canvas.text(x + wide / 2, y + tall / 2, cell.text, ha="center", va="center", size=size, **inches)
            if cell.marked:
                canvas.add_artist(Rectangle((x, y), wide, tall, fill=False, edgecolor=INK, lw=1.5, **inches))
    canvas.add_artist(PolyCollection(corners, facecolors=shades, edgecolors="white", zorder=0, **inches))
    return canvas


def _under_headings(columns: list[str], left: float, top: float) -> tuple[Canvas, float]:
    """Start a heat map with its column headings, slanted if need be. Return the figure and one column's width."""
    folded = ["\n".join(halved(name)) for name in columns]
    wide = max(0.6, *(text_width(line) + 0.1 for name in folded for line in name.split("\n")))
    lie: dict[str, Any] = {"ha": "center", "va": "bottom"}
    right, above = 0.05, 0.25 + 0.14 * any("\n" in name for name in folded)
    if left + wide * len(columns) + right > PAGE:
        folded, lie = columns, {"rotation": 60, "rotation_mode": "anchor"}
        right, above = 0.5 * max(map(text_width, columns[-3:])), 0.87 * max(map(text_width, columns)) + 0.2
        wide = min(0.6, (PAGE - left - right) / len(columns))
    canvas = blank(left + wide * len(columns) + right, top + above)
    for place, name in enumerate(folded):
        canvas.text(left + wide * (place + 0.5), top + 0.05, name, transform=canvas.dpi_scale_trans, **lie)
    return canvas, wide


def _shade(value: float | None, low: float, high: float) -> list[float]:
    if value is None:
        return [1, 1, 1]
    depth = min(max((value - low) / (high - low), 0.0), 1.0)
    return [light + depth * (dark - light) for light, dark in zip(_LIGHT, _DARK, strict=True)]
