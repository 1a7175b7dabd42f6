"""The CRDs installed in a cluster, read through kubectl."""

import json
from dataclasses import replace
from typing import Self

from driftcheck.errors import CheckError
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.programs import ProgramError, Programs
from driftcheck.sources.content import Content, from_files
from driftcheck.sources.source import Source


class Cluster(Source):
    prefix = "kube:"
    form = "kube: or kube:CONTEXT"
    location_pattern = r"(?!-).*"
    is_cluster = True

    @classmethod
    def _split(cls, text: str, signs: str = "") -> Self:
        return cls(text)

    @property
    def name(self) -> str:
        return self.location or "cluster"

    def _fetch(self, runtime: Runtime, app_version: str | None) -> Content:
        if runtime.offline:
            raise CheckError("a cluster cannot be read with --offline.")
        data = runtime.memo.once(("kube", self.location), lambda: _read(runtime.programs, self.location))
        content = from_files(runtime.cache, {"cluster.json": data}, is_traceable=False)
        return replace(content, hint="It has none in the other side's API groups. Is this the right context?")


def _read(programs: Programs, context: str) -> bytes:
    flags = [f"--context={context}"] if context else []
    try:
        # Without a context, kubectl would try localhost:8080.
        programs.run("kubectl", [*flags, "config", "view", "--minify"])
        listed = json.loads(
            programs.run("kubectl", [*flags, "get", "--raw=/apis/apiextensions.k8s.io/v1/customresourcedefinitions"])
        )
        for item in listed["items"]:
            item["metadata"].pop("managedFields", None)
    except ProgramError as error:
        raise CheckError(
            f"kubectl could not list the CRDs: {error}. Check kubectl config get-contexts, and the right to list CRDs."
        ) from None
    except (ValueError, KeyError, TypeError):
        raise CheckError("the cluster did not answer with a list of CRDs. Check the context's server.") from None
    return json.dumps(listed | {"metadata": {}}).encode()
