"""The `migrate` command: moves a repository's manifests off deprecated and unserved API versions.

Start at `run.py`, whose `plan_migration` names every step. `mentions.py` finds where the files name a version,
`built_objects.py` builds the objects that come of them, `moves.py` groups what must move together, and `obstacles.py`
asks the model of the API server whether the new version takes an object whole.
"""
