"""Measurements for docs/performance.md. `make benchmark` runs them; they need the corpus."""
