"""Feature selectors. Each sees only a fold's training rows."""
