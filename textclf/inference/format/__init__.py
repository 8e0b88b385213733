"""The saved model. See docs/model-format.md."""
