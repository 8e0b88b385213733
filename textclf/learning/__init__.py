"""From a split's rows to a fitted member: the steps around a model."""
