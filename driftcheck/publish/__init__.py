"""Publish a report on GitHub: as a pull request's comment, as tracking issues, and in a workflow's summary and outputs.

Start with deliver.py, which calls the others. posts.py has what comments and issues share: each carries a hidden
marker, so that a later run edits it and does not post again.
"""
