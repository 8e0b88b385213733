"""The commands, one a file. Each has `main(arguments) -> exit code`."""
