"""The `sync` command: mends a chart's CRDs from the release, as a patch, in place or as a pull request.

Start at `plan.py`. The `edit` package changes a template's text, `checks.py` verifies the edited chart, and
`propose.py` opens the pull request. `bump.py` and `commands.py` do what a target's `bump` and `after_sync` ask.
"""
