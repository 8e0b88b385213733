"""Judges a model by its predictions on held-out rows."""
