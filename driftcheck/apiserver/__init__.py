"""A model of what the Kubernetes API server does to a custom resource: it prunes, defaults and validates it.

Start at `admit`, which runs a whole create, update or read. `nodes` answers questions about one node of a schema, and
`cel` compiles and runs validation rules. `apply` models server-side apply.
"""
