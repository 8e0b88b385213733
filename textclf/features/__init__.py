"""Tokens, then counts, then the feature map that each fold fits."""
