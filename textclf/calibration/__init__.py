"""Turns logits into probabilities that hold, by fitting to held-out rows."""
