"""Fitted models: their members, the predictor, and the saved format."""
