"""What every command does with its terminal: printing, and Ctrl-C."""
