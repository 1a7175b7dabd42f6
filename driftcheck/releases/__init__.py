"""Fetches and renders the pins that `manifests` found, for `gitops` and `migrate`.

Start at `cluster.py`, which sees a repository's releases together. `rendering.py` fetches and renders one pin.
"""
