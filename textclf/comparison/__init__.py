"""Ranks runs, and tells a win from a tie."""
