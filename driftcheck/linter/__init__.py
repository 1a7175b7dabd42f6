"""Checks one CRD on its own: whether the API server will accept it, and which known traps it holds.

Start at `crds.py`, which lists the checks. Each rule stands beside the function that reports it.
"""
