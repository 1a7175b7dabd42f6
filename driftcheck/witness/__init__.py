"""Finds witnesses: objects that one CRD accepts and another prunes or refuses.

A witness shows that a finding is real. Start at `build.py`. It takes values from `samples.py`, which makes texts for
patterns with automata, and asks the `solver` package where CEL rules are in the way.
"""
