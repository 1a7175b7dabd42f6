"""The normalizer: turns files into canonical CRDs, so that two spellings of one CRD compare equal.

It reads YAML and JSON as kubectl does (`documents.py`), fills in what the API server would (`canonical.py`), and
remembers where each key was written (`outline.py`). Start at `definition.py`, which has the `Crd` type.
"""
