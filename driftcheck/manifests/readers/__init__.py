"""One reader for each deployer: it turns a HelmRelease, an Application or a helmfile into pins and further directories.

Start at `table.py`, which lists the readers.
"""
