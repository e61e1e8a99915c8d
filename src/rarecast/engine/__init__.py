"""Splits, and the one queue that fits candidates to them. It knows no winner."""
