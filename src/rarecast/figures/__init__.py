"""Draws the results. Nothing here computes a statistic, and matplotlib is imported only when a figure is drawn."""
