"""How a study tells whoever is waiting what it is doing. This listener says nothing; a subclass can."""

__all__ = ["Progress"]


class Progress:
    def say(self, message: str) -> None:
        """Something that the user should read."""

    def begin(self, stage: str, work: float | None = None) -> None:
        """A stage starts. `work` is its size in rough seconds of one core, where that is known."""

    def advance(self, work: float) -> None:
        """Some of the stage's work is done."""
