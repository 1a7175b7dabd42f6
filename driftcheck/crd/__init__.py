"""The normalizer: read CRDs as kubectl and the API server do, and put them in one canonical form.

`documents` turns a file's bytes into Kubernetes objects, `shape` decodes a CRD's fields, and `canonical` gives one
spelling to all that the server treats alike. Start at `Crd` in `definition`, which ties these steps together.
"""
