"""Rules about replacing an installed CRD: what the API server refuses to change, and how to migrate objects.

Start at `check_replacement`.
"""
