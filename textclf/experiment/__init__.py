"""Trials, folds, jobs, executors, metrics and comparison."""
