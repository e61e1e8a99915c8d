"""The choices about explanations, small models and points scores."""

from rarecast.spec.base import Settings

__all__ = ["ExplainSpec"]


class ExplainSpec(Settings):
    explain: bool = True
    """Explain the final model."""
