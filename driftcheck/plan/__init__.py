"""The `plan` command: finds the fewest upgrades from one version of a chart to another, and what to do before each.

Start at `command.py`. `search.py` chooses which upgrades to try, and `hop.py` tries one on a model of the cluster.
"""
