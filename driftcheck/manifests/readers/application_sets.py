"""Expand an Argo CD ApplicationSet into its Applications. What only its cluster knows stays as it is written."""

import fnmatch
import itertools
import json
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from driftcheck.apiserver.unknown import UnknownValue
from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import parse_yaml
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.field_tables import UncheckedField, name_unchecked
from driftcheck.manifests.go_templates import ANY_NAME, Parameters, TemplateEngine, flatten
from driftcheck.manifests.readers import argocd_fields
from driftcheck.normalizer.resource import Resource
from driftcheck.runtime.files import is_hidden
from driftcheck.values import Fields, map_at, maps_at, merge_patch, merge_values, omit_keys, text_at, texts_at

_MOST_APPLICATIONS = 10_000
_CLUSTER_PARAMETERS = frozenset({"name", "nameNormalized", "server", "project", "metadata"})
_UNKNOWN = Parameters({}, frozenset({ANY_NAME}))


class Application(NamedTuple):
    """An Application, as it is written or as an ApplicationSet generates it."""

    body: Fields
    variant: str = ""
    """The labels of the clusters that it is for, where those are all that is known of them."""
    file: str = ""
    """The one that a git generator took its parameters from."""
    unchecked_fields: tuple[UncheckedField, ...] = ()
    """Those of its ApplicationSet."""


def expand_application_set(applied: AppliedRepository, resource: Resource) -> Iterator[Application]:
    """Yield the distinct Applications that an ApplicationSet generates. Raise CheckError where Argo CD would fail."""
    spec = map_at(resource.body, "spec")
    is_strict = "missingkey=error" in texts_at(spec, "goTemplateOptions")
    engine = TemplateEngine(applied.runtime, is_go=spec.get("goTemplate") is True, is_strict=is_strict)
    own_fields = argocd_fields.APPLICATION_SET.find_unchecked(spec, "ApplicationSet spec.")
    unchecked = (*own_fields, *_find_unchecked_in_generators(spec))
    made = set()
    for generator in maps_at(spec, "generators"):
        own = next((map_at(each, "template") for each in generator.values() if map_at(each, "template")), {})
        template = merge_values(map_at(spec, "template"), _without_blanks(own))
        sets = _Generators(applied, engine).run(generator)
        filled = engine.fill([template, text_at(spec, "templatePatch")], sets)
        for parameters, (body, patch) in zip(sets, filled, strict=True):
            unpatched = Application(body, parameters.variant, parameters.file, unchecked)
            application = _apply_template_patch(unpatched, patch)
            if (text := json.dumps([application.body, application.variant])) not in made:
                made.add(text)
                yield application


def _find_unchecked_in_generators(holder: Fields) -> Iterator[UncheckedField]:
    for generator in maps_at(holder, "generators"):
        yield from argocd_fields.GENERATOR.find_unchecked(generator, "ApplicationSet spec.generators.")
        for kind in ("matrix", "merge"):
            yield from _find_unchecked_in_generators(map_at(generator, kind))


def _apply_template_patch(application: Application, patch: str) -> Application:
    """Merge a filled-in `templatePatch` into an Application, or list it as not checked if it depends on the cluster."""
    if isinstance(patch, UnknownValue):
        field = name_unchecked("ApplicationSet spec.templatePatch", patch)
        return application._replace(unchecked_fields=(*application.unchecked_fields, field))
    return application._replace(body=merge_patch(application.body, map_at(parse_yaml("templatePatch", patch.encode()))))


