"""Evidence that needs further fits: other sites and periods, learning curves, leak checks and updates."""
