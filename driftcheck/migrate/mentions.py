"""Find each place where a file names an API version, and what it names it for.

Every occurrence of a version is tagged with its offset, and the tagged text is then parsed. A tag survives quoting,
aliases and YAML that is held in a string, so each parsed value tells exactly which characters it came from.
"""

import enum
import posixpath
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from driftcheck.errors import CheckError
from driftcheck.manifests.texts import CRD_KIND, is_not_crd
from driftcheck.migrate import templates
from driftcheck.normalizer import yaml_values
from driftcheck.normalizer.documents import Chunk, DocumentReader, split_documents
from driftcheck.normalizer.joined import Joined
from driftcheck.normalizer.outline import mask_actions
from driftcheck.normalizer.yaml_values import YamlError
from driftcheck.values import Fields, map_at, map_texts, text_at

_TAG = re.compile(r"__offset(\d+)__")
_TAGGED_VERSION = re.compile(rf"(?:([a-z0-9.-]+)/)?([a-z0-9-]+){_TAG.pattern}")
_GROUP_BEFORE = re.compile(r"([a-z0-9.-]+)\\*/\Z")
_COMMENT = re.compile(r"(^|\s)(#|//|\{\{-? */\*)")
_CONDITION = re.compile(r"""APIVersions\.Has\s+"[^"]*\Z""")
_PATCH_KEYS = ("patch", "patches", "patchesStrategicMerge", "strategicMergePatches")
_TARGET_KEYS = ("target", "source", "select", "reject")
_REFERENCE_KEYS = ("healthChecks", "healthCheckExprs", "dependsOn", "ownerReferences")
_LONGEST_LOOK_BACK = 300


class Role(enum.Enum):
    """What a version is named for. The value is its noun in messages."""

    OBJECT = "object"
    PATCH = "patch"
    TARGET = "patch target"
    REFERENCE = "reference"
    CONDITION = "condition"
    UNKNOWN = "mention"


class Carrier(NamedTuple):
    """The object in whose fields a mention stands, such as a HelmRelease."""

    group: str
    kind: str
    name: str
    """Empty where the carrier is itself a patch, and so may stand for many objects."""


@dataclass(frozen=True, eq=False)
class Mention:
    """One place where a file names an API version. A target's group, kind and name are regular expressions."""

    file: str
    offset: int
    line: int
    role: Role
    group: str
    version: str
    kind: str = ""
    name: str = ""
    namespace: str = ""
    body: Fields | None = None
    """An object or a patch as it is written, with what a template or a variable fills in marked as unknown."""
    document_line: int | None = None
    """The number of lines before its document, for an object that stands in no other value."""
    carrier: Carrier | None = None
    is_template: bool = False
    has_hidden_fields: bool = False
    """A template prints whole fields into it, which only a render shows."""
    is_signed: bool = False
    """SOPS has a checksum of the file's values."""


class _Context(NamedTuple):
    """What surrounds a value that is being searched."""

    key: str = ""
    document_line: int | None = None
    carrier: Carrier | None = None
    is_in_patch: bool = False
    is_template: bool = False
    has_hidden_fields: bool = False


