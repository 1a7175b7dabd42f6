"""Group the mentions and the objects that can only change their version together."""

import posixpath
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from driftcheck.apiserver import patterns
from driftcheck.apiserver.admit import version_of
from driftcheck.migrate.built_objects import BuiltObject
from driftcheck.migrate.mentions import Mention, Role
from driftcheck.migrate.templates import can_become, has_placeholder
from driftcheck.normalizer.documents import Document
from driftcheck.normalizer.resource import Resource

_FLUX_CARRIERS = ("kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io")
_KUSTOMIZE = "kustomize.config.k8s.io"


@dataclass(eq=False)
class Move:
    """Objects in one version, with every place that names that version for them. All of it moves, or none."""

    version: str
    mentions: list[Mention] = field(default_factory=list)
    objects: list[BuiltObject] = field(default_factory=list)
    sources: dict[BuiltObject, list[Mention]] = field(default_factory=dict)
    """For each object, the mentions that are its own `apiVersion`."""
    destination: str | None = None
    obstacles: list[tuple[Mention | BuiltObject, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_made(self) -> bool:
        """Whether it has a version to go to, and nothing stands in its way."""
        return self.destination is not None and not self.obstacles


def group_moves(mentions: list[Mention], objects: Iterable[BuiltObject]) -> list[Move]:
    """Link each mention to the objects that it defines, patches or refers to, and return the connected groups."""
    index = _ObjectIndex(objects)
    links = {each: index.find_defined(each) for each in mentions if each.role is Role.OBJECT}
    for mention in [each for each, defined in links.items() if not defined]:
        assert mention.body is not None
        links[mention] = [BuiltObject(Resource(Document(mention.body, mention.file, mention.line - 1)))]
        index.add(links[mention][0])
    links |= {each: index.find_named(each) for each in mentions if each.role is not Role.OBJECT}

    neighbours: dict[Hashable, list[Hashable]] = {each: [] for each in index.objects}
    for mention, linked in links.items():
        # Through an alias, several mentions can be the same characters.
        for other in (*linked, (mention.file, mention.offset)):
            neighbours.setdefault(mention, []).append(other)
            neighbours.setdefault(other, []).append(mention)
    moves = []
    for members in _find_connected(neighbours):
        own = sorted((each for each in members if isinstance(each, Mention)), key=lambda each: (each.file, each.offset))
        built = [each for each in members if isinstance(each, BuiltObject)]
        move = Move(own[0].version if own else version_of(built[0].resource.body), own, built)
        for mention in (each for each in own if each.role is Role.OBJECT):
            for defined in links[mention]:
                move.sources.setdefault(defined, []).append(mention)
        moves.append(move)
    return moves


def names_kind(mention: Mention, group: str, kind: str) -> bool:
    """Return whether a mention is about this group and kind. What it leaves out matches anything."""
    if mention.role is Role.TARGET:
        return _selects(mention.group, group) and _selects(mention.kind, kind)
    return mention.group in ("", group) and (not mention.kind or can_become(mention.kind, kind))


class _ObjectIndex:
    """Objects, looked up by the files that can name their version."""

    def __init__(self, objects: Iterable[BuiltObject]) -> None:
        self.objects: list[BuiltObject] = []
        self._by_own_file: dict[str, list[BuiltObject]] = defaultdict(list)
        self._by_name: dict[str, list[BuiltObject]] = defaultdict(list)
        self._by_unit: dict[frozenset[str], list[BuiltObject]] = defaultdict(list)
        self._with_settings: list[BuiltObject] = []
        self._unbuilt: list[BuiltObject] = []
        for each in objects:
            self.add(each)

    def add(self, built: BuiltObject) -> None:
        self.objects.append(built)
        self._by_own_file[built.resource.document.file].append(built)
        for name in {built.resource.name, (built.written or built.resource).name}:
            self._by_name[name].append(built)
        self._by_unit[built.files].append(built)
        if version_of(built.resource.body) in built.settings:
            self._with_settings.append(built)
        if built.home is None:
            self._unbuilt.append(built)

    def find_defined(self, mention: Mention) -> list[BuiltObject]:
        """Return the objects that are built from a written one."""
        own = self._by_own_file[mention.file]
        if mention.document_line is None:
            near = [each for each in (*own, *self._find_configured(mention)) if each.is_rendered]
        elif posixpath.basename(mention.file).startswith("_") and mention.is_template:
            near = [each for each in self._find_in_units(mention) if each.is_rendered]
        else:
            namesakes = self._by_name[mention.name]
            if mention.name and not has_placeholder(mention.name) and len(namesakes) < len(own):
                own = [each for each in namesakes if each.resource.document.file == mention.file]
            lines = range(mention.document_line, mention.line)
            near = [each for each in own if each.is_rendered or each.resource.document.line in lines]
        return [each for each in dict.fromkeys(near) if _matches(mention, each)]

    def find_named(self, mention: Mention) -> list[BuiltObject]:
        """Return the objects that a patch, a target, a reference or a template's condition is about."""
        if mention.role is Role.REFERENCE:
            near = self.objects if has_placeholder(mention.name) else self._by_name[mention.name]
        elif mention.role is Role.CONDITION:
            near = self._by_own_file[mention.file]
        elif mention.role is Role.UNKNOWN:
            near = []
        elif _find_flux_name(mention):
            near = self._find_configured(mention)
        elif mention.document_line is not None or (mention.carrier and mention.carrier.group == _KUSTOMIZE):
            near = self._find_in_units(mention)
        else:
            near = [*self._find_in_units(mention), *self._find_configured(mention)]
        found = [each for each in dict.fromkeys(near) if _matches(mention, each)]
        if found or mention.role not in (Role.PATCH, Role.TARGET):
            return found
        return [each for each in self._unbuilt if _matches(mention, each)]

    def _find_in_units(self, mention: Mention) -> list[BuiltObject]:
        return [each for files, objects in self._by_unit.items() if mention.file in files for each in objects]

    def _find_configured(self, mention: Mention) -> list[BuiltObject]:
        """Return the objects whose deployer's patches or values can hold the mention."""
        name = _find_flux_name(mention)
        return [each for each in self._with_settings if name in each.flux_name]


def _find_flux_name(mention: Mention) -> str:
    """Return the name of the Kustomization or HelmRelease in which a mention stands, where that is plain."""
    carrier = mention.carrier
    return carrier.name if carrier and carrier.group in _FLUX_CARRIERS and not has_placeholder(carrier.name) else ""


def _matches(mention: Mention, built: BuiltObject) -> bool:
    """Return whether a mention has an object's version, kind and name, before or after kustomize renamed it."""
    resource, written = built.resource, built.written or built.resource
    if mention.version != version_of(resource.body) or not names_kind(mention, resource.group, resource.kind):
        return False
    fits = _selects if mention.role is Role.TARGET else can_become
    if mention.namespace and written.namespace and not has_placeholder(written.namespace):  # noqa: SIM102
        if not (fits(mention.namespace, written.namespace) or fits(mention.namespace, resource.namespace)):
            return False
    # kustomize takes no notice of a patch's name where the patch has a target.
    if mention.role is Role.PATCH and any(each.document.file == mention.file for each in resource.patches):
        return True
    is_half_renamed = mention.role is not Role.OBJECT and written.name in mention.name in resource.name
    return not mention.name or is_half_renamed or any(fits(mention.name, each.name) for each in (written, resource))


def _selects(pattern: str, text: str) -> bool:
    """Return whether a field of a kustomize selector matches. Only the whole text counts."""
    if not pattern or can_become(pattern, text):
        return True
    anchored = f"^(?:{pattern})$"
    return not patterns.find_error(anchored) and patterns.matches(anchored, text)


def _find_connected(neighbours: dict[Hashable, list[Hashable]]) -> Iterator[list[Hashable]]:
    """Yield the members of each connected part of a graph."""
    seen: set[Hashable] = set()
    for start in (each for each in neighbours if each not in seen):
        members = [start]
        seen.add(start)
        for member in members:
            fresh = [each for each in dict.fromkeys(neighbours[member]) if each not in seen]
            seen.update(fresh)
            members += fresh
        yield members
