"""With --base, the manifests at the base are the stored objects."""

import contextlib
from dataclasses import replace

from driftcheck.crd.resource import Objects, Origin, Resource
from driftcheck.errors import CheckError
from driftcheck.pipeline.object_files import read_objects
from driftcheck.pipeline.request import Request
from driftcheck.runtime.context import Runtime
from driftcheck.targets.target import Target, is_path


def stored_at_base(runtime: Runtime, request: Request, earlier: Target) -> tuple[Objects, ...]:
    """A path that is new since the base, or could not be read there, stored nothing."""
    stored = []
    for now, then in zip(request.target.manifests, earlier.manifests, strict=True):
        if is_path(now) and is_path(then) and now != then:
            with contextlib.suppress(CheckError):
                found = read_objects(runtime, replace(request, target=earlier), [then], "--manifests")
                stored.append(Objects(tuple(_renamed(resource, then, now) for resource in found.resources)))
    return tuple(stored)


def _renamed(resource: Resource, then: str, now: str) -> Resource:
    """Named by its file in the working tree, and not in our copy of the base."""
    document = resource.document._replace(file=resource.document.file.replace(then, now, 1))
    return replace(resource, document=document, origin=Origin.BASE)
