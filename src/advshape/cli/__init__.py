"""The command line: one module a command, for parsing and display only."""
