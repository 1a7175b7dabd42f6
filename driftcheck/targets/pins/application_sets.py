"""The Applications that an ApplicationSet makes. What only its cluster knows stays as it is written."""

import fnmatch
import itertools
import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from driftcheck.crd import yaml_values
from driftcheck.crd.resource import Resource
from driftcheck.errors import CheckError
from driftcheck.targets.pins.applied import Applied
from driftcheck.targets.pins.fields import Fields, map_at, maps_at, merged, text_at, texts_at
from driftcheck.values import decode

Parameters = dict[str, str]
"""By their dotted names, which is how both kinds of template refer to them."""

_ACTION = re.compile(r"\{\{-?\s*(.*?)\s*-?\}\}", re.S)
_LOOKUP = re.compile(r"""\$?\.?(?P<name>[\w.\[\]/-]+)|index \.(?P<outer>[\w.]*) "?(?P<key>[\w./-]+)"?""")
_DEFAULT = re.compile(r"""(?P<lookup>\S+) *\| *default "(?P<text>[^"]*)"|default "(?P<first>[^"]*)" (?P<then>\S+)""")
_MOST = 2000


def applications(applied: Applied, resource: Resource) -> Iterator[Fields]:
    spec = map_at(resource.body, "spec")
    made = set()
    for generator in maps_at(spec, "generators"):
        own = next((map_at(each, "template") for each in generator.values() if map_at(each, "template")), {})
        template = merged(map_at(spec, "template"), _without_blanks(own))
        for parameters in _generated(applied, generator)[:_MOST]:
            body = _patched(_filled(template, parameters), _filled(text_at(spec, "templatePatch"), parameters))
            if (text := json.dumps(body)) not in made:
                made.add(text)
                yield body


def _generated(applied: Applied, generator: Fields) -> list[Parameters]:
    """A generator that needs a cluster or a service gives one set, with only its own `values`."""
    kind = next((key for key in generator if key != "selector"), "")
    fields = map_at(generator, kind)
    inner = maps_at(fields, "generators")
    if kind == "list":
        found = [_flat(element) for element in maps_at(fields, "elements")] or [{}] * ("elementsYaml" in fields)
    elif kind == "git":
        found = _from_git(applied, fields)
    elif kind == "matrix" and len(inner) == 2:
        firsts = _generated(applied, inner[0])
        pairs = (second | first for first in firsts for second in _generated(applied, _filled(inner[1], first)))
        found = list(itertools.islice(pairs, _MOST))
    elif kind == "merge" and inner:
        keys = texts_at(fields, "mergeKeys")
        found = _merged([_generated(applied, each) for each in inner], keys)
    else:
        found = [{}]
    labels = _flat(map_at(generator, "selector", "matchLabels"))
    return [
        each | _filled(_flat({"values": map_at(fields, "values")}), each)
        for each in found
        if all(each.get(key, value) == value for key, value in labels.items())
    ]


def _merged(generated: list[list[Parameters]], keys: list[str]) -> list[Parameters]:
    """Where only the cluster knows the keys, a later set may or may not match, so both outcomes count."""
    found = generated[0]
    for others in generated[1:]:
        possible = []
        for other in others:
            if all(key in other for key in keys):
                found = [each | other if all(each.get(key) == other[key] for key in keys) else each for each in found]
            else:
                possible += [each | other for each in generated[0]]
        found = (found + possible)[:_MOST]
    return found


def _from_git(applied: Applied, fields: Fields) -> list[Parameters]:
    prefix = f"{text_at(fields, 'pathParamPrefix')}.".lstrip(".")
    names = applied.tree.names("")
    directories = {
        name[: slash.start()] for name in names for slash in re.finditer("/", name) if "/." not in f"/{name}"
    }
    found = [_of_path(prefix, path) for path in _chosen(sorted(directories), maps_at(fields, "directories"), True)]
    for name in _chosen(names, maps_at(fields, "files"), False):
        try:
            content = yaml_values.parse(decode(applied.tree.read(name))).value
        except (CheckError, yaml_values.YamlError):
            content = None
        about = _of_path(prefix, posixpath.dirname(name)) | {f"{prefix}path.filename": posixpath.basename(name)}
        found += (_flat(each) | about for each in (content if isinstance(content, list) else [content or {}]))
    return found if found or applied.is_own(text_at(fields, "repoURL")) else [{}]


def _chosen(names: list[str], entries: list[Fields], is_by_level: bool) -> list[str]:
    """A directory's pattern matches level by level. In a file's, a star can pass a slash."""

    def matches(name: str, entry: Fields) -> bool:
        pattern = posixpath.normpath(text_at(entry, "path"))
        has_depth = not is_by_level or name.count("/") == pattern.count("/")
        return has_depth and any(fnmatch.fnmatchcase(name, each) for each in (pattern, pattern.replace("**/", "")))

    verdicts = ((name, {bool(entry.get("exclude")) for entry in entries if matches(name, entry)}) for name in names)
    return [name for name, excludes in verdicts if excludes == {False}]


def _of_path(prefix: str, path: str) -> Parameters:
    base = posixpath.basename(path)
    about = {"": path, ".path": path, ".basename": base, ".basenameNormalized": re.sub(r"[^\w.-]|_", "-", base).lower()}
    for index, part in enumerate(path.split("/")):
        about |= {f"[{index}]": part, f".segments.{index}": part}
    return {f"{prefix}path{key}": value for key, value in about.items()}


def _flat(value: Any, name: str = "") -> Parameters:
    if not isinstance(value, dict | list):
        return {name: value if isinstance(value, str) else json.dumps(value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {each: text for key, item in items for each, text in _flat(item, f"{name}.{key}".lstrip(".")).items()}


def _filled(value: Any, parameters: Parameters) -> Any:
    """Only an action that names a parameter is replaced. No template is run."""

    def value_of(action: re.Match[str]) -> str:
        words, otherwise = action[1], action[0]
        if default := _DEFAULT.fullmatch(words):
            words = default["lookup"] or default["then"]
            otherwise = default["text"] or default["first"] or "" if parameters else otherwise
        lookup = _LOOKUP.fullmatch(words)
        if lookup is None:
            return action[0]
        return parameters.get(lookup["name"] or f"{lookup['outer']}.{lookup['key']}".lstrip("."), otherwise)

    if isinstance(value, dict):
        return {key: _filled(item, parameters) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, parameters) for item in value]
    return _ACTION.sub(value_of, value) if isinstance(value, str) else value


def _patched(body: Fields, patch: str) -> Fields:
    """A `templatePatch` counts where it holds no logic."""
    try:
        value = yaml_values.parse(patch).value if "{{" not in patch else None
    except yaml_values.YamlError:
        value = None
    return merged(body, value) if isinstance(value, dict) else body


def _without_blanks(template: Fields) -> Fields:
    """A generator's template must have every required field, and leaves empty those that it does not set."""
    return {
        key: _without_blanks(value) if isinstance(value, dict) else value for key, value in template.items() if value
    }
