"""The report's sections on what drives the final model."""

from rarecast.report.blocks import Section
from rarecast.results import Results

__all__ = ["explanation_sections"]


def explanation_sections(results: Results) -> list[Section]:
    return []
