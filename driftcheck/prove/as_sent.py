"""The CRDs and objects of a check, as kubectl and helm would send them to the server."""

from dataclasses import replace
from typing import TypeVar

from driftcheck.errors import CheckError, join_names
from driftcheck.inputs.load import CheckInputs
from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.normalizer.resource import Resource, ResourceSet
from driftcheck.prove.kubectl_reading import KubectlReading
from driftcheck.runtime.programs import Programs

_Item = TypeVar("_Item", Crd, Resource)
_OWN_READING = "--prove sent driftcheck's own reading of"


def reread_with_kubectl(programs: Programs, inputs: CheckInputs) -> tuple[CheckInputs, list[Unchecked]]:
    """Replace each body with kubectl's reading of its text, and list the documents for which there is none."""
    crds = [crd for crd_set in (inputs.reference, inputs.candidate) if crd_set for crd in crd_set.crds]
    kinds = {(crd.group, crd.kind) for crd in crds}
    resources = (*inputs.manifests.resources, *inputs.stored.resources)
    items: list[Crd | Resource] = [*crds, *(each for each in resources if (each.group, each.kind) in kinds)]
    try:
        reading = KubectlReading(programs, (item.document for item in items))
    except CheckError as error:
        return inputs, [Unchecked("server", "", f"{_OWN_READING} the files, because kubectl did not run: {error}")]
    bodies = {item: reading.body_of(item.document) for item in items}

    def reread(item: _Item) -> _Item:
        body = bodies.get(item)
        if body is None or body is item.document.body:
            return item
        return replace(item, document=item.document._replace(body=body))

    def reread_crds(crd_set: CrdSet) -> CrdSet:
        return replace(crd_set, crds=[reread(crd) for crd in crd_set.crds])

    def reread_objects(objects: ResourceSet) -> ResourceSet:
        return replace(objects, resources=tuple(reread(resource) for resource in objects.resources))

    gaps = []
    if refused := dict.fromkeys(item.document.file for item, body in bodies.items() if body is None):
        advice = "kubectl apply --dry-run=client shows why."
        detail = f"{_OWN_READING} {join_names(refused)}, which kubectl did not read. {advice}"
        gaps.append(Unchecked("server", "", detail))
    as_sent = inputs._replace(
        reference=reread_crds(inputs.reference) if inputs.reference else None,
        candidate=reread_crds(inputs.candidate),
        manifests=reread_objects(inputs.manifests),
        stored=reread_objects(inputs.stored),
    )
    return as_sent, gaps
