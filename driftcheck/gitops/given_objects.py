"""Adds the objects of `--manifests` and `--stored`, which live outside the repository, to those that a pin meets."""

from collections.abc import Collection
from dataclasses import replace

from driftcheck.config.target import ObjectSources, Target
from driftcheck.engine.options import CheckOptions
from driftcheck.inputs.object_files import read_objects
from driftcheck.normalizer.resource import Origin, ResourceSet
from driftcheck.runtime.context import Runtime


class GivenObjects:
    """The objects that the flags name. Their files are read once, for all pins."""

    def __init__(self, runtime: Runtime, options: CheckOptions) -> None:
        sources = ObjectSources().with_stored(options.stored)
        self._contexts = sources.contexts
        self._manifests = read_objects(runtime, ObjectSources(tuple(options.manifests)), "--manifests")
        self._stored = read_objects(runtime, sources, "--stored")

    def add_to(self, target: Target, groups: Collection[str]) -> Target:
        """Return a pin's target with the given objects of its API groups, and with the live clusters."""
        manifests, stored = (_select(each, groups) for each in (self._manifests, self._stored))
        # The change did not write these manifests, so what is wrong with them already is not its fault.
        earlier = ResourceSet(tuple(replace(each, origin=Origin.BASE) for each in manifests.resources))
        held = ObjectSources(contexts=self._contexts, loaded=(*target.stored.loaded, earlier, stored))
        return replace(target, manifests=ObjectSources(loaded=(*target.manifests.loaded, manifests)), stored=held)


def _select(objects: ResourceSet, groups: Collection[str]) -> ResourceSet:
    resources = tuple(each for each in objects.resources if each.group in groups)
    return ResourceSet(resources, objects.unchecked if groups else ())
