"""Predictors to the study's cohort: criteria, outcome, leak screen and description."""
