"""Models what Helm, Flux and Argo CD do with a chart's CRDs when they install or upgrade it.

Start at `rollout.py`, which has the order in which a chart's parts are sent. Each rule stands beside the function that
reports it.
"""
