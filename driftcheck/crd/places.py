"""The earlier name of a span."""

from driftcheck.crd.outline import Span

Place = Span
