"""A progress bar with the time left, on standard error."""

from types import TracebackType
from typing import Self

from rich import progress
from rich.console import Console

from rarecast.engine.progress import Progress

__all__ = ["Bar"]


class Bar(Progress):
    """A listener that draws a progress bar. Where the output is not a terminal, each long stage gets a line."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live = self._console.is_terminal or self._console.is_jupyter
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(compact=True),
            console=self._console,
            transient=True,
            speed_estimate_period=3600,  # fits differ too much in length for a short window
        )
        self._task = self._bar.add_task("Reading", total=None)

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._live:
            self._bar.stop()

    def say(self, message: str) -> None:
        self._console.print(message, soft_wrap=True)

    def begin(self, stage: str, work: float | None = None) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(stage, total=work)
        if work and not self._live:
            self.say(f"{stage}...")

    def advance(self, work: float) -> None:
        self._bar.advance(self._task, work)
