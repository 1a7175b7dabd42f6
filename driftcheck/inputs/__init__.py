"""Gathers what one check looks at: both sides' CRDs, each render of the chart, and the user's objects.

Start at `request.py`, which says what is asked. `fetch.py` gets the sides' files, and `load.py` turns them into
`CheckInputs`.
"""
