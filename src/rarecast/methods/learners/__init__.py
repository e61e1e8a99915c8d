"""The learners: a training set and settings in, one of the forms in `model` out."""
