"""Reads a repository of manifests as its deployers would: the charts that it pins, and the objects that it applies.

A pin is a chart or a set of CRDs that the repository names, with its version and values. Start at `inventory.py`.
`readers` has one module for each deployer. Both `gitops` and `--manifests` are built on this package.
"""
