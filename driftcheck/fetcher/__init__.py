"""The fetcher: gets the files of a GitHub release, a chart, a git repository, a path or a cluster.

Each kind of source is a subclass of `Source`, listed in `kinds.py`. Start at `source.py`. `matching.py` chooses the
release that belongs to a chart's version.
"""
