"""Splits, and the one queue that fits candidates to them. Choosing among them is left to `selection`."""
