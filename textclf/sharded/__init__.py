"""Training on a corpus that stays in parts. See docs/large-corpora.md."""
