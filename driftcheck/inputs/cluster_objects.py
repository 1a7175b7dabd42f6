"""`--stored kube:` reads the live objects of the CRDs that are checked."""

from collections.abc import Iterable

from driftcheck.apiserver import nodes
from driftcheck.errors import CheckError
from driftcheck.fetcher.cluster import Cluster
from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.normalizer.resource import Origin, Resource, ResourceSet
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.programs import ProgramError

_NOT_SERVED = "doesn't have a resource type"


def read_live_objects(runtime: Runtime, context: str, crds: Iterable[Crd]) -> ResourceSet:
    """List each CRD's objects in a cluster. A kind that cannot be listed is reported as not checked."""
    cluster = Cluster.parse(context)
    reader = DocumentReader()
    resources: list[Resource] = []
    unchecked: list[Unchecked] = []
    with cluster.named_in_errors():
        for crd in crds:
            runtime.progress.step(f"reading {crd.name} from {cluster}")
            try:
                listed = _list_objects(runtime, cluster, crd)
            except ProgramError as error:
                unchecked.append(_explain_refusal(crd, error))
                continue
            documents = (document for _, data in listed for document in reader.file(str(cluster), data))
            resources += (Resource(document, Origin.CLUSTER) for document in documents)
    return ResourceSet(tuple(resources), tuple(unchecked))


def _list_objects(runtime: Runtime, cluster: Cluster, crd: Crd) -> list[tuple[str, bytes]]:
    """List a CRD's objects in its storage version, which needs no conversion, or else in the one that kubectl
    prefers.
    """
    plural = crd.name.partition(".")[0]
    try:
        return cluster.list_objects(runtime, f"{plural}.{nodes.storage_version(crd.spec)}.{crd.group}")
    except ProgramError as error:
        if _NOT_SERVED not in str(error):
            raise
    return cluster.list_objects(runtime, crd.name)


def _explain_refusal(crd: Crd, error: ProgramError) -> Unchecked:
    """Say why a kind could not be listed. A server that cannot be reached at all is an error."""
    words = str(error)
    if _NOT_SERVED in words:
        detail = "The cluster does not serve this kind, so no objects of it were read. Is this the right context?"
    elif "(Forbidden)" in words:
        detail = f"Its objects were not read: you may not list {crd.name} in all namespaces. Ask for that right."
    elif "Error from server" in words:
        detail = f"Its objects were not read: {words}. Run again once kubectl can list them."
    else:
        raise CheckError(f"kubectl could not list {crd.name}: {words}. Check kubectl config get-contexts.")
    return Unchecked("stored", crd.name, detail)
