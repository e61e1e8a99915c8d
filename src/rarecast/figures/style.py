"""One look for every figure, and the few ways of starting one.

Colours are Okabe and Ito's. A series also has its own dash or marker, so that it survives greyscale.
Sizes are in inches, as printed. Margins are worked out here, since a layout engine doubles the time to draw.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure

__all__ = [
    "BLUE",
    "COLUMN",
    "GREY",
    "INK",
    "ORANGE",
    "PAGE",
    "PALE",
    "REFERENCE",
    "SERIES",
    "Axes",
    "Canvas",
    "add_axes",
    "blank",
    "fitted",
    "fonts_for",
    "halved",
    "legend_above",
    "panels",
    "percent_ticks",
    "rc_params",
    "rows_plot",
    "single",
    "text_width",
    "wrapped",
]

Axes: TypeAlias = "matplotlib.axes.Axes"
Canvas: TypeAlias = "matplotlib.figure.Figure"

COLUMN, PAGE = 3.3, 6.7  # a journal's one column, and its two
INK, BLUE, ORANGE, GREY, PALE = "#1c2530", "#005a9c", "#e08a00", "#6f7882", "#e4e8ec"
SERIES: tuple[dict[str, Any], ...] = tuple(
    {"color": colour, "linestyle": dash}
    for colour, dash in zip(
        (BLUE, ORANGE, "#009e73", "#cc79a7", INK, "#56b4e9"),
        ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)), (0, (2, 2)), (0, (8, 2))),
        strict=True,
    )
)
REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "linestyle": (0, (2, 2)), "zorder": 1}

_POINTS = 8
_ROW, _TWO_LINE_ROW = 0.19, 0.27
# For scripts that matplotlib's own font lacks, on Linux, Windows and macOS.
_FALLBACKS = (
    *(
        "Noto Sans CJK KR",
        "Noto Sans CJK JP",
        "Noto Sans KR",
        "NanumGothic",
        "WenQuanYi Zen Hei",
        "Droid Sans Fallback",
    ),
    *("Malgun Gothic", "Microsoft YaHei", "Nirmala UI", "Apple SD Gothic Neo", "Arial Unicode MS"),
    *("Noto Sans Devanagari", "Noto Sans Thai"),
)


def rc_params() -> dict[str, Any]:
    return {
        "font.family": ["DejaVu Sans", "sans-serif"],  # the second is for whoever opens the SVG without the first
        "font.size": _POINTS,
        "text.parse_math": False,  # a $ in a column's name is a dollar sign
        "text.hinting": "no_hinting",
        "svg.fonttype": "none",
        "svg.hashsalt": "rarecast",
        **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
        **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), GREY),
        **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 0.6),
        **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 2.5),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon", "axes.formatter.useoffset"), False),
        "axes.titlesize": _POINTS,
        "axes.titley": 1.0,
        "legend.fontsize": 7.5,
        "lines.linewidth": 1.5,
        "lines.markersize": 3.5,
    }


def fonts_for(text: str) -> list[str] | None:
    """The usual fonts and then the installed fallbacks, if the text needs any. They slow every label down."""
    from matplotlib.font_manager import fontManager

    if all(_advance(each) is not None for each in set(text) if not each.isascii()):
        return None
    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _FALLBACKS if name in installed), "sans-serif"]


def blank(width: float, height: float) -> Canvas:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height))


def add_axes(canvas: Canvas, left: float, bottom: float, width: float, height: float) -> Axes:
    """Its labels stand at a fixed distance, which spares measuring every tick."""
    across, up = canvas.get_size_inches()
    axes = canvas.add_axes((left / across, bottom / up, width / across, height / up))
    axes.xaxis.set_label_coords(0.5, -0.25 / height)
    axes.yaxis.set_label_coords(-0.44 / width, 0.5)
    axes.locator_params(nbins=5 if width > 2 else 3, axis="x")
    axes.locator_params(nbins=5, axis="y")
    return axes


def single(x: str, y: str, *, width: float = COLUMN, height: float = 2.9, top: float = 0.12) -> tuple[Canvas, Axes]:
    """One plot, with the labels of its axes. `top` is the room above it."""
    canvas, (axes,) = panels(1, width=width, height=height, top=top)
    axes.set(xlabel=x, ylabel=y)
    return canvas, axes


def panels(
    count: int, *, across: int = 3, width: float = PAGE, height: float = 2.9, top: float = 0.25
) -> tuple[Canvas, list[Axes]]:
    """Plots in rows of `across`. `height` is that of one row."""
    across = min(across, count)
    rows, cell = -(-count // across), width / across
    canvas = blank(width, rows * height)
    corners = [(each % across * cell, (rows - 1 - each // across) * height) for each in range(count)]
    return canvas, [add_axes(canvas, x + 0.62, y + 0.44, cell - 0.82, height - 0.44 - top) for x, y in corners]


def rows_plot(
    labels: Sequence[str], *, count: int = 1, width: float = PAGE, top: float = 0.1, right: float = 0.2
) -> tuple[Canvas, list[Axes]]:
    """`count` plots side by side, for bars or a forest. The first label is at y = 0, on top."""
    labels = [wrapped(label, 0.42 * width) for label in labels]
    lines = [line for label in labels for line in label.split("\n")]
    tall = _ROW if len(lines) == len(labels) else _TWO_LINE_ROW
    left, height = max(map(text_width, lines), default=0) + 0.15, tall * max(len(labels), 1)
    canvas, cell = blank(width, height + 0.44 + top), (width - left - right + 0.3) / count
    plots = [add_axes(canvas, left + each * cell, 0.44, cell - 0.3, height) for each in range(count)]
    for axes in plots:
        axes.set(ylim=(max(len(labels), 1) - 0.5, -0.5), yticks=[])
        axes.spines["left"].set_visible(False)
    for row, label in enumerate(labels):  # far quicker than a tick each
        at = (left - 0.07, 0.44 + height - tall * (row + 0.5))
        canvas.text(*at, label, ha="right", va="center", linespacing=1, transform=canvas.dpi_scale_trans)
    return canvas, plots


def legend_above(axes: Axes, columns: int = 3) -> None:
    axes.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, borderaxespad=0.2, borderpad=0, columnspacing=1
    )


def percent_ticks(*axis: Any) -> None:
    """For `axes.xaxis` or `axes.yaxis`, whose values are shares."""
    for each in axis:
        each.set_major_formatter(lambda value, _: f"{round(100 * value, 6):g}%".replace("-", "−"))


def text_width(text: str) -> float:
    """At the usual size. What the font lacks is taken to be square, as Korean and Chinese are."""
    return sum(1.1 if (ems := _advance(each)) is None else ems for each in text) * _POINTS / 72


def fitted(text: str, width: float) -> str:
    """On one line. A long text loses its middle, since names often differ only at their end."""
    text = "".join(each for each in " ".join(text.split()) if each.isprintable())
    keep = min(len(text), 200)
    shown = text
    while keep > 1 and text_width(shown) > width:
        keep -= 1
        shown = f"{text[: keep - keep // 3]}…{text[len(text) - keep // 3 :]}"
    return shown


def wrapped(text: str, width: float) -> str:
    """On two lines if one is too short."""
    return "\n".join(fitted(line, width) for line in ([text] if text_width(text) <= width else halved(text)))


def halved(text: str) -> tuple[str, ...]:
    """Two lines, broken where they come out most even. A single word stays whole."""
    words = text.split()
    halves = [(" ".join(words[:cut]), " ".join(words[cut:])) for cut in range(1, min(len(words), 30))]
    return min(halves, key=lambda pair: max(map(text_width, pair)), default=(text,))


@cache
def _advance(character: str) -> float | None:
    """In ems, or None if matplotlib's own font lacks it."""
    from matplotlib.font_manager import findfont, get_font
    from matplotlib.ft2font import LoadFlags

    font = get_font(findfont("DejaVu Sans"))
    if not font.get_char_index(ord(character)):
        return None
    font.set_size(100, 72)
    return font.load_char(ord(character), flags=LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100
