"""Reads what an audit needs of a live cluster, in few calls of kubectl. What cannot be listed becomes a gap."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property

from driftcheck.apiserver import nodes
from driftcheck.errors import CheckError
from driftcheck.fetcher.cluster import Cluster
from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import Document
from driftcheck.normalizer.resource import Origin, Resource
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.parallel import map_in_parallel
from driftcheck.runtime.programs import ProgramError
from driftcheck.runtime.progress import Progress
from driftcheck.values import omit_keys
from driftcheck.versions import KubeVersion, parse_kube_version

_KINDS_IN_A_CALL = 50


def strip_schemas(crd: Crd) -> Crd:
    """Return a CRD without its schemas, its `managedFields` and its text, so that a cluster's take little memory."""
    body = crd.without_schemas.document.body
    if isinstance(metadata := body.get("metadata"), dict):
        body = body | {"metadata": omit_keys(metadata, "managedFields")}
    return Crd(Document(body, crd.document.file, crd.document.line), crd.placement, crd.timing)


class LiveCluster:
    """A cluster's CRDs, custom objects and Services. They are kept as JSON, and parsed when they are asked for."""

    def __init__(self, runtime: Runtime, source: Cluster) -> None:
        """Read the CRDs. Without them there is nothing to audit, so that failure is an error."""
        self.source, self._runtime = source, runtime
        runtime.progress.step(f"reading the CRDs from {source}")
        self._crds = {name.removesuffix(".json"): data for name, data in source.read_crds(runtime).items()}
        self.outlines = {name: strip_schemas(self.read_crd(name)) for name in self._crds}
        """Each CRD without its schemas, by name."""
        self.crd_names = {(crd.group, str(crd.kind)): name for name, crd in self.outlines.items()}
        """The name of the CRD of each group and kind."""
        self._listings: dict[tuple[str, str], list[bytes] | Unchecked] = {}

    def read_crd(self, name: str) -> Crd:
        """Parse one whole CRD."""
        return Crd(Document(json.loads(self._crds[name]), str(self.source)))

    @cached_property
    def kube(self) -> KubeVersion:
        """The server's version."""
        answer = self.source.run_kubectl(self._runtime, ["version", "--output=json"])
        server = json.loads(answer)["serverVersion"]
        return parse_kube_version(f"{server['major']}.{server['minor'].rstrip('+')}")

    @cached_property
    def services(self) -> set[str] | None:
        """NAMESPACE/NAME of every Service, or None if they cannot be listed."""
        try:
            listed = self.source.list_objects(self._runtime, "services")
        except CheckError:
            return None
        return {f"{json.loads(data)['metadata']['namespace']}/{name}" for name, data in listed}

    def prefetch_objects(self, names: Iterable[str]) -> None:
        """List the objects of many CRDs at once. One call for each would take most of an audit's time."""
        keys = [(name, version) for name in names if (version := self._pick_version(name))]
        keys = [key for key in keys if key not in self._listings]
        batches = [keys[start : start + _KINDS_IN_A_CALL] for start in range(0, len(keys), _KINDS_IN_A_CALL)]
        map_in_parallel(self._list_kinds, batches, Progress())

    def read_objects(self, name: str, version: str | None = None) -> list[Resource] | Unchecked:
        """Return a CRD's objects as a version shows them, or the gap that says why they cannot be listed."""
        version = version or self._pick_version(name)
        if version not in nodes.served_versions(self.outlines[name].spec):
            return Unchecked("stored", name, f"Its objects were not read: {version or 'any version'} is not served.")
        assert version
        if (name, version) not in self._listings:
            self._list_kinds([(name, version)])
        listing = self._listings[name, version]
        if isinstance(listing, Unchecked):
            return listing
        return [Resource(Document(json.loads(data), str(self.source)), Origin.CLUSTER) for data in listing]

    def _pick_version(self, name: str) -> str | None:
        """Pick the storage version, which mostly needs no conversion, or else another that is served."""
        spec = self.outlines[name].spec
        served, storage = nodes.served_versions(spec), nodes.storage_version(spec)
        return storage if storage in served else next(iter(served), None)

    def _list_kinds(self, keys: Sequence[tuple[str, str]]) -> None:
        """List some CRDs' objects in one call. If that fails, find the kinds at fault and list the others."""
        if not keys:
            return
        self._runtime.progress.step(f"reading the objects of {keys[0][0]}")
        resources = ",".join(name.replace(".", f".{version}.", 1) for name, version in keys)
        try:
            listed = self.source.list_objects(self._runtime, resources)
        except CheckError as error:
            self._recover(keys, error)
            return
        found: dict[str, list[bytes]] = {name: [] for name, _ in keys}
        for _, data in listed:
            body = json.loads(data)
            found[self.crd_names[body["apiVersion"].rpartition("/")[0], body["kind"]]].append(data)
        self._listings.update({key: found[key[0]] for key in keys})

    def _recover(self, keys: Sequence[tuple[str, str]], error: CheckError) -> None:
        """After a listing of several kinds failed, record a gap for those at fault and list the others again."""
        words = error.whole_text if isinstance(error, ProgramError) else ""
        if forbidden := [key for key in keys if f" {key[0]} is forbidden" in words]:
            detail = "Its objects were not read: you may not list them in all namespaces. Ask for that right."
            self._listings.update({key: Unchecked("stored", key[0], detail) for key in forbidden})
            self._list_kinds([key for key in keys if key not in forbidden])
        elif len(keys) > 1:
            self._list_kinds(keys[: len(keys) // 2])
            self._list_kinds(keys[len(keys) // 2 :])
        else:
            detail = f"Its objects were not read: {str(error).rstrip('.')}. Run again once kubectl can list them."
            self._listings[keys[0]] = Unchecked("stored", keys[0][0], detail)
