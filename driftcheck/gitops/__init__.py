"""The `gitops` command: says whether the charts that a repository pins are safe for its objects.

Start at `review.py`, whose `run` names every stage. `changes.py` finds what a branch changed, `pin_check.py` puts a pin
through the engine, and `accounting.py` says what became of each file. The repository's files are read by the
`manifests` package, and its pins are rendered by `releases`.
"""
