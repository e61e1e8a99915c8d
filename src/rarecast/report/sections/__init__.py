"""Each part of a study's report, as blocks."""
