"""The functions that Kubernetes adds to CEL, and those in which cel-go differs from the CEL library used here.

Start at `table`, which gathers them by name. The library cannot hold a Python object, so an IP address, a URL or a
version is kept as its canonical text. A function raises ValueError where the server's fails.
"""
