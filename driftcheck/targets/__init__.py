"""What is to be checked: targets, from the config or the command line."""
