"""Runs one check, from a request to a result. Every command is built on it.

Start at `run.py`: `check_request` names each step. The fetcher gets both sides, `analyze.py` has them normalized and
compared, and `judge.py` gives the verdict.
"""
