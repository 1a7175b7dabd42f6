"""Edit a chart's text so that its CRDs match the release's, keeping its templates, comments and layout.

These are pure functions from bytes to bytes, and raise UnsafeEditError for what they cannot do safely. Start with
existing.py, which updates a CRD that the chart has, and additions.py, which adds one that it lacks. wanted.py decides
what a CRD should say, edits.py rewrites the lines, and text.py knows about template actions.
"""
