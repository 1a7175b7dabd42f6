"""Find the versions in which deployers write a stored object, and report those that are no longer served.

A cluster shows an object in whichever version it is asked for, so its `apiVersion` says nothing of its manifest's.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from driftcheck.apiserver.admit import value_at, version_of
from driftcheck.normalizer.definition import RELEASE_NAME, RELEASE_NAMESPACE, HelmReleaseId
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.attempts import LAST_APPLIED
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import map_at, maps_at

OBJECT_WRITTEN_IN_UNSERVED_VERSION = Rule(
    "object-written-in-unserved-version",
    "rejected",
    "A stored object's `managedFields` or `last-applied-configuration` show that its deployer writes it in a version "
    "that the new CRD does not serve. It is a warning where that entry may be out of date.",
    "Move its manifest to a version that both CRDs serve, and deploy that before the upgrade.",
)

_OTHER_DEPLOYERS = re.compile(r"kubectl|kustomize-controller|argocd-(application-)?controller|Terraform|pulumi.*")


class Writer(NamedTuple):
    """A program that deploys an object, and the version in which it last did."""

    name: str
    version: str
    is_current: bool
    """The entry is renewed at each deployment. That of a plain update stays until its fields change."""

    @property
    def is_helm(self) -> bool:
        """Whether it keeps the object in the record of a Helm release."""
        return is_helm(self.name)


def is_helm(manager: str) -> bool:
    """Tell whether a field manager is Helm, which takes the name of the program that runs it, such as `helm4`."""
    return manager.startswith(("helm", "terraform-provider-helm"))


def find_writers(resource: Resource) -> list[Writer]:
    """Return the deployers of a stored object. Operators are left out, as they are upgraded with their CRDs."""
    entries = maps_at(resource.body, "metadata", "managedFields")
    writers: dict[str, Writer] = {}
    # Of one manager's entries the apply counts, or else the latest update.
    for entry in sorted(entries, key=lambda each: (each.get("operation") == "Apply", str(each.get("time", "")))):
        name = str(entry.get("manager"))
        if not entry.get("subresource") and (is_helm(name) or _OTHER_DEPLOYERS.fullmatch(name)):
            writers[name] = Writer(name, version_of(entry), is_current=entry.get("operation") == "Apply")
    text = value_at(resource.body, LAST_APPLIED)
    if isinstance(text, str) and not any(writer.is_current or writer.is_helm for writer in writers.values()):
        with suppress(ValueError, RecursionError, AttributeError):
            return [Writer("kubectl apply", version_of(json.loads(text)), is_current=True)]
    return list(writers.values())


def find_helm_owner(resource: Resource) -> HelmReleaseId | None:
    """Return the Helm release that an object's annotations name."""
    annotations = map_at(resource.body, "metadata", "annotations")
    namespace, name = annotations.get(RELEASE_NAMESPACE), annotations.get(RELEASE_NAME)
    return HelmReleaseId(namespace, name) if isinstance(namespace, str) and isinstance(name, str) else None


def check_writers(resource: Resource, crd: str, writers: list[Writer], target: str | None) -> Iterator[Violation]:
    """Report the writers of an object whose version goes. `target` is a version that both CRDs serve."""
    for writer in writers:
        if writer.is_helm:
            harm = f"every later upgrade of the release {find_helm_owner(resource) or 'that holds it'} fails"
        else:
            harm = "its next deployment is refused"
        if writer.is_current:
            message = f"is written as {writer.version} by {writer.name}, and that is no longer served: {harm}."
        else:
            message = (
                f"was written as {writer.version} by {writer.name}, and that is no longer served: unless it has been "
                f"deployed in another version since, {harm}."
            )
        advised = f"{message} {advise_moving(target)}"
        violation = Violation(OBJECT_WRITTEN_IN_UNSERVED_VERSION, advised, crd=crd, version=writer.version)
        yield violation if writer.is_current else violation.as_hazard()


def advise_moving(target: str | None) -> str:
    """Say which change must be deployed before a version stops being served."""
    if target:
        return f"First deploy its move to {target}, and upgrade the CRD in a later change."
    return "First upgrade to a release that serves both versions, and deploy its move to the new one."
