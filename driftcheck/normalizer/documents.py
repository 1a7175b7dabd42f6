"""Read the Kubernetes objects in a YAML or JSON file, as kubectl does."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from driftcheck import limits
from driftcheck.errors import CheckError
from driftcheck.model import Steps
from driftcheck.normalizer import blocks, joined, scalars, yaml_values
from driftcheck.normalizer.joined import Joined
from driftcheck.normalizer.yaml_values import ParsedYaml, YamlError
from driftcheck.values import decode

# A pattern that starts with a rare text is found many times faster than one that starts with a line end.
_SEPARATOR = re.compile(r"---(?:(?<![^\n]---)|(?<![^\n]\ufeff---)(?<=\ufeff---))(.*)")
_KIND = re.compile(r"""\nkind: *["']?(\w+)""")
_JSON_START = re.compile(r'\s*\{\s*["}]')
_EMPTY = re.compile(r"(?>\s|#.*|\.\.\.)*+")
_SPACE = re.compile(r"\s*")
_USUAL_CAUSES = {
    r"^ *\t": "Indent with spaces, not tabs",
    "\u00a0": "Replace the no-break spaces with plain ones",
    "^```": "Remove the Markdown fence",
    r"\{\{": "If this is a Helm template, point at its chart's directory",
    "^(<{7}|={7}|>{7})": "Resolve the merge conflict",
}


class UnreadableFileError(CheckError):
    """A file is not valid YAML or JSON. The message gives the line and what to do."""

    def __init__(self, name: str, line: int, error: YamlError, advice: str | None = None) -> None:
        self.line, self.problem = line + 1, str(error)
        advice = advice or "Mend the file, or leave it out"
        super().__init__(f"{name}:{self.line} cannot be read as YAML or JSON: {error}. {advice}.")


class Chunk(NamedTuple):
    """The text of one document."""

    text: str
    line: int
    """The number of lines before it in its file."""


@dataclass
class ParseCache:
    """What several readers share, so that a text which both sides write alike is worked on once."""

    chunks: dict[bytes, list[Chunk]] = field(default_factory=dict)
    """The documents of the files that were split ahead of their reader."""
    documents: dict[str, ParsedYaml] = field(default_factory=dict)
    schemas: blocks.Blocks = field(default_factory=dict)


class Document(NamedTuple):
    """One Kubernetes object, with its place in the file that it was read from."""

    body: dict[str, Any]
    file: str
    line: int = 0
    """The number of lines before its chunk."""
    within: Steps = ()
    """Its place in the chunk, which is not the top in a `List`."""
    duplicate_keys: tuple[tuple[Steps, int], ...] = ()
    text: str = ""
    """The YAML that it was read from. It is empty for JSON, which can be read in only one way."""
    is_joined: bool = False
    """Whether it was cut from a chunk in which several objects follow each other with no `---`."""


class HiddenText(NamedTuple):
    """A place where the way a file is written can hide whole objects from kubectl and from us."""

    line: int
    """From 1."""
    key: str | None
    """The key of a list that is repeated there, or None where text follows the end of a document."""
    mentions_crds: bool


def split_documents(text: str) -> Iterator[Chunk]:
    """Cut a file's text at its `---` lines before parsing, as kubectl does. JSON stays whole."""
    if _JSON_START.match(text) and not _SEPARATOR.search(text):
        yield Chunk(text, 0)
        return
    separators = list(islice(_SEPARATOR.finditer(text), limits.DOCUMENTS + 2))
    if sum(each.start() > 0 for each in separators) > limits.DOCUMENTS:
        raise YamlError(f"it holds more than the limit of {limits.DOCUMENTS:,} documents; {limits.HOW_TO_RAISE}", 0)
    start, line = 0, 0
    for separator in separators:
        body = text[start : separator.start()].removesuffix("\ufeff")
        yield Chunk(body.removeprefix("\ufeff"), line)
        line += body.count("\n") + 1
        if separator[1].strip() and not separator[1].lstrip().startswith("#"):
            raise YamlError("only a comment may follow --- on its line", line - 1)
        start = separator.end() + 1
    yield Chunk(text[start:].removeprefix("\ufeff"), line)


def may_define_crds(text: str) -> bool:
    """Tell whether a text may hold a CRD. False only if it is plainly another object, which need not be parsed."""
    return "CustomResourceDefinition" in text or "apiextensions.k8s.io/" in text or not find_kinds(text)


def find_kinds(text: str) -> list[str]:
    """Return the value of each top-level `kind:` line, without parsing the text."""
    return _KIND.findall("\n" + text)


