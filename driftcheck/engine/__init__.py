"""Runs one check, from a request to a result. Every command is built on it.

Start at `run.py`: `check_request` names each step, from the fetcher through the normalizer to the differ. `judge.py`
then applies the ignores and gives the verdict.
"""
