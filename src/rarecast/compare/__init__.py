"""Splits, the grid of fits, the winner and its honest estimate."""
