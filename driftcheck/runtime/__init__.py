"""The world outside the process: connections, other programs and the cache."""
