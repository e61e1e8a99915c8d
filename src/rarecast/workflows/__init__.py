"""Developing, validating and evaluating a model, each as one function."""
