"""Features from the columns beside the text."""
