"""A file as people save it, to a typed polars frame."""
