"""What a set of predictions shows: curves, subgroups, comparisons and conclusions. It fits nothing."""
