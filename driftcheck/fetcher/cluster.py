"""Read the CRDs and objects in a cluster, through kubectl and helm. Nothing here writes to it."""

import json
from dataclasses import replace
from typing import Self

from driftcheck.errors import CheckError
from driftcheck.fetcher.content import FetchedContent, content_from_files
from driftcheck.fetcher.login import log_in
from driftcheck.fetcher.source import Source
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files
from driftcheck.runtime.programs import ProgramError, Programs

# One line of compact JSON for each object. `-o json` would indent them, to several times the size.
_LINES = 'jsonpath={range .items[*]}{@}{"\\n"}{end}'
_CRDS_IN_A_PAGE = 50
_OBJECTS_IN_A_PAGE = 500


class Cluster(Source):
    """The source `kube:CONTEXT`: the CRDs that a live cluster has."""

    prefix = "kube:"
    form = "kube: or kube:CONTEXT"
    location_pattern = r"(?!-).*"
    is_cluster = True

    @classmethod
    def _split(cls, text: str, signs: str = "") -> Self:
        return cls(text)

    @property
    def name(self) -> str:
        """The name of the context, or "cluster"."""
        return self.location or "cluster"

    def _fetch(self, runtime: Runtime, app_version: str | None) -> FetchedContent:
        files = runtime.memo.once(("kube", self.location), lambda: self.read_crds(runtime))
        content = content_from_files(runtime.cache, files, is_traceable=False)
        return replace(content, hint="It has none in the other side's API groups. Is this the right context?")

    def read_crds(self, runtime: Runtime) -> Files:
        """Return each CRD's JSON, as the file NAME.json."""
        try:
            found = self.list_objects(runtime, "customresourcedefinitions.v1.apiextensions.k8s.io", _CRDS_IN_A_PAGE)
        except ProgramError as error:
            raise CheckError(
                f"kubectl could not list the CRDs: {error}. Check kubectl config get-contexts, and the right to list "
                "CRDs."
            ) from None
        return {f"{name}.json": data for name, data in found}

    def list_objects(
        self,
        runtime: Runtime,
        resource: str,
        page: int | None = None,
        *,
        selector: str = "",
        namespace: str | None = None,
    ) -> list[tuple[str, bytes]]:
        """Return the name and JSON of each object of a resource that has these labels, from one namespace or all.

        A ProgramError has kubectl's message.
        """
        page = page or _OBJECTS_IN_A_PAGE
        arguments = ["get", f"--namespace={namespace}" if namespace else "--all-namespaces", f"--selector={selector}"]
        arguments += [f"--chunk-size={page}", f"--output={_LINES}", "--show-managed-fields", "--", resource]
        try:
            return [_trim_object(line) for line in self.run_kubectl(runtime, arguments).splitlines()]
        except (ValueError, KeyError, TypeError):
            raise CheckError(f"the cluster did not answer with {resource}. Check the context's server.") from None

    def run_kubectl(self, runtime: Runtime, arguments: list[str]) -> bytes:
        """Run a command of kubectl that reads from this cluster, and return its output."""
        if runtime.offline:
            raise CheckError("a cluster cannot be read with --offline.")
        flags = runtime.memo.once(("kubectl", self.location), lambda: self._kubectl_flags(runtime))
        return runtime.programs.run("kubectl", flags + arguments)

    def list_releases(self, programs: Programs, namespace: str | None) -> dict[tuple[str, str], str]:
        """Return each Helm release's chart as NAME-VERSION, by namespace and name.

        It is empty if helm may not list them.
        """
        flags = [f"--kube-context={self.location}"] if self.location else []
        flags.append(f"--namespace={namespace}" if namespace else "--all-namespaces")
        try:
            found = json.loads(programs.run("helm", ["list", *flags, "--max=100000", "--output=json"]))
            return {(each["namespace"], each["name"]): each["chart"] for each in found}
        except (ProgramError, ValueError, KeyError, TypeError):
            return {}

    def _kubectl_flags(self, runtime: Runtime) -> list[str]:
        """Check that the context exists, log in, and return the flags for kubectl to use it."""
        programs = runtime.programs
        flags = [f"--context={self.location}"] if self.location else []
        # Without a context, kubectl would try localhost:8080.
        try:
            programs.run("kubectl", [*flags, "config", "view", "--minify"])
        except ProgramError as error:
            if "current-context must exist" in str(error):
                raise ProgramError("no context is current. Set KUBECONFIG, or run kubectl config use-context") from None
            raise
        if kubeconfig := log_in(programs, runtime.progress, flags):
            flags.append(f"--kubeconfig={kubeconfig}")
        # The user's own cache of the cluster's kinds can be hours old.
        return [*flags, f"--cache-dir={programs.workspace.scratch()}"]


def _trim_object(line: bytes) -> tuple[str, bytes]:
    """Return an object's name and JSON. A CRD loses kubectl's copy of it, which would double its size."""
    item = json.loads(line)
    metadata = item["metadata"]
    if item.get("kind") == "CustomResourceDefinition":
        metadata.get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    return metadata["name"], json.dumps(item, separators=(",", ":")).encode()
