"""Which rows may train and which are held out, so that no score leaks."""
