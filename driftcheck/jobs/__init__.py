"""The order of steps for each command."""
