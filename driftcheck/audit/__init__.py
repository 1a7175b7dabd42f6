"""`driftcheck audit` compares a cluster's CRDs with those of the charts that are installed in it.

Start at `command.py`. `cluster.py` reads the cluster, `releases.py` and `charts.py` find what each chart ships,
`findings.py` judges it, and `cures.py` decides which CRDs can be put right without losing anything.
"""
