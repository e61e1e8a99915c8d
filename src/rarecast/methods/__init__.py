"""Imputers, encoders, rebalancers, learners and selectors: training rows to the parts in `model`."""
