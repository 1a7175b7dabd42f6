"""The `init` command: guesses each chart's upstream, and writes a config and the GitHub workflow.

Start at `command.py`. `upstream.py` tries the guesses that the `guess_` modules make.
"""
