"""Judging models: splits that do not leak, calibration, scores, and comparisons."""
