"""Trials in, logged results out."""
