"""The kinds of labels that textclf learns, one a file."""
