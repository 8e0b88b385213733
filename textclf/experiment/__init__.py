"""Runs trials: their settings, the jobs on each split, and the result of those jobs."""
