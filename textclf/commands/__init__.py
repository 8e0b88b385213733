"""The work behind each command but `train` and `sweep`, for the command line and for Python."""
