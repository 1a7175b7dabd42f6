"""The CRDs installed in a cluster, read through kubectl."""

import json
from dataclasses import replace

from driftcheck.errors import CheckError
from driftcheck.fetch.content import Content, from_files
from driftcheck.fetch.source import Source
from driftcheck.net import tools
from driftcheck.net.session import Session


def fetch(session: Session, source: Source, app_version: str | None) -> Content:
    if session.offline:
        raise CheckError("a cluster cannot be read with --offline.")
    data = session.once(("kube", source.location), lambda: _read(session, source.location))
    content = from_files(session, source, {"cluster.json": data}, is_traceable=False)
    return replace(content, hint="It has none in the other side's API groups. Is this the right context?")


def _read(session: Session, context: str) -> bytes:
    flags = [f"--context={context}"] if context else []
    try:
        # Without a context, kubectl would try localhost:8080.
        tools.run(session, "kubectl", [*flags, "config", "view", "--minify"])
        listed = json.loads(
            tools.run(
                session, "kubectl", [*flags, "get", "--raw=/apis/apiextensions.k8s.io/v1/customresourcedefinitions"]
            )
        )
        for item in listed["items"]:
            item["metadata"].pop("managedFields", None)
    except tools.ToolError as error:
        raise CheckError(
            f"kubectl could not list the CRDs: {error}. Check kubectl config get-contexts, and the right to list CRDs."
        ) from None
    except (ValueError, KeyError, TypeError):
        raise CheckError("the cluster did not answer with a list of CRDs. Check the context's server.") from None
    return json.dumps(listed | {"metadata": {}}).encode()
