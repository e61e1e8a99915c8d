"""A study's folder and its files."""