class DocumentReader:
    """A reader for the files of one source, with one limit on their total size.

    Readers with the same `specs` parse a document or a schema that both sides write alike only once.
    """

    def __init__(self, specs: ParseCache | None = None, most_nodes: int | None = None) -> None:
        self._nodes_left = most_nodes or limits.NODES
        self._specs = specs or ParseCache()
        self._has_other_side = specs is not None
        self.strays: dict[str, int] = {}
        """For each file that has a document which is a list or a text, the line of the first."""
        self.hidden: dict[str, HiddenText] = {}
        """For each file that can hide objects outside those that were returned, the first such place."""

    def file(
        self, name: str, data: bytes, wanted: Callable[[str], bool] = bool, separate: Joined = Joined.NONE
    ) -> list[Document]:
        """Read the chunks that are `wanted`. `separate` says which objects with no `---` between them are all read."""
        try:
            split = self._specs.chunks.get(data) or split_documents(decode(data))
            written = (chunk for chunk in split if not _EMPTY.fullmatch(chunk.text))
            chunks = [chunk for chunk in written if wanted(chunk.text)]
        except YamlError as error:
            raise UnreadableFileError(name, error.line, error) from None
        return [document for chunk in chunks for document in self.chunk(name, chunk, separate)]

    def chunk(self, name: str, chunk: Chunk, separate: Joined = Joined.NONE) -> list[Document]:
        """Read the objects in one document's text. A `List` gives its items. Raises UnreadableFileError."""
        values = self._values(name, chunk)
        if parts := self._joined_parts(chunk, values, separate):
            documents = (each for part, parsed in parts for each in self._documents(name, part, [parsed]))
            return [document._replace(is_joined=True) for document in documents]
        return self._documents(name, chunk, values)

    def _joined_parts(self, chunk: Chunk, values: list[ParsedYaml], separate: Joined) -> list[tuple[Chunk, ParsedYaml]]:
        """Cut a chunk into the whole objects that were appended to each other, or return nothing."""
        if separate is Joined.NONE or not values[0].duplicate_keys or _JSON_START.match(chunk.text):
            return []
        parts, line = [], chunk.line
        for text in joined.cut_at_repeated_keys(chunk.text, values[0].duplicate_keys):
            try:
                parsed = yaml_values.parse(text if text.endswith("\n") else text + "\n")
            except YamlError:  # An alias reaches across the cut, so this is one object after all.
                return []
            if not separate.includes(parsed.value):
                return []
            parts.append((Chunk(text, line), parsed))
            line += text.count("\n")
        return parts

    def _values(self, name: str, chunk: Chunk) -> list[ParsedYaml]:
        """Parse one chunk of a file, and give an error the likeliest cause."""
        try:
            return self.parse(chunk.text)
        except YamlError as error:
            near = "\n".join(chunk.text.split("\n", error.line + 1)[max(error.line - 1, 0) : error.line + 1])
            advice = next((words for sign, words in _USUAL_CAUSES.items() if re.search(sign, near, re.M)), None)
            raise UnreadableFileError(name, chunk.line + error.line, error, advice) from None

    def _documents(self, name: str, chunk: Chunk, values: list[ParsedYaml]) -> list[Document]:
        """Make documents of a chunk's values, and record any text that could hide an object."""
        if place := next((place for parsed in values for place in _hiding_places(parsed)), None):
            line, key = place
            lost = chunk.text if key else chunk.text.split("\n", line)[-1]
            hidden = HiddenText(chunk.line + line + 1, key, "CustomResourceDefinition" in lost)
            if name not in self.hidden or (hidden.mentions_crds and not self.hidden[name].mentions_crds):
                self.hidden[name] = hidden
        text = "" if _JSON_START.match(chunk.text) else chunk.text
        if not all(isinstance(parsed.value, dict | None) for parsed in values):
            self.strays.setdefault(name, chunk.line + 1)
        return [
            Document(body, name, chunk.line, within, _find_duplicate_keys(parsed, within, chunk.line), text)
            for parsed in values
            for body, within in _unwrap_lists(parsed.value, ())
        ]

    def parse(self, text: str) -> list[ParsedYaml]:
        """Parse a document as JSON or YAML, or find it in the cache, and count it against the size limit."""
        known = self._specs.documents
        values = [known[text]] if text in known else None
        if values is None and _JSON_START.match(text):
            values = _parse_json(text, self._nodes_left)
        if values is None:
            whole = text if text.endswith("\n") else text + "\n"
            values = [blocks.parse(whole, self._nodes_left, self._specs.schemas)]
        if self._has_other_side and len(values) == 1:
            known[text] = values[0]
        self._nodes_left -= 1 + sum(parsed.nodes for parsed in values)
        if self._nodes_left < 0:
            raise YamlError(yaml_values.TOO_MANY, 0)
        return values


