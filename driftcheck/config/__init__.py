"""Reads `driftcheck.toml`: the targets to check, and the findings to ignore.

Start at `target.py` for the types, and at `loading.py` for how the file is found.
"""
