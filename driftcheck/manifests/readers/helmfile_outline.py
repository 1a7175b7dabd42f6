"""Read what a helmfile says without running its templates: its environments, and its releases as they are written."""

import posixpath
import re
from contextlib import suppress
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import FileTree, parse_mapping
from driftcheck.manifests.readers.helmfile_templates import find_hidden_variables
from driftcheck.model import Location
from driftcheck.normalizer.outline import ACTION
from driftcheck.values import Fields, decode, list_at, map_at, texts_at

_MARK = "<<a template>>"
_MARKS = re.compile(r"<<[^<>]*>>")
_VARIABLE_MARK = re.compile(r"<<(\$[\w$ ]+)>>")


def list_environments(tree: FileTree, file: str) -> list[str]:
    """Return the environments that a helmfile or its bases name.

    `default` counts beside others only if it is named too.
    """
    written = [read_outline(tree, file)]
    for base in texts_at(written[0], "bases"):
        with suppress(CheckError):
            written.append(read_outline(tree, tree.resolve_path(posixpath.dirname(file), base)))
    names = (name for each in written for name in map_at(each, "environments") if not _MARKS.search(name))
    return list(dict.fromkeys(names)) or ["default"]


def read_outline(tree: FileTree, file: str) -> Fields:
    """Read a helmfile with a mark in place of each action. A line that has only actions is left out."""
    try:
        text = ACTION.sub(_mark_action, decode(tree.read(file)))
    except CheckError:
        return {}
    text = re.sub(rf"^[ \t]*(?:{_MARKS.pattern}[ \t]*)+$", "", text.replace("\r\n", "\n"), flags=re.M)
    fields: Fields = {}
    for part in re.split(r"^---.*$", text, flags=re.M):
        for key, value in _parse_part(file, part):
            if isinstance(value, list):
                fields[key] = list_at(fields, key) + value
            elif isinstance(value, dict):
                fields[key] = map_at(fields, key) | value
    return fields


def find_marked_variables(value: Any) -> set[str]:
    """Return the hidden environment variables that a piece of an outline is made from."""
    return {name for names in _VARIABLE_MARK.findall(repr(value)) for name in names.split()}


def _mark_action(action: re.Match[str]) -> str:
    variables = find_hidden_variables(action[0])
    return f"<<{' '.join(sorted(variables))}>>" if variables else _MARK


def _parse_part(file: str, text: str) -> list[tuple[str, Any]]:
    """Return the top-level keys of one part, with their values. A key can come several times."""
    with suppress(CheckError):
        return list(parse_mapping(file, text.encode(), as_text=True).items())
    # Each item is read alone, so that what cannot be read in one release stops no other.
    found = []
    for key, block in re.findall(r"^(\w+):.*\n((?:(?:[ \t#-].*)?\n)*)", text + "\n", re.M):
        indent = re.search(r"^( *)[^ #\n]", block, re.M)
        items = re.split(rf"^(?= {{{len(indent[1]) if indent else 0}}}[^ #\n])", block, flags=re.M)
        found += [(key, _parse_item(file, key, item)) for item in items]
    return found


def _parse_item(file: str, key: str, item: str) -> Any:
    """Parse one item of a block or, failing that, only the lines at its own top level."""
    depth = re.match(r" *-? *", item)
    top = re.findall(rf"^[ -]{{{len(depth[0]) if depth else 0}}}\w+:.*\n", item, re.M)
    for text in (item, "".join(line for line in top if len(_MARKS.findall(line)) < 2)):
        with suppress(CheckError):
            return parse_mapping(file, f"{key}:\n{text}".encode(), as_text=True).get(key)
    return None


def locate_release(tree: FileTree, file: str, name: str) -> Location:
    """Return the line of the first `version` after the release's name, or else of that name."""
    text = decode(tree.read(file))
    start = max(text.find("releases:"), 0)
    pattern = rf"""^( *-? *)(?:\{{(?:.*, *)?)?name: *["']?{re.escape(name)}["']? *([#,}}].*)?$"""
    named = re.compile(pattern, re.M).search(text, start)
    if named is None:
        return Location(file, text.count("\n", 0, start) + 1)
    rest = re.compile(rf"^( {{{len(named[1])}}}version:| {{0,{max(len(named[1]) - 1, 0)}}}[^ #\n{{])", re.M)
    after = rest.search(text, named.end())
    return Location(file, text.count("\n", 0, after.start() if after and "version" in after[0] else named.start()) + 1)