def _hiding_places(parsed: ParsedYaml) -> Iterator[tuple[int, str | None]]:
    """Yield the lines at which a list is replaced by a repeated key, or after which text is ignored."""
    for keys, line in parsed.duplicate_keys:
        if keys[-1] == "items" and all(key == "items" for key in keys[::2]):
            yield line, "items"
        elif keys == ("kind",) and "items" in parsed.value:
            yield line, "kind"
    if parsed.ignored_from is not None:
        yield parsed.ignored_from, None


def _find_duplicate_keys(parsed: ParsedYaml, within: Steps, offset: int) -> tuple[tuple[Steps, int], ...]:
    """Return the repeated keys of the object at `within`, each with its line in the file."""
    depth = len(within)
    return tuple((keys[depth:], offset + line + 1) for keys, line in parsed.duplicate_keys if keys[:depth] == within)


def _unwrap_lists(value: Any, within: Steps) -> Iterator[tuple[dict[str, Any], Steps]]:
    """Yield the object or, for a `List`, each of its items, with its place in the document."""
    if not isinstance(value, dict):
        return
    kind, items = value.get("kind"), value.get("items")
    if not (isinstance(kind, str) and kind.endswith("List") and isinstance(items, list)):
        yield value, within
        return
    for index, item in enumerate(items):
        if isinstance(item, dict) and "kind" not in item and kind != "List":
            # The API server leaves these two out of a typed list's items.
            item = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List"), **item}
        yield from _unwrap_lists(item, (*within, "items", index))


def _parse_json(text: str, most_nodes: int) -> list[ParsedYaml] | None:
    """Parse JSON values that follow one another. Return None if the text is not JSON, and may be flow-style YAML."""
    if text.count(",") > most_nodes:
        raise YamlError(yaml_values.TOO_MANY, 0)
    repeats: list[str] = []

    def as_mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            repeats.extend(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)
        return mapping

    decoder = json.JSONDecoder(
        object_pairs_hook=as_mapping,
        parse_float=scalars.parse_float,
        parse_int=lambda digits: scalars.round_beyond_int64(int(digits)),
        parse_constant=scalars.parse_float,
    )
    values: list[ParsedYaml] = []
    position = 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        start = position
        try:
            value, position = decoder.raw_decode(text, start)
        except RecursionError:
            raise YamlError(yaml_values.TOO_DEEP, 0) from None
        except json.JSONDecodeError as error:
            if not values or text.startswith("#", position):
                return None
            raise YamlError(error.msg, error.lineno - 1) from None
        except (ValueError, OverflowError) as error:
            raise YamlError(str(error), text.count("\n", 0, position)) from None
        repeated = _locate_json_duplicates(text, start, position, repeats) if repeats else []
        values.append(ParsedYaml(value, _count_nodes(value), repeated))
        repeats.clear()
        most_nodes -= values[-1].nodes
        if most_nodes < 0:
            raise YamlError(yaml_values.TOO_MANY, 0)
    if re.search(r"\\u[dD][89a-fA-F]", text):
        # Half a surrogate pair cannot be written out again. Go replaces it too.
        mended = (json.dumps(parsed.value, ensure_ascii=False).encode(errors="replace") for parsed in values)
        return [parsed._replace(value=json.loads(data)) for parsed, data in zip(values, mended, strict=True)]
    return values


def _locate_json_duplicates(text: str, start: int, stop: int, names: list[str]) -> list[tuple[Steps, int]]:
    """json tells no places, but nearly all JSON is YAML too. Otherwise the keys are placed at the value's start."""
    try:
        found = yaml_values.parse(text[start:stop]).duplicate_keys
    except YamlError:
        found = [((name,), 0) for name in dict.fromkeys(names)]
    lines_before = text.count("\n", 0, start)
    return [(keys, lines_before + line) for keys, line in found]


def _count_nodes(value: Any) -> int:
    """Count the values in a parsed document. Raises YamlError if it nests too deeply."""
    level, nodes = [value], 0
    for _ in range(limits.NESTING + 1):
        nodes += len(level)
        containers = [item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)]
        if not containers:
            return nodes
        level = [child for container in containers for child in container]
    raise YamlError(yaml_values.TOO_DEEP, 0)
