"""Decide where each group of objects moves to, or what keeps it where it is."""

from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import Body
from driftcheck.migrate.built_objects import BuiltObject
from driftcheck.migrate.definitions import Definition, Definitions
from driftcheck.migrate.files import EditScope
from driftcheck.migrate.mentions import Mention, Role
from driftcheck.migrate.moves import Move, names_kind
from driftcheck.migrate.obstacles import VersionChange
from driftcheck.versions import KubeVersion

Obstacle = tuple[Mention | BuiltObject, str]

_DEPLOYERS = (
    *("kustomize.config.k8s.io", "kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io", "fluxcd.controlplane.io"),
    *("argoproj.io", "helm.cattle.io"),
)
_WITHOUT_OBJECT = {
    Role.PATCH: "no object was found that it patches",
    Role.TARGET: "no object was found that it selects",
    Role.CONDITION: "no object was found that it guards",
    Role.UNKNOWN: "it is in no object, patch or target that could be read",
}


class Decider:
    """Judges moves against the CRDs."""

    def __init__(
        self, workspace: EditScope, texts: dict[str, str], definitions: Definitions, kube: KubeVersion
    ) -> None:
        self._texts = texts
        self._workspace, self._definitions, self._kube = workspace, definitions, kube

    def is_due(self, move: Move) -> bool:
        """Return whether a move has something below the user's path that is deprecated or not served."""
        files = [*(each.file for each in move.mentions), *(each.resource.document.file for each in move.objects)]
        files += (each.root for each in move.objects if each.root is not None)
        is_outdated = any(each.is_outdated(move.version) for _, each in self._list_definitions(move))
        return is_outdated and any(map(self._workspace.may_change, files))

    def decide(self, move: Move) -> None:
        """Give a move the first version that takes all of its objects whole, or else the preferred one's obstacles."""
        pairs = self._list_definitions(move)
        subject, definition = next(pair for pair in pairs if pair[1].is_outdated(move.version))
        destinations = self._list_destinations(definition, move.version)
        if not destinations:
            move.obstacles.append((subject, f"{definition.origin} serves no later version to move to"))
            return
        trials = [self._try_version(move, pairs, version) for version in destinations]
        move.destination, move.obstacles, move.notes = next((each for each in trials if not each[1]), trials[0])
        move.obstacles += self._check_files(move)

    def _list_definitions(self, move: Move) -> list[tuple[Mention | BuiltObject, Definition]]:
        """Pair each object with each CRD that it meets. Without objects, the mentions stand for them."""
        if move.objects:
            return [
                (built, each)
                for built in move.objects
                for each in self._definitions.find(built.resource.group, built.resource.kind, built.home)
            ]
        return [(mention, each) for mention in move.mentions for each in self._guess_definitions(mention)]

    def _guess_definitions(self, mention: Mention) -> list[Definition]:
        """Return the CRDs that a mention is about. Without a kind, the kinds that its file names count."""
        found = [each for each in self._definitions.all if names_kind(mention, each.crd.group, str(each.crd.kind))]
        if mention.kind:
            return found
        found = [each for each in found if self._definitions.find_old_spec(each, mention.version)] or found
        if named := [each for each in found if str(each.crd.kind) in self._texts[mention.file]]:
            return named
        return found if all(each.is_outdated(mention.version) for each in found) else []

    def _list_destinations(self, definition: Definition, version: str) -> list[str]:
        """Return the versions to try. An object in a version that the CRD has yet to gain is not moved back."""
        found = definition.list_destinations(version)
        later = [each for each in found if nodes.rank_version(each) < nodes.rank_version(version)]
        return later or (found[:1] if self._definitions.find_old_spec(definition, version) else [])

    def _try_version(
        self, move: Move, pairs: list[tuple[Mention | BuiltObject, Definition]], version: str
    ) -> tuple[str, list[Obstacle], list[str]]:
        """Return the version, with the obstacles and the notes of moving there."""
        obstacles: list[Obstacle] = []
        notes: list[str] = []
        for subject, definition in pairs:
            if version not in nodes.served_versions(definition.crd.spec):
                obstacles.append((subject, f"it also meets {definition.origin}, which does not serve {version}"))
            elif isinstance(subject, BuiltObject):
                verdict = self._compare(subject.resource.body, definition, move, version).judge()
                obstacles += ((subject, text) for text in verdict.obstacles)
                notes += (*verdict.notes, *self._list_cautions(definition, move.version, version))
                # A render shows only the branches of a template that today's values take.
                for mention in move.sources.get(subject, ()):
                    if mention.is_template and mention.body:
                        change = self._compare(mention.body, definition, move, version)
                        obstacles += ((subject, text) for text in change.list_pruned_fields())
        return version, obstacles, notes

    def _compare(self, body: Body, definition: Definition, move: Move, version: str) -> VersionChange:
        old = self._definitions.find_old_spec(definition, move.version)
        return VersionChange(body, old, definition.crd.spec, version, self._kube)

    def _list_cautions(self, definition: Definition, old: str, new: str) -> Iterator[str]:
        """Yield what the schemas alone do not show about moving a kind."""
        crd, old_spec = definition.crd, self._definitions.find_old_spec(definition, old)
        if nodes.has_webhook(crd.spec) or (old_spec and nodes.has_webhook(old_spec)):
            yield (
                f"{crd.name} has a conversion webhook, which was not consulted. It may rename fields or change values "
                f"between {old} and {new}: read the project's upgrade notes."
            )
        for pinned in self._definitions.pinned:
            if pinned.crd.name == crd.name and new not in nodes.served_versions(pinned.crd.spec):
                yield f"{pinned.origin}, as pinned, does not serve {crd.group}/{new}. Upgrade it first."

    def _check_files(self, move: Move) -> Iterator[Obstacle]:
        """Yield what keeps a move's files from being judged or changed, whatever the version."""
        for mention in move.mentions:
            if not self._workspace.may_change(mention.file):
                yield mention, f"it is outside {self._workspace.checkout.given}: give a directory that holds it too"
            if mention.is_signed:
                yield mention, "SOPS signs its values, and an edit would make the file unreadable: change it with sops"
            if not move.objects and mention.role in _WITHOUT_OBJECT:
                yield mention, f"{_WITHOUT_OBJECT[mention.role]}: change it by hand"
        is_patched = any(each.role in (Role.PATCH, Role.TARGET) for each in move.mentions)
        for built in move.objects:
            sources = move.sources.get(built)
            if built.failure:
                yield built, f"it could not be judged, since {built.failure.rstrip('.')}"
            elif not sources:
                yield built, "its apiVersion is not in a manifest here that can be edited: change it where it is made"
            elif built.home is None and (reason := _explain_unbuilt(sources[0], is_patched=is_patched)):
                yield built, f"it could not be judged, since {reason}"


def _explain_unbuilt(mention: Mention, *, is_patched: bool) -> str | None:
    """Say why an object that nothing builds cannot be judged as it is written, or return None if it can."""
    if mention.carrier and mention.carrier.group not in _DEPLOYERS:
        return f"it is part of a {mention.carrier.kind}, and what that makes of it is not known"
    if mention.has_hidden_fields or "metadata" not in (mention.body or {}):
        return "only a render shows all of its fields, and none made it"
    return "it was not built with its patches" if is_patched else None
