"""The steps that lead from two fetched sides to findings."""

from driftcheck.engine.evidence import attach_evidence
from driftcheck.engine.rules import apply_rules
from driftcheck.inputs.fetch import FetchedSides
from driftcheck.inputs.findings import Analysis
from driftcheck.inputs.load import CheckInputs, load_inputs
from driftcheck.inputs.locate import Locator
from driftcheck.inputs.request import CheckRequest
from driftcheck.normalizer.resource import ResourceSet
from driftcheck.runtime.context import Runtime


def analyze(
    runtime: Runtime,
    request: CheckRequest,
    sides: FetchedSides,
    manifests: ResourceSet | None,
    stored: ResourceSet | None,
) -> Analysis:
    """Normalize both sides, run the rules on them, attach the evidence and, for `--prove`, ask a real server."""
    runtime.progress.step(f"comparing {sides.candidate.source}")
    locator = Locator(sides.candidate.content)
    inputs = load_inputs(runtime, request, sides, manifests or ResourceSet(), stored or ResourceSet(), locator)
    violations = apply_rules(request, inputs)
    old, new = inputs.old.keys(), inputs.new.keys()
    found = Analysis(
        attach_evidence(inputs, violations, locator),
        tuple(dict.fromkeys(violations.unchecked)),
        tuple(violations.notes),
        violations.objects_tried,
        crds_compared=_count_compared(sides, inputs),
        crds=tuple(sorted(old | new)),
        uncompared=tuple(sorted(new - old)) if inputs.reference else (),
    )
    if request.prove:
        from driftcheck.prove.findings import prove_findings

        return prove_findings(runtime, request, sides, inputs, found, locator)
    return found


def _count_compared(sides: FetchedSides, inputs: CheckInputs) -> int:
    """Count the CRDs that were compared.

    Two versions of one chart need none in common: what becomes of each is an answer too.
    """
    old, new = inputs.old.keys(), inputs.new.keys()
    if inputs.reference is None:
        return len(new)
    names = {side.content.chart.name for side in (*sides.references, sides.candidate) if side.content.chart}
    return len(old & new) or (len(old | new) if inputs.plan.upgrade and len(names) == 1 else 0)
