"""CEL validation rules as the API server treats them: parsing, type checking, cost estimation and evaluation.

Start at `review` for whether the server accepts a CRD's rules, and at `rules` for running them on an object. Both work
on the tree that `syntax` parses and `tree` defines.
"""