class _Generators:
    """Runs the generators of one ApplicationSet."""

    def __init__(self, applied: AppliedRepository, engine: TemplateEngine) -> None:
        self._applied, self._engine = applied, engine

    def run(self, generator: Fields) -> list[Parameters]:
        """Return a generator's sets of parameters. One that asks a cluster or a service gives one, of unknowns."""
        kind = next((key for key in generator if key != "selector"), "")
        fields = map_at(generator, kind)
        found = list(itertools.islice(self._generate(kind, fields), _MOST_APPLICATIONS + 1))
        if len(found) > _MOST_APPLICATIONS:
            raise CheckError(f"it generates more than the limit of {_MOST_APPLICATIONS:,} Applications. Split it.")
        if values := map_at(fields, "values"):
            filled = zip(found, self._engine.fill(values, found), strict=True)
            found = [each._replace(values=merge_values(each.values, {"values": own})) for each, own in filled]
        return [each for each in found if _may_be_selected(each, map_at(generator, "selector"))]

    def _generate(self, kind: str, fields: Fields) -> Iterator[Parameters]:
        """Yield the parameters that one generator makes. One that is not modelled makes unknown ones."""
        inner = maps_at(fields, "generators")
        if kind == "list":
            yield from _list_elements(fields)
        elif kind == "git":
            yield from self._read_git(fields)
        elif kind == "clusters":
            yield _describe_clusters(fields)
        elif kind == "matrix" and len(inner) == 2:
            yield from self._multiply(*inner)
        elif kind == "merge" and inner:
            yield from _merge_parameters(list(map(self.run, inner)), texts_at(fields, "mergeKeys"))
        else:
            yield _UNKNOWN

    def _multiply(self, first: Fields, second: Fields) -> Iterator[Parameters]:
        """Yield the sets of a matrix generator, whose second generator can use the parameters of the first."""
        firsts = self.run(first)
        kind = next((key for key in second if key != "selector"), "")
        fields = map_at(second, kind)
        # Its `values` can also use its own parameters, so they are filled in last, from both.
        values = map_at(fields, "values")
        second = second | {kind: omit_keys(fields, "values")}
        seconds: dict[str, list[Parameters]] = {}
        for outer, generator in zip(firsts, self._engine.fill(second, firsts), strict=True):
            if (text := json.dumps(generator)) not in seconds:
                seconds[text] = self.run(generator)
            combined = [_combine(inner, outer) for inner in seconds[text]]
            for each, own in zip(combined, self._engine.fill(values, combined), strict=True):
                yield _combine(Parameters({"values": own}), each) if own else each

    def _read_git(self, fields: Fields) -> list[Parameters]:
        """Return a git generator's parameters for each matching directory and file of this repository."""
        tree, prefix = self._applied.tree, text_at(fields, "pathParamPrefix")
        names = tree.files_under("")
        visible = (name for name in names if not is_hidden(name))
        directories = {name[: slash.start()] for name in visible for slash in re.finditer("/", name)}
        matched = _match_paths(sorted(directories), maps_at(fields, "directories"), is_by_level=True)
        found = [Parameters(self._describe_path(prefix, path, "")) for path in matched]
        for name in _match_paths(names, maps_at(fields, "files"), is_by_level=False):
            content = parse_yaml(name, tree.read(name))
            about = self._describe_path(prefix, *posixpath.split(name))
            entries = maps_at(content) if isinstance(content, list) else [map_at(content)]
            found += (Parameters(entry | about, file=name) for entry in entries)
        return found if found or self._applied.is_own_url(text_at(fields, "repoURL")) else [_UNKNOWN]

    def _describe_path(self, prefix: str, path: str, file: str) -> Fields:
        """Return the parameters that describe a directory or a file, which differ between the two languages."""
        path = path or "."
        names = {"basename": posixpath.basename(path)} | ({"filename": file} if file else {})
        names |= {f"{key}Normalized": re.sub(r"[^a-z0-9.-]", "-", names[key].lower()).strip("-.") for key in names}
        about: Fields
        if self._engine.is_go:
            about = {"path": {"path": path, "segments": path.split("/"), **names}}
        else:
            about = {"path": path} | {f"path.{key}": name for key, name in names.items()}
            about |= {f"path[{index}]": part for index, part in enumerate(path.split("/"))}
        return {prefix: about} if prefix else about


