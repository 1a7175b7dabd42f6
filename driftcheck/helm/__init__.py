"""Render charts with the real helm, and read them as Helm does.

Start with render.py, which runs `helm template`. rendered_crds.py then collects the CRDs from its output. The other
modules read Helm's own files (Chart.yaml, index.yaml, values), or find what a plain render hides, such as CRDs that a
Job applies or that depend on `lookup`.
"""
