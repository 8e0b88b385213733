"""Reads runs and their predictions back from a store."""
