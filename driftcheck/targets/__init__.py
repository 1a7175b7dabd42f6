"""Say what is to be checked: the targets and ignores, from driftcheck.toml or the command line.

Start with target.py, for what a target is. config.py finds the config and resolves its paths, config_file.py parses and
validates its text, and ignore.py matches findings that the user has accepted.
"""
