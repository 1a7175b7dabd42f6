"""A model of server-side apply, in which the server merges a manifest into the stored object.

Start at `request`. `merge_types` says how a schema is merged, `ownership` reads who owns which field, `merge` merges
and compares two values, and `merged_object` puts those together. `applier` names the programs that apply this way.
"""
