"""Rules about what Helm, Flux and Argo CD do with a chart's CRDs in an install or an upgrade.

`Rollout` models one such run. Start at `check_install` and `check_upgrade`, which apply every rule to it.
"""
