"""What all rules have in common: the `Rule` and `Violation` types, and the effects that a finding can have.

Start at `rule.py`. The rules about the config's ignores are here too. The others are in `differ`, `linter`,
`objects` and `rollout`, and `driftcheck.catalog` lists them all.
"""
