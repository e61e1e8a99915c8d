"""A fitted pipeline as plain arrays: apply, save and load. Imports no training library."""
