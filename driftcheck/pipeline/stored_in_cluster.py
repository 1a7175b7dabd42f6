"""`--stored kube:`, the live objects of the CRDs that are checked."""

from collections.abc import Iterable

from driftcheck.apiserver import nodes
from driftcheck.crd.definition import Crd
from driftcheck.crd.documents import Reader
from driftcheck.crd.resource import Objects, Origin, Resource
from driftcheck.errors import CheckError
from driftcheck.model import Unchecked
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.programs import ProgramError
from driftcheck.sources.cluster import Cluster

_NOT_SERVED = "doesn't have a resource type"


def live_objects(runtime: Runtime, entry: str, crds: Iterable[Crd]) -> Objects:
    cluster = Cluster.parse(entry.removeprefix(Cluster.prefix))
    reader = Reader()
    resources: list[Resource] = []
    unchecked: list[Unchecked] = []
    with cluster.naming():
        for crd in crds:
            runtime.progress.step(f"reading {crd.name} from {cluster}")
            try:
                listed = _listed(runtime, cluster, crd)
            except ProgramError as error:
                unchecked.append(_not_read(crd, error))
                continue
            documents = (document for _, data in listed for document in reader.file(str(cluster), data))
            resources += (Resource(document, Origin.CLUSTER) for document in documents)
    return Objects(tuple(resources), tuple(unchecked))


def _listed(runtime: Runtime, cluster: Cluster, crd: Crd) -> list[tuple[str, bytes]]:
    """In the storage version where that is served, as it needs no conversion. Else in the one that kubectl prefers."""
    plural = crd.name.partition(".")[0]
    try:
        return cluster.listed(runtime, f"{plural}.{nodes.storage_version(crd.spec)}.{crd.group}")
    except ProgramError as error:
        if _NOT_SERVED not in str(error):
            raise
    return cluster.listed(runtime, crd.name)


def _not_read(crd: Crd, error: ProgramError) -> Unchecked:
    """A server that refuses one kind leaves that unchecked. One that cannot be reached leaves nothing to say."""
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
