"""The command that draws a finished study's report again."""

import sys

__all__ = ["report"]


def report(folder: str, /) -> None:
    """Draw a study's report again, without refitting.

    Parameters
    ----------
    folder
        The study's output folder. Text added under [paper] in its study.toml fills the manuscript's gaps.
    """
    from rarecast.api.reopen import redraw

    print(f"Open {redraw(folder)}", file=sys.stderr)
