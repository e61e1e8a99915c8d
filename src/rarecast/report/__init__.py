"""A report as one list of sections, and its renderings: HTML, Word, a workbook and plain text."""
