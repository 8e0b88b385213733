"""What a model gives for some rows: logits, shortlists and predictions."""
