"""Try the user's own objects on both sides' CRDs, and report what only the candidate refuses or drops.

Start at `try_objects`. It pairs manifests with stored objects, simulates the requests for each pair, and compares the
two sides' responses.
"""
