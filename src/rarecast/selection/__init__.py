"""Candidates, their calibration and thresholds, the choice among them, and its corrected estimate."""