class MentionFinder:
    """Finds the mentions of some versions in one file."""

    def __init__(self, file: str, text: str, versions: Collection[str], *, is_patch_file: bool) -> None:
        self._file, self._text, self._is_patch_file = file, text, is_patch_file
        names = "|".join(map(re.escape, sorted(versions)))
        self._version = re.compile(rf"(?<![\w&*-])(?:{names})(?![\w-])")
        self._line_starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text))]
        self._passed_over: set[int] = set()
        self._is_signed = False

    def find(self) -> list[Mention]:
        """Return the file's mentions. A `GROUP/VERSION` whose purpose does not show has the role UNKNOWN."""
        tagged = self._version.sub(lambda found: f"{found[0]}__offset{found.start()}__", self._text)
        text = tagged.removeprefix("\ufeff").replace("\r\n", "\n").encode(errors="replace").decode()
        is_in_templates = "templates" in posixpath.dirname(self._file).split("/")
        is_template = "{{" in text and (is_in_templates or self._file.endswith((".gotmpl", ".tpl")))
        top = _Context(document_line=0, is_in_patch=self._is_patch_file, is_template=is_template)
        mentions = list(self._search_text(text, top))
        understood = self._passed_over | {mention.offset for mention in mentions}
        others = (found for found in self._version.finditer(self._text) if found.start() not in understood)
        mentions += filter(None, map(self._read_unparsed, others))
        return [replace(each, is_signed=True) for each in mentions] if self._is_signed else mentions

    def _search_text(self, text: str, context: _Context) -> Iterator[Mention]:
        """Search the documents of a file, or of a string that may hold YAML."""
        try:
            chunks = [chunk for chunk in split_documents(text) if _TAG.search(chunk.text)]
        except YamlError:
            return
        for chunk in chunks:
            if not is_not_crd(chunk.text):
                self._pass_over(chunk.text)
                continue
            inner = context._replace(document_line=None if context.document_line is None else chunk.line)
            values = [] if context.is_template else _parse(chunk.text)
            if not values and (context.is_template or "{{" in chunk.text):
                has_hidden_fields = context.has_hidden_fields or templates.prints_fields(chunk.text)
                inner = inner._replace(is_template=True, has_hidden_fields=has_hidden_fields)
                values = _parse(mask_actions(chunk.text))
            for value in values:
                self._is_signed |= bool(text_at(value, "sops", "mac"))
                yield from self._search(value, inner)

    def _search(self, value: Any, context: _Context) -> Iterator[Mention]:
        """Yield the places in a value that name an outdated version, also inside texts that hold YAML."""
        if isinstance(value, str) and _TAG.search(value) and ":" in value:
            yield from self._search_text(value, context._replace(document_line=None))
        elif isinstance(value, list):
            for item in value:
                yield from self._search(item, context._replace(document_line=None))
        elif isinstance(value, dict):
            yield from self._search_mapping(value, context)

    def _search_mapping(self, fields: Fields, context: _Context) -> Iterator[Mention]:
        api_version, kind = text_at(fields, "apiVersion"), text_at(fields, "kind")
        if kind == CRD_KIND and "spec" in fields:
            self._pass_over(repr(fields))
            return
        if mention := self._read_typed(fields, context) or self._read_target(fields, context):
            yield mention
        if api_version and kind:
            is_own = context.document_line is not None and not context.is_in_patch
            name = text_at(fields, "metadata", "name") if is_own else ""
            context = context._replace(carrier=Carrier(api_version.rpartition("/")[0], kind, name), is_in_patch=False)
            # An exported object records what was once sent, which is history.
            metadata = map_at(fields, "metadata")
            self._pass_over(repr((metadata.get("annotations"), metadata.get("managedFields"), fields.get("status"))))
        for key, value in fields.items():
            is_in_patch = key in _PATCH_KEYS or (context.is_in_patch and key == "value")
            found = self._search(value, context._replace(key=key, document_line=None, is_in_patch=is_in_patch))
            yield from (each for each in found if each.offset not in self._passed_over)

    def _read_typed(self, fields: Fields, context: _Context) -> Mention | None:
        """Read a mapping that has an `apiVersion` and a `kind`: an object, a patch or a reference."""
        found, kind = _TAGGED_VERSION.fullmatch(text_at(fields, "apiVersion")), text_at(fields, "kind")
        if not (found and found[1] and kind):
            return None
        identity = map_at(fields, "metadata") or fields
        if context.key == "objref":
            role = Role.TARGET
        elif context.is_in_patch:
            role = Role.PATCH
        elif "metadata" in fields or "spec" in fields or context.document_line is not None:
            role = Role.OBJECT
        elif context.key in _REFERENCE_KEYS or context.key.endswith(("Ref", "Refs")):
            role = Role.REFERENCE
        else:
            role = Role.UNKNOWN
        return replace(
            self._place(int(found[3]), role, found[1], found[2]),
            kind=kind,
            name=_TAG.sub("", text_at(identity, "name")),
            namespace=_TAG.sub("", text_at(identity, "namespace")),
            body=templates.mark_unknown(map_texts(fields, lambda text: _TAG.sub("", text))),
            document_line=context.document_line,
            carrier=context.carrier,
            is_template=context.is_template,
            has_hidden_fields=context.has_hidden_fields,
        )

    def _read_target(self, fields: Fields, context: _Context) -> Mention | None:
        """Read a kustomize selector, which has its group and its version apart, or a JSON patch's test of both."""
        if (fields.get("op"), fields.get("path")) == ("test", "/apiVersion"):
            group, _, version = text_at(fields, "value").rpartition("/")
            fields = {"group": group, "version": version, "path": fields["path"]}
        found = _TAGGED_VERSION.fullmatch(text_at(fields, "version"))
        group, kind = text_at(fields, "group"), text_at(fields, "kind")
        if not found or found[1] or not (group or kind):
            return None
        is_selector = context.key in _TARGET_KEYS or "path" in fields
        return replace(
            self._place(int(found[3]), Role.TARGET if is_selector else Role.UNKNOWN, group, found[2]),
            kind=kind,
            name=_TAG.sub("", text_at(fields, "name")),
            namespace=_TAG.sub("", text_at(fields, "namespace")),
            carrier=context.carrier,
        )

    def _read_unparsed(self, found: re.Match[str]) -> Mention | None:
        """Read a `GROUP/VERSION` that is no parsed object's. Comments and web addresses are passed over."""
        line_start = self._line_starts[bisect_right(self._line_starts, found.start()) - 1]
        before = self._text[max(line_start, found.start() - _LONGEST_LOOK_BACK) : found.start()].lstrip("\ufeff")
        group = _GROUP_BEFORE.search(before) if before.endswith("/") else None
        if not group or _COMMENT.search(before) or before[: group.start()].endswith("://"):
            return None
        role = Role.CONDITION if _CONDITION.search(before) else Role.UNKNOWN
        return self._place(found.start(), role, group[1], found[0])

    def _place(self, offset: int, role: Role, group: str, version: str) -> Mention:
        return Mention(self._file, offset, bisect_right(self._line_starts, offset), role, group, version)

    def _pass_over(self, tagged: str) -> None:
        self._passed_over.update(map(int, _TAG.findall(tagged)))


def _parse(text: str) -> list[Any]:
    """Return the mappings or the list in one document, or nothing if it is neither."""
    with suppress(CheckError, YamlError):
        if documents := DocumentReader().chunk("", Chunk(text, 0), Joined.ALL):
            # A repeated `apiVersion` is a template's choice between two, which must not be edited by halves.
            return [each.body for each in documents if all(keys != ("apiVersion",) for keys, _ in each.duplicate_keys)]
        if isinstance(value := yaml_values.parse(text).value, list):
            return [value]
    return []
