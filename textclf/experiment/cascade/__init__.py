"""Cascades for model=auto: which rows an encoder learns from, and which it is asked about."""
