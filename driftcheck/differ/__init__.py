"""The differ: compares two versions of a CRD, and says what each difference does to users' objects.

Start at `crds.py`. Schemas are walked in pairs by `walk.py`, which lists the rules that run at each node. DeepDiff
compares all that is outside the schemas, in `changes.py`, and the tables at the ends of `crds.py`, `subresources.py`
and `metadata.py` say which rule takes each change. Each rule stands beside the function that reports it.
"""
