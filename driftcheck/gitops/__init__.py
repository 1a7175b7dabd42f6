"""The `gitops` command: says whether the charts that a repository pins are safe for its objects.

Start at `command.py`. `changes.py` finds the pins and objects that a branch changed, `pin_check.py` puts each pin
through the engine, and `review.py` makes the report. The repository's files are read by the `manifests` package.
"""
