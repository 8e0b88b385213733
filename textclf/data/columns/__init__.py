"""The columns beside the text: numbers, categories and dates."""
