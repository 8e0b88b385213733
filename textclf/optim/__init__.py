"""Losses, the objective, the fitting loop, and one optimizer a file."""
