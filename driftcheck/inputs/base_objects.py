"""Reads the manifests at the git base, which stand for the objects that the cluster stores."""

import os
from dataclasses import replace

from driftcheck.config.target import ObjectSources
from driftcheck.errors import CheckError, NotFoundError
from driftcheck.inputs.object_files import read_objects
from driftcheck.model import Unchecked
from driftcheck.normalizer.resource import Origin, Resource, ResourceSet
from driftcheck.runtime.context import Runtime


def read_base_objects(runtime: Runtime, manifests: ObjectSources, at_base: ObjectSources) -> ObjectSources:
    """Read the manifests as they are at the base.

    A path that is new since then stored nothing. One that cannot be read there is a gap.
    """
    stored = []
    for now, then in zip(manifests.paths, at_base.paths, strict=True):
        if now == then or not os.path.exists(then):
            continue
        try:
            found = read_objects(runtime, ObjectSources((then,)), "--manifests")
        except NotFoundError:
            continue  # The directory had no manifests yet.
        except CheckError as error:
            why = str(error).replace(then, now)
            detail = f"{now} cannot be read at the base, so give what the cluster holds with --stored. {why}"
            stored.append(ResourceSet((), (Unchecked("stored", "", detail),)))
        else:
            stored.append(ResourceSet(tuple(_rename_file(resource, then, now) for resource in found.resources)))
    return ObjectSources(loaded=tuple(stored))


def _rename_file(resource: Resource, then: str, now: str) -> Resource:
    """Name an object by its file in the working tree, and not in our copy of the base."""
    document = resource.document._replace(file=resource.document.file.replace(then, now, 1))
    return replace(resource, document=document, origin=Origin.BASE)
