"""The corpus, the public data sets, and users' own files."""
