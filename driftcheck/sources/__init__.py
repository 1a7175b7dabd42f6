"""The fetcher: turn a source's text, such as `github:kedacore/keda` or `./chart`, into its files.

Start with source.py, which says what every kind of source does, and kinds.py, which parses the text. Each kind then has
a module: github.py, helm_repository.py, oci.py, git.py, url.py, cluster.py and local.py. All of them return the
FetchedContent of content.py.
"""
