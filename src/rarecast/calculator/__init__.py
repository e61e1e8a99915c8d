"""A saved model as one offline page."""
