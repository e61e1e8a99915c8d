"""Findings as pictures. They compute no statistics, and import matplotlib only when one is drawn."""
