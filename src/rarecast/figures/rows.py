"""Figures with a labelled row for each thing: bars, forest plots and heat maps."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from rarecast.figures.style import (
    BLUE,
    INK,
    PAGE,
    REFERENCE,
    Axes,
    Canvas,
    blank,
    fitted,
    percent_ticks,
    rows_plot,
    text_width,
)
from rarecast.stats.estimate import Estimate

__all__ = ["Cell", "Forest", "forest_plot", "heat_map", "share_bars"]

_LIGHT, _DARK = (0.95, 0.97, 0.99), (0.0, 0.3, 0.55)


@dataclass(frozen=True)
class Forest:
    """One panel. A row without an estimate is empty, or is a bare range if it has limits."""

    label: str
    estimates: Sequence[Estimate]
    reference: float | None = None
    is_share: bool = False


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
    """The rows in `pooled` are drawn as diamonds."""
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
    axes.set_xlabel(forest.label)
    if axes.bbox.width / axes.figure.dpi < 1.3:
        axes.locator_params(axis="x", nbins=2, min_n_ticks=2)
    if forest.is_share:
        percent_ticks(axes.xaxis)


def heat_map(
    rows: Sequence[str], columns: Sequence[str], cells: Sequence[Sequence[Cell]], *, scale: tuple[float, float]
) -> Canvas:
    """Each cell shows its text, on a shade that darkens across `scale`. A marked cell is framed."""
    from matplotlib.collections import PolyCollection
    from matplotlib.patches import Rectangle

    rows, columns = [fitted(each, 2.3) for each in rows], [fitted(each, 1.6) for each in columns]
    left, longest, tall = max(map(text_width, rows)) + 0.15, max(map(text_width, columns)), 0.24
    level = left + len(columns) * (longest + 0.05) <= PAGE
    wide = min((PAGE - left - (0.05 if level else 0.5)) / len(columns), max(longest + 0.15, 0.7))
    lean = 0 if level else 45
    margin = 0.05 if level else max(0.7 * text_width(columns[-1]) - wide / 2 + 0.1, 0.5)
    top = 0.05 + tall * len(rows)
    wide = min(wide, (PAGE - left - margin) / len(columns))
    canvas = blank(left + wide * len(columns) + margin, top + (0.25 if level else 0.72 * longest + 0.2))
    inches = {"transform": canvas.dpi_scale_trans}
    for place, name in enumerate(columns):
        lie = {"ha": "center" if level else "left", "rotation": lean, "rotation_mode": "anchor"}
        canvas.text(left + wide * (place + 0.5), top + 0.07, name, **lie, **inches)
    corners, shades, points = [], [], min(8, 20 * wide)
    for row, (name, own) in enumerate(zip(rows, cells, strict=True)):
        y = top - tall * (row + 1)
        canvas.text(left - 0.07, y + tall / 2, name, ha="right", va="center", **inches)
        for place, cell in enumerate(own):
            x, depth = left + wide * place, _depth(cell.value, *scale)
            corners.append([(x, y), (x + wide, y), (x + wide, y + tall), (x, y + tall)])
            shades.append([light + depth * (dark - light) for light, dark in zip(_LIGHT, _DARK, strict=True)])
            shades[-1] = [1, 1, 1] if cell.value is None else shades[-1]
            ink = {"color": "white" if depth > 0.62 else INK, "size": points}
            canvas.text(x + wide / 2, y + tall / 2, cell.text, ha="center", va="center", **ink, **inches)
            if cell.marked:
                canvas.add_artist(Rectangle((x, y), wide, tall, fill=False, edgecolor="black", lw=2, **inches))
    canvas.add_artist(PolyCollection(corners, facecolors=shades, edgecolors="white", zorder=0, **inches))
    return canvas


def _depth(value: float | None, low: float, high: float) -> float:
    return 0.0 if value is None else min(max((value - low) / (high - low), 0.0), 1.0)
