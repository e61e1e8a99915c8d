"""Measures the text in a figure, and shortens or wraps it to fit. Widths are in inches."""

from functools import cache

from rarecast.figures.style import FONT_SIZE

__all__ = ["fitted", "fonts_for", "halved", "text_width", "wrapped"]


# For scripts that matplotlib's own font lacks, on Linux, Windows and macOS.
_FALLBACKS = (
    *("Noto Sans CJK KR", "Noto Sans CJK JP", "Noto Sans KR", "NanumGothic", "WenQuanYi Zen Hei"),
    *("Droid Sans Fallback", "Malgun Gothic", "Microsoft YaHei", "Nirmala UI", "Apple SD Gothic Neo"),
    *("Arial Unicode MS", "Noto Sans Devanagari", "Noto Sans Thai"),
)


def fonts_for(text: str) -> list[str] | None:
    """List the fonts for text that the usual font cannot show. Other text gets None, as fallbacks are slow."""
    from matplotlib.font_manager import fontManager

    if all(_advance(each) is not None for each in set(text) if not each.isascii()):
        return None
    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _FALLBACKS if name in installed), "sans-serif"]


def text_width(text: str) -> float:
    """Estimate the text's width. A character that the font lacks is taken to be square, as Korean and Chinese are."""
    return sum(1.1 if (ems := _advance(each)) is None else ems for each in text) * FONT_SIZE / 72


def fitted(text: str, width: float) -> str:
    """Shorten text to one line of this width by cutting out its middle, since names often differ only at the end."""
    text = "".join(each for each in " ".join(text.split()) if each.isprintable())
    keep = min(len(text), 200)
    shown = text
    while keep > 1 and text_width(shown) > width:
        keep -= 1
        shown = f"{text[: keep - keep // 3]}…{text[len(text) - keep // 3 :]}"
    return shown


def wrapped(text: str, width: float) -> str:
    """Fit text to this width, on two lines if one is too short."""
    return "\n".join(fitted(line, width) for line in ([text] if text_width(text) <= width else halved(text)))


def halved(text: str) -> tuple[str, ...]:
    """Break text into two lines as even as can be. A single word stays whole."""
    words = text.split()
    halves = [(" ".join(words[:cut]), " ".join(words[cut:])) for cut in range(1, min(len(words), 30))]
    return min(halves, key=lambda pair: max(map(text_width, pair)), default=(text,))


@cache
def _advance(character: str) -> float | None:
    """Return a character's width in ems, or None if matplotlib's own font lacks it."""
    from matplotlib.font_manager import findfont, get_font
    from matplotlib.ft2font import LoadFlags

    font = get_font(findfont("DejaVu Sans"))
    if not font.get_char_index(ord(character)):
        return None
    font.set_size(100, 72)
    return font.load_char(ord(character), flags=LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100
