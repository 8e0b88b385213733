"""Label cells: plain, ordered, or votes."""
