"""Candidates, their calibration and thresholds, the choice among them, and its honest estimate."""
