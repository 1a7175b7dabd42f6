"""Step 2. The sides' files as bundles of CRDs, and the user's files as objects."""

from typing import NamedTuple

from driftcheck.crd.collect import bundle_of, crd_documents
from driftcheck.crd.definition import Bundle, Crd
from driftcheck.crd.documents import Reader, Specs
from driftcheck.crd.resource import Objects
from driftcheck.errors import CheckError, listing
from driftcheck.helm.bundle import from_render
from driftcheck.pipeline.request import Question, Request
from driftcheck.pipeline.resolve import Fetched, Sides
from driftcheck.rules.drift.crds import conflicts
from driftcheck.runtime.cache import Cache
from driftcheck.runtime.context import Runtime


class Bundles(NamedTuple):
    reference: Bundle | None
    """All references as one. None where the question has none."""
    candidate: Bundle
    manifests: Objects
    stored: Objects

    @property
    def old(self) -> dict[str, Crd]:
        return {name: copies[0] for name, copies in self.reference.by_name.items()} if self.reference else {}

    @property
    def new(self) -> dict[str, Crd]:
        return {name: copies[0] for name, copies in self.candidate.by_name.items()}


def load(runtime: Runtime, request: Request, sides: Sides, manifests: Objects, stored: Objects) -> Bundles:
    specs: Specs = {}
    # The references are parsed first, while helm is still rendering the candidate.
    references = [bundle_from(reference, specs, may_be_empty=request.may_lack_crds) for reference in sides.references]
    # A chart with no CRDs left may delete them all.
    replaces_chart = request.question is Question.UPGRADE and any(each.rendering for each in references)
    may_be_empty = request.may_lack_crds or (replaces_chart and bool(sides.candidate.output))
    candidate = bundle_from(sides.candidate, specs, may_be_empty=may_be_empty)
    old = [_within_groups(side, own, [candidate]) for side, own in zip(sides.references, references, strict=True)]
    new = _within_groups(sides.candidate, candidate, references)
    return Bundles(_merged(sides.references, old) if old else None, new, manifests, stored)


def bundle(cache: Cache, side: Fetched, specs: Specs | None = None, *, may_be_empty: bool = False) -> Bundle:
    return bundle_from(side, specs, may_be_empty=may_be_empty)


def bundle_from(side: Fetched, specs: Specs | None = None, *, may_be_empty: bool = False) -> Bundle:
    """One side's CRDs."""
    reader = Reader(specs)
    with side.source.naming():
        files = side.content.spread()
        if side.output and side.inputs:
            found = from_render(files, side.output(), reader, side.inputs.namespace)
        else:
            documents = (each for name, data in files.items() for each in crd_documents(reader, name, data))
            found = bundle_of([(document, None) for document in documents], None)
    if not found.crds and not may_be_empty:
        raise _no_crds(side)
    return found


def _no_crds(side: Fetched) -> CheckError:
    from driftcheck.helm.switches import no_crds_hint

    with side.source.naming():
        files = side.content.spread()
        if side.content.chart:
            return CheckError(f"{side.source}: the chart renders no CRDs. {no_crds_hint(files)}")
        # Broken YAML in what was passed over is the better explanation.
        reader = Reader()
        documents = [document for name, data in files.items() for document in reader.file(name, data)]
    kinds = {str(document.body.get("kind", "")) for document in documents} - {"", "CustomResourceDefinition"}
    found = f" It holds: {listing(sorted(kinds))}." if kinds else ""
    hint = side.content.hint or "Point at the files that define them."
    return CheckError(f"{side.source}: it has no CRDs.{found} {hint}")


def _within_groups(side: Fetched, own: Bundle, others: list[Bundle]) -> Bundle:
    """A cluster counts only for the API groups of the other side."""
    if not side.source.is_cluster or not others:
        return own
    groups = {crd.group for other in others for crd in other.crds}
    if crds := [crd for crd in own.crds if crd.group in groups]:
        return Bundle(crds)
    raise _no_crds(side)


def _merged(references: tuple[Fetched, ...], bundles: list[Bundle]) -> Bundle:
    """A reference must say one thing about each CRD, or there is nothing to hold the candidate to."""
    source = " + ".join(str(reference.source) for reference in references)
    merged = Bundle([crd for each in bundles for crd in each.crds], bundles[0].rendering)
    for name, copies in merged.by_name.items():
        if conflicts(copies):
            places = listing(f"{crd.document.file}:{crd.document.line + 1}" for crd in copies)
            raise CheckError(
                f"{source}: {name} is defined in different ways, in {places}. Select one of them with #NAME."
            )
        spec = copies[0].document.body.get("spec")
        if not (isinstance(spec, dict) and (spec.get("versions") or spec.get("version"))):
            raise CheckError(
                f"{source}: {name} in {copies[0].document.file} has no versions. Is it a patch, or cut short?"
            )
    documents = (copies[0].document for copies in merged.by_name.values())
    run_together = [document for document in documents if any(keys == ("kind",) for keys, _ in document.duplicate_keys)]
    run_together += (document for each in bundles for document in each.swallowed)
    if run_together:
        raise CheckError(
            f"{source}: {run_together[0].file}:{run_together[0].line + 1} has a CRD and another object with no --- "
            "between them. Add one."
        )
    return merged
