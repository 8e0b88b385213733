"""Decision rules: labels that reach a precision or a recall, or cost least."""
