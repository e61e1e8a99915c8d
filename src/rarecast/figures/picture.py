"""A figure that is drawn when first needed, and then kept as SVG and PNG."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

from rarecast.figures.style import Canvas, rc_params

__all__ = ["Picture"]

_DPI = 300


class Picture:
    """`Picture(draw, *arguments)`, where `draw` returns a figure that was started by `figures.style`."""

    def __init__(self, draw: Callable[..., Canvas], *arguments: Any, **keywords: Any) -> None:
        self._draw = partial(draw, *arguments, **keywords)

    @cached_property
    def figure(self) -> Canvas:
        """The matplotlib figure."""
        with _styled():
            return self._draw()

    @property
    def width(self) -> float:
        """In inches."""
        return float(self.figure.get_figwidth())

    @property
    def height(self) -> float:
        return float(self.figure.get_figheight())

    @cached_property
    def svg(self) -> bytes:
        return self._saved("svg", metadata={"Date": None, "Creator": None})

    @cached_property
    def png(self) -> bytes:
        return self._saved("png", dpi=_DPI, metadata={"Software": None}, pil_kwargs={"compress_level": 1})

    def _saved(self, kind: str, **options: Any) -> bytes:
        figure, file = self.figure, io.BytesIO()
        with _styled():
            figure.savefig(file, format=kind, **options)
        return file.getvalue()

    def _repr_svg_(self) -> str:
        return self.svg.decode()


@contextmanager
def _styled() -> Iterator[None]:
    """Our style alone, whatever the user's own matplotlib settings are."""
    import matplotlib

    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(rc_params())  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield
