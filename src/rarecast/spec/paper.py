"""What only the study's authors know. The manuscript marks a gap wherever one is not given."""

from rarecast.spec.base import Settings

__all__ = ["PaperSpec"]


class PaperSpec(Settings):
    title: str | None = None
    """The title of the report."""
    setting: str | None = None
    """Where and when the patients were seen, and how the data were collected."""
