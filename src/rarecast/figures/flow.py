"""The participant flow diagram: boxes down the page, with the exclusions beside each arrow."""

from collections.abc import Sequence
from textwrap import wrap
from typing import Any

from rarecast.figures.axes import blank
from rarecast.figures.labels import fitted, text_width
from rarecast.figures.style import BLUE, GREY, PAGE, Canvas

__all__ = ["flow_diagram"]

_LINE, _PAD, _ARROW = 0.15, 0.08, 0.22
_MAIN, _SIDE, _END = 3.0, 2.0, 2.25  # the widths of the boxes
_MOST_ENDS = 3


def flow_diagram(first: str, steps: Sequence[tuple[str, str]], ends: Sequence[str]) -> Canvas:
    """Draw the flow diagram. Each step is the texts (excluded, remaining), and `ends` are the boxes at the foot."""
    ends = ends if len(ends) <= _MOST_ENDS else ["\n".join(each.replace("\n", ", ") for each in ends)]
    cell = _MAIN + 0.12 if len(ends) == 1 else min(_END, (PAGE - 0.1 - 1.2 * bool(steps)) / len(ends))
    centre = cell * len(ends) / 2 + 0.05
    side = centre + _MAIN / 2 + 0.2 + _SIDE / 2
    boxes, lines = [(centre, 0.05, _MAIN, _lines(first, _MAIN), True)], []
    y = 0.05 + _height(boxes[0][3])
    for left, remained in steps:
        aside, below = _lines(left, _SIDE), _lines(remained, _MAIN)
        gap = max(_height(aside) - 0.1, 0.3)
        boxes += [(side, y + (gap - _height(aside)) / 2, _SIDE, aside, False), (centre, y + gap, _MAIN, below, True)]
        lines += [(centre, y, centre, y + gap, "v"), (centre, y + gap / 2, side - _SIDE / 2, y + gap / 2, ">")]
        y += gap + _height(below)

    places = [0.05 + cell * (each + 0.5) for each in range(len(ends))]
    lines += [(centre, y, centre, y + 0.14, ""), (places[0], y + 0.14, places[-1], y + 0.14, "")]
    lines += [(x, y + 0.14, x, y + 0.14 + _ARROW, "v") for x in places]
    y += 0.14 + _ARROW
    texts = [_lines(each, cell - 0.12) for each in ends]
    boxes += [(x, y, cell - 0.12, text, True) for x, text in zip(places, texts, strict=True)]
    width = side + _SIDE / 2 + 0.05 if steps else 2 * centre
    return _drawn(width, y + max(map(_height, texts)) + 0.05, boxes, lines)


def _drawn(
    width: float,
    height: float,
    boxes: list[tuple[float, float, float, list[str], bool]],
    lines: list[tuple[float, float, float, float, str]],
) -> Canvas:
    """Draw boxes and arrows whose positions are in inches from the top left."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Rectangle

    canvas = blank(width, height)
    inches: dict[str, Any] = {"transform": canvas.dpi_scale_trans}
    for x, y, size, text, stays in boxes:
        fill, edge = ("#eef4fa", BLUE) if stays else ("white", GREY)
        canvas.add_artist(
            Rectangle((x - size / 2, height - y), size, -_height(text), lw=0.7, fc=fill, ec=edge, **inches)
        )
        canvas.text(x, height - y - _height(text) / 2, "\n".join(text), ha="center", va="center", **inches)
    for x, y, to_x, to_y, head in lines:
        to_x, to_y = to_x - 0.03 * (head == ">"), to_y - 0.03 * (head == "v")
        ends = [x, to_x], [height - y, height - to_y]
        canvas.add_artist(Line2D(*ends, color=GREY, lw=0.7, marker=head, markevery=[1], **inches))
    return canvas


def _lines(text: str, width: float) -> list[str]:
    room, lines = width - 0.2, list[str]()
    for part in filter(None, text.split("\n")):
        characters = int(len(part) * room / max(text_width(part), 0.01))
        characters = characters if characters >= len(part) else int(0.93 * characters)
        lines += [fitted(line, room + 0.1) for line in wrap(part, max(characters, 8), max_lines=4, placeholder="…")]
    return lines


def _height(lines: list[str]) -> float:
    return _LINE * len(lines) + 2 * _PAD
