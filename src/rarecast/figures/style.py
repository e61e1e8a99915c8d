"""The colours, lines and sizes of every figure. Sizes are in inches, as printed.

Colours are Okabe and Ito's. A series also has its own dash or marker, so that it survives greyscale.
"""

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure

__all__ = [
    "BLUE",
    "COLUMN",
    "FONT_SIZE",
    "GREY",
    "INK",
    "ORANGE",
    "PAGE",
    "PALE",
    "REFERENCE",
    "SERIES",
    "Axes",
    "Canvas",
    "rc_params",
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

FONT_SIZE = 8  # in points


def rc_params() -> dict[str, Any]:
    return {
        "font.family": ["DejaVu Sans", "sans-serif"],  # the second is for whoever opens the SVG without the first
        "font.size": FONT_SIZE,
        "text.parse_math": False,  # a $ in a column's name is a dollar sign
        "text.hinting": "no_hinting",
        "svg.fonttype": "none",
        "svg.hashsalt": "rarecast",
        **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
        **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), GREY),
        **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 0.6),
        **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 2.5),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon", "axes.formatter.useoffset"), False),
        "axes.titlesize": FONT_SIZE,
        "axes.titley": 1.0,
        "legend.fontsize": 7.5,
        "lines.linewidth": 1.5,
        "lines.markersize": 3.5,
    }
