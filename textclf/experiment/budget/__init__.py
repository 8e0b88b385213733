"""What work would cost, for a search that has a budget."""
