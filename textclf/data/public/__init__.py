"""The public data sets, read straight from their archives."""
