"""Model families, one a file: settings in, a fitted scorer out."""
