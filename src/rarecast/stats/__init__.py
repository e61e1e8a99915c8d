"""Pure functions of arrays. Nothing here knows of files, frames or models."""
