"""The differ: compare two copies of a CRD, and say what each difference does to users' objects.

The old side is the reference and the new side is the candidate. Start at `compare` in `crds`, which goes on to
`versions` and then to `walk`, the walk over both schemas. Each rule is declared beside the function that reports it.
"""
