"""Reads the manifests at the git base, which stand for the objects that the cluster stores."""

import contextlib
from dataclasses import replace

from driftcheck.config.target import ObjectSources
from driftcheck.errors import CheckError
from driftcheck.inputs.object_files import read_objects
from driftcheck.normalizer.resource import Origin, Resource, ResourceSet
from driftcheck.runtime.context import Runtime


def read_base_objects(runtime: Runtime, manifests: ObjectSources, at_base: ObjectSources) -> ObjectSources:
    """Read the manifests as they are at the base.

    A path that is new since then, or cannot be read there, stored nothing.
    """
    stored = []
    for now, then in zip(manifests.paths, at_base.paths, strict=True):
        if now != then:
            with contextlib.suppress(CheckError):
                found = read_objects(runtime, ObjectSources((then,)), "--manifests")
                stored.append(ResourceSet(tuple(_rename_file(resource, then, now) for resource in found.resources)))
    return ObjectSources(loaded=tuple(stored))


def _rename_file(resource: Resource, then: str, now: str) -> Resource:
    """Name an object by its file in the working tree, and not in our copy of the base."""
    document = resource.document._replace(file=resource.document.file.replace(then, now, 1))
    return replace(resource, document=document, origin=Origin.BASE)
