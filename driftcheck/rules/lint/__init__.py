"""The linter: check one CRD alone for what the API server would refuse, and for legal but known traps.

Start at `lint` in `crds`, whose tables list every check. Each rule is declared beside the function that reports it.
"""
