"""The Python entry points. They turn arguments into a spec, and findings into files."""
