"""Read a GitOps repository: the charts that it pins, and its objects as they will be applied.

A pin is a chart or a set of CRDs at a version, and a unit is a directory or file that is applied as one; units.py
defines both, so start there. discovery.py finds the units, and the readers (flux.py, argocd.py, helmfile.py and others)
find the pins in each. inventory.py answers questions about one commit, and changes.py compares two.
"""
