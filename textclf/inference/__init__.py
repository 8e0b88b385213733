"""Fitted models: scoring, calibration, explanation and the saved format."""
