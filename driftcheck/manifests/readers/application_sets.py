"""Expand an Argo CD ApplicationSet into its Applications. What only its cluster knows stays as it is written."""

import fnmatch
import itertools
import json
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from driftcheck.errors import CheckError
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.fields import Fields, map_at, maps_at, merge_values, text_at, texts_at
from driftcheck.normalizer import yaml_values
from driftcheck.normalizer.resource import Resource
from driftcheck.values import decode

Parameters = dict[str, str]
"""By their dotted names, which is how both kinds of template refer to them."""

_ACTION = re.compile(r"\{\{-?\s*(.*?)\s*-?\}\}", re.S)
_LOOKUP = re.compile(r"""\$?\.?(?P<name>[\w.\[\]/-]+)|index \.(?P<outer>[\w.]*) "?(?P<key>[\w./-]+)"?""")
_WORD = re.compile(r""""[^"]*"|[^\s"]+""")
_FUNCTIONS: dict[str, Callable[..., str]] = {
    "default": lambda other, text: text or other,
    "lower": str.lower,
    "upper": str.upper,
    "trim": str.strip,
    "toString": str,
    "quote": json.dumps,
    "base": posixpath.basename,
    "dir": posixpath.dirname,
    "normalize": lambda text: re.sub(r"[^a-z0-9.-]", "-", text.lower()).strip("-."),
    "replace": lambda old, new, text: text.replace(old, new),
    "trimPrefix": lambda prefix, text: text.removeprefix(prefix),
    "trimSuffix": lambda suffix, text: text.removesuffix(suffix),
}
_MOST = 2000
# No template can name these two parameters.
_VARIANT, _FILE = " variant", " file"


class GeneratedApplication(NamedTuple):
    """One Application that an ApplicationSet generates."""

    body: Fields
    variant: str
    """The labels of the clusters that it is for, where those are all that is known of them."""
    file: str
    """The one that a git generator took its parameters from."""


def expand_application_set(applied: AppliedRepository, resource: Resource) -> Iterator[GeneratedApplication]:
    """Yield the distinct Applications that an ApplicationSet generates."""
    spec = map_at(resource.body, "spec")
    made = set()
    for generator in maps_at(spec, "generators"):
        own = next((map_at(each, "template") for each in generator.values() if map_at(each, "template")), {})
        template = merge_values(map_at(spec, "template"), _without_blanks(own))
        for parameters in _run_generator(applied, generator)[:_MOST]:
            body = _apply_template_patch(
                _fill_template(template, parameters), _fill_template(text_at(spec, "templatePatch"), parameters)
            )
            variant = parameters.get(_VARIANT, "")
            if (text := json.dumps([body, variant])) not in made:
                made.add(text)
                yield GeneratedApplication(body, variant, parameters.get(_FILE, ""))


def _run_generator(applied: AppliedRepository, generator: Fields) -> list[Parameters]:
    """Return a generator's sets of parameters. One that needs a cluster or a service gives one set, of its `values`."""
    kind = next((key for key in generator if key != "selector"), "")
    fields = map_at(generator, kind)
    inner = maps_at(fields, "generators")
    if kind == "list":
        found = [_flatten(element) for element in maps_at(fields, "elements")] or [{}] * ("elementsYaml" in fields)
    elif kind == "git":
        found = _run_git_generator(applied, fields)
    elif kind == "matrix" and len(inner) == 2:
        firsts = _run_generator(applied, inner[0])
        pairs = (
            second | first for first in firsts for second in _run_generator(applied, _fill_template(inner[1], first))
        )
        found = list(itertools.islice(pairs, _MOST))
    elif kind == "merge" and inner:
        keys = texts_at(fields, "mergeKeys")
        found = _merge_parameters([_run_generator(applied, each) for each in inner], keys)
    else:
        found = [{}]
    if kind == "clusters" and (chosen := _flatten(map_at(fields, "selector", "matchLabels"))):
        found = [{_VARIANT: ",".join(f"{key}={value}" for key, value in chosen.items())}]
        found[0] |= {f"metadata.labels.{key}": value for key, value in chosen.items()}
    labels = _flatten(map_at(generator, "selector", "matchLabels"))
    return [
        each | _fill_template(_flatten({"values": map_at(fields, "values")}), each)
        for each in found
        if all(each.get(key, value) == value for key, value in labels.items())
    ]


def _merge_parameters(generated: list[list[Parameters]], keys: list[str]) -> list[Parameters]:
    """Combine the sets of a merge generator.

    Where only the cluster knows the keys, a later set may or may not match, so both outcomes count.
    """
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


