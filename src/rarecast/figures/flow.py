"""The flow diagram: boxes down the page, with those who left beside each arrow."""

from collections.abc import Sequence
from textwrap import wrap

from rarecast.figures.style import BLUE, GREY, PAGE, Canvas, blank, fitted, text_width

__all__ = ["flow_diagram"]

_LINE, _PAD, _ARROW = 0.15, 0.08, 0.22
_MAIN, _SIDE, _CENTRE = 3.0, 2.5, 2.3


def flow_diagram(first: str, steps: Sequence[tuple[str, str]], ends: Sequence[str]) -> Canvas:
    """Each step is who left and who remained. `ends` stand side by side at the foot."""
    width = PAGE if steps or len(ends) > 2 else 4.6
    across = min(len(ends), 4)
    cell = min((width - 0.1) / across, 2.25)
    boxes, lines, y = [(_CENTRE, 0.05, _MAIN, _lines(first, _MAIN), True)], [], 0.05
    y += _height(boxes[0][3])
    for left, remained in steps:
        aside, below = _lines(left, _SIDE), _lines(remained, _MAIN)
        gap, x = max(_height(aside) + 0.04, 0.35), width - _SIDE / 2 - 0.05
        boxes += [(x, y + (gap - _height(aside)) / 2, _SIDE, aside, False), (_CENTRE, y + gap, _MAIN, below, True)]
        lines += [(_CENTRE, y, _CENTRE, y + gap, "v"), (_CENTRE, y + gap / 2, x - _SIDE / 2, y + gap / 2, ">")]
        y += gap + _height(below)

    start = max(_CENTRE - cell * across / 2, 0.05)
    places = [start + cell * (each + 0.5) for each in range(across)]
    lines += [(_CENTRE, y, _CENTRE, y + 0.14, ""), (places[0], y + 0.14, places[-1], y + 0.14, "")]
    y += 0.14
    lines += [(x, y, x, y + _ARROW, "v") for x in places]
    y += _ARROW
    for row in range(0, len(ends), across):
        texts = [_lines(each, cell - 0.12) for each in ends[row : row + across]]
        boxes += [(x, y, cell - 0.12, text, True) for x, text in zip(places, texts, strict=False)]
        y += max(map(_height, texts)) + 0.06
    return _drawn(width, y, boxes, lines)


def _drawn(
    width: float,
    height: float,
    boxes: list[tuple[float, float, float, list[str], bool]],
    lines: list[tuple[float, float, float, float, str]],
) -> Canvas:
    """Positions are in inches from the top left."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Rectangle

    canvas = blank(width, height)
    inches = {"transform": canvas.dpi_scale_trans}
    for x, y, size, text, stays in boxes:
        colours = {"facecolor": "#eef4fa", "edgecolor": BLUE} if stays else {"facecolor": "white", "edgecolor": GREY}
        canvas.add_artist(Rectangle((x - size / 2, height - y), size, -_height(text), lw=0.7, **colours, **inches))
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
