"""From a table of patients to a validated risk model for a rare outcome, and its report."""
