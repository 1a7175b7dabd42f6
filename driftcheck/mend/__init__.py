"""Edits to a chart's text. Pure functions from bytes to bytes."""
