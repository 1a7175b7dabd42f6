"""Works out what a Terraform or OpenTofu configuration declares, without running either. Start at `modules.py`.

Nothing is initialised, so no provider, remote module or state is read. What depends on those is unknown.
"""