def _run_git_generator(applied: AppliedRepository, fields: Fields) -> list[Parameters]:
    """Return a git generator's parameters for each matching directory and file of this repository."""
    prefix = f"{text_at(fields, 'pathParamPrefix')}.".lstrip(".")
    names = applied.tree.files_under("")
    directories = {
        name[: slash.start()] for name in names for slash in re.finditer("/", name) if "/." not in f"/{name}"
    }
    found = [
        _path_parameters(prefix, path)
        for path in _match_paths(sorted(directories), maps_at(fields, "directories"), True)
    ]
    for name in _match_paths(names, maps_at(fields, "files"), False):
        try:
            content = yaml_values.parse(decode(applied.tree.read(name))).value
        except (CheckError, yaml_values.YamlError):
            content = None
        about = _path_parameters(prefix, posixpath.dirname(name)) | {
            f"{prefix}path.filename": posixpath.basename(name),
            _FILE: name,
        }
        found += (_flatten(each) | about for each in (content if isinstance(content, list) else [content or {}]))
    return found if found or applied.is_own_url(text_at(fields, "repoURL")) else [{}]


def _match_paths(names: list[str], entries: list[Fields], is_by_level: bool) -> list[str]:
    """Return the paths that a git generator includes and does not exclude.

    A directory's pattern matches level by level. In a file's, a star can match a slash.
    """

    def matches(name: str, entry: Fields) -> bool:
        pattern = posixpath.normpath(text_at(entry, "path"))
        has_depth = not is_by_level or name.count("/") == pattern.count("/")
        return has_depth and any(fnmatch.fnmatchcase(name, each) for each in (pattern, pattern.replace("**/", "")))

    verdicts = ((name, {bool(entry.get("exclude")) for entry in entries if matches(name, entry)}) for name in names)
    return [name for name, excludes in verdicts if excludes == {False}]


def _path_parameters(prefix: str, path: str) -> Parameters:
    base = posixpath.basename(path)
    about = {"": path, ".path": path, ".basename": base, ".basenameNormalized": _FUNCTIONS["normalize"](base)}
    for index, part in enumerate(path.split("/")):
        about |= {f"[{index}]": part, f".segments.{index}": part}
    return {f"{prefix}path{key}": value for key, value in about.items()}


def _flatten(value: Any, name: str = "") -> Parameters:
    """Flatten a nested value into parameters with dotted names."""
    if not isinstance(value, dict | list):
        return {name: value if isinstance(value, str) else json.dumps(value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {each: text for key, item in items for each, text in _flatten(item, f"{name}.{key}".lstrip(".")).items()}


def _fill_template(value: Any, parameters: Parameters) -> Any:
    """Replace each action that names a parameter, perhaps through plain functions. No template is run."""

    def value_of(action: re.Match[str]) -> str:
        value = _evaluate_action(action[1], parameters)
        return action[0] if value is None else value

    if isinstance(value, dict):
        return {key: _fill_template(item, parameters) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill_template(item, parameters) for item in value]
    return _ACTION.sub(value_of, value) if isinstance(value, str) else value


def _evaluate_action(code: str, parameters: Parameters) -> str | None:
    """Evaluate the pipeline in one template action, or return None if its value is not known."""
    # A parameter that is not set takes its default, unless only the cluster can say whether it is set.
    has_default = "default " in code and bool(parameters) and "metadata." not in code

    def argument(word: str) -> str | None:
        if word.startswith('"'):
            return word[1:-1]
        lookup = _LOOKUP.fullmatch(word)
        name = lookup and (lookup["name"] or f"{lookup['outer']}.{lookup['key']}".lstrip("."))
        return parameters.get(name, "" if has_default else None) if name else None

    piped: list[str | None] = []
    for command in map(str.strip, code.split("|")):
        function, *words = _WORD.findall(command) or [""]
        if function not in _FUNCTIONS or not (words or piped):
            piped = [None if piped else argument(command)]
            continue
        arguments = [*map(argument, words), *piped]
        try:
            piped = [None if None in arguments else _FUNCTIONS[function](*arguments)]
        except TypeError:
            return None
    return piped[0]


def _apply_template_patch(body: Fields, patch: str) -> Fields:
    """Merge a `templatePatch` into an Application, unless it holds logic."""
    try:
        value = yaml_values.parse(patch).value if "{{" not in patch else None
    except yaml_values.YamlError:
        value = None
    return merge_values(body, value) if isinstance(value, dict) else body


def _without_blanks(template: Fields) -> Fields:
    """Drop a template's empty fields. A generator's must have every required field, and leaves unset ones empty."""
    return {
        key: _without_blanks(value) if isinstance(value, dict) else value for key, value in template.items() if value
    }
