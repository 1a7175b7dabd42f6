"""Load, examine and prove, for sides that are resolved."""

from driftcheck.crd.resource import Objects
from driftcheck.pipeline.examination import Observed
from driftcheck.pipeline.examine import examine
from driftcheck.pipeline.load import Bundles, load
from driftcheck.pipeline.locate import Locator
from driftcheck.pipeline.prove import prove
from driftcheck.pipeline.request import Request
from driftcheck.pipeline.resolve import Sides
from driftcheck.runtime.context import Runtime


def observe(
    runtime: Runtime, request: Request, sides: Sides, manifests: Objects | None, stored: Objects | None
) -> Observed:
    runtime.progress.step(f"comparing {sides.candidate.source}")
    locator = Locator(sides.candidate.content)
    bundles = load(runtime, request, sides, manifests or Objects(), stored or Objects(), locator)
    claims = examine(request, bundles)
    old, new = bundles.old.keys(), bundles.new.keys()
    found = Observed(
        prove(bundles, claims, locator),
        tuple(dict.fromkeys(claims.unchecked)),
        tuple(claims.notes),
        claims.objects_tried,
        crds_compared=_compared(sides, bundles),
        crds=tuple(sorted(old | new)),
        uncompared=tuple(sorted(new - old)) if bundles.reference else (),
    )
    if request.prove:
        from driftcheck.pipeline.on_server import on_server

        return on_server(runtime, request, sides, bundles, found, locator)
    return found


def _compared(sides: Sides, bundles: Bundles) -> int:
    """Two versions of one chart need no CRD in common: what becomes of each is an answer too."""
    old, new = bundles.old.keys(), bundles.new.keys()
    if bundles.reference is None:
        return len(new)
    names = {side.content.chart.name for side in (*sides.references, sides.candidate) if side.content.chart}
    return len(old & new) or (len(old | new) if bundles.course.upgrade and len(names) == 1 else 0)
