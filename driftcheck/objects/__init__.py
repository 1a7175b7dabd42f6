"""Tries the user's own objects on the old and new CRDs, and reports those that are refused or lose a field.

Start at `manifests.py`.
"""