def _list_elements(fields: Fields) -> Iterator[Parameters]:
    yield from map(Parameters, maps_at(fields, "elements"))
    if isinstance(fields.get("elementsYaml"), UnknownValue):
        yield _UNKNOWN
    else:
        yield from map(Parameters, maps_at(parse_yaml("elementsYaml", text_at(fields, "elementsYaml").encode())))


def _describe_clusters(fields: Fields) -> Parameters:
    """Return one set that stands for all the clusters that a generator selects."""
    if fields.get("flatList"):
        return Parameters({}, frozenset({"clusters"}))
    labels = flatten(map_at(fields, "selector", "matchLabels"))
    variant = ",".join(f"{key}={value}" for key, value in labels.items())
    return Parameters({"metadata": {"labels": labels}}, _CLUSTER_PARAMETERS, variant)


def _combine(lower: Parameters, higher: Parameters) -> Parameters:
    """Merge two sets of a generator's parameters. The second wins."""
    values, unknown = merge_values(lower.values, higher.values), lower.unknown | higher.unknown
    return Parameters(values, unknown, higher.variant or lower.variant, higher.file or lower.file)


def _merge_parameters(generated: list[list[Parameters]], keys: list[str]) -> Iterator[Parameters]:
    """Combine the sets of a merge generator.

    Where only the cluster knows the keys, a later set may or may not match, so both outcomes count.
    """

    def identify(parameters: Parameters) -> tuple[str, ...] | None:
        flat = flatten(parameters.values)
        is_known = not parameters.unknown or all(key in flat for key in keys)
        return tuple(flat.get(key, "") for key in keys) if is_known else None

    later = [{identify(each): each for each in sets} for sets in generated[1:]]
    others = [each for sets in generated[1:] for each in sets]
    open_others = [each for each in others if identify(each) is None]
    for merged in generated[0]:
        identity = identify(merged)
        for by_identity in later:
            if identity is not None and identity in by_identity:
                merged = _combine(merged, by_identity[identity])
        yield merged
        yield from (_combine(merged, other) for other in (others if identity is None else open_others))


def _may_be_selected(parameters: Parameters, selector: Fields) -> bool:
    """Tell whether a generator's `selector` keeps a set of parameters, or may for all that is known of it."""
    wanted = flatten(map_at(selector, "matchLabels"))
    conditions = [{"key": key, "operator": "In", "values": [value]} for key, value in wanted.items()]
    conditions += maps_at(selector, "matchExpressions")
    flat = flatten(parameters.values) if conditions else {}
    for condition in conditions:
        key, operator = text_at(condition, "key"), text_at(condition, "operator")
        is_met = flat.get(key) in texts_at(condition, "values") if operator in ("In", "NotIn") else key in flat
        if is_met == (operator in ("NotIn", "DoesNotExist")) and not parameters.is_unknown(key.split(".", 2)):
            return False
    return True


def _match_paths(names: list[str], entries: list[Fields], *, is_by_level: bool) -> list[str]:
    """Return the paths that a git generator includes and does not exclude.

    A directory's pattern matches level by level. In a file's, a star can match a slash.
    """

    def matches(name: str, entry: Fields) -> bool:
        pattern = posixpath.normpath(text_at(entry, "path"))
        has_depth = not is_by_level or name.count("/") == pattern.count("/")
        return has_depth and any(fnmatch.fnmatchcase(name, each) for each in (pattern, pattern.replace("**/", "")))

    verdicts = ((name, {bool(entry.get("exclude")) for entry in entries if matches(name, entry)}) for name in names)
    return [name for name, excludes in verdicts if excludes == {False}]


def _without_blanks(template: Fields) -> Fields:
    """Drop a template's empty fields. A generator's must have every required field, and leaves unset ones empty."""
    filled = {key: value for key, value in template.items() if value}
    return {key: _without_blanks(value) if isinstance(value, dict) else value for key, value in filled.items()}
