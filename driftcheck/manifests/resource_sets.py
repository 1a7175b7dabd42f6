"""Expand the Flux Operator's ResourceSets into the objects that they make, so that every reader sees those too."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import yaml

from driftcheck.apiserver.unknown import UnknownValue
from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem
from driftcheck.fetcher.tree import parse_yaml
from driftcheck.manifests.building import BuildResult
from driftcheck.manifests.go_templates import ANY_NAME, Parameters, TemplateEngine, parse_partly_known
from driftcheck.manifests.substitution import map_strings
from driftcheck.model import Steps
from driftcheck.normalizer.resource import Resource
from driftcheck.runtime.context import Runtime
from driftcheck.values import Fields, list_at, map_at, maps_at, text_at

ProviderFinder = Callable[[str, str], Resource | None]
"""Finds a ResourceSetInputProvider by its name and namespace."""

_ACTION = re.compile(r"<<(?!:)(.*?)>>", re.S)
_INPUTS = re.compile(r"""("(?:[^"\\]|\\.)*")|(?<![\w.$])inputs\b""")
_CHANGES_DOT = re.compile(r"<<-?\s*(range|with)\b")
# Braces are plain text in a ResourceSet, and must not reach the engine.
_BRACES = "driftcheckbraces"
_UNKNOWN_INPUTS = Parameters({}, frozenset({ANY_NAME}))
_SWITCH = "fluxcd.controlplane.io/reconcile"


class _BlockDumper(yaml.SafeDumper):
    """Writes text of several lines as a block, as the operator does before it fills an object in."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style="|" if "\n" in text else None)


for _kind in (str, UnknownValue):
    _BlockDumper.add_representer(_kind, _BlockDumper.represent_text)


def is_resource_set(resource: Resource) -> bool:
    return (resource.group, resource.kind) == ("fluxcd.controlplane.io", "ResourceSet")


def add_generated_objects(runtime: Runtime, built: BuildResult, find_provider: ProviderFinder) -> BuildResult:
    """Return a unit's objects together with those that its ResourceSets make."""
    resources, problems = list(built.resources), list(built.problems)
    for resource_set in filter(is_resource_set, built.resources):
        file = resource_set.document.file
        try:
            resources.extend(_expand(runtime, resource_set, find_provider))
        except CheckError as error:
            detail = f"{file}: {resource_set.label} was not read in full: {error} Try flux-operator build resourceset."
            problems.append(FileProblem(file, detail, is_fault=False))
    return built._replace(resources=tuple(resources), problems=tuple(problems))


def _expand(runtime: Runtime, resource_set: Resource, find_provider: ProviderFinder) -> Iterator[Resource]:
    """Yield a ResourceSet's objects, each at the place of its template. Of two with one name, the first counts."""
    sets = _list_inputs(resource_set, find_provider)
    templates = dict(_list_templates(map_at(resource_set.body, "spec"), ("spec",)))
    texts = {place: _convert_delimiters(_dump(template)) for place, template in templates.items()}
    # Those without an action are taken as they are, which keeps the marks on their unknown values.
    open_places = [place for place, text in texts.items() if "{{" in text or isinstance(templates[place], str)]
    filled = TemplateEngine(runtime, is_go=True, is_strict=False).fill([texts[place] for place in open_places], sets)
    seen = set()
    for outputs in filled:
        by_place = dict(zip(open_places, outputs, strict=True))
        for place, template in templates.items():
            for body in _parse_output(by_place[place]) if place in by_place else [map_at(template)]:
                document = resource_set.document._replace(body=body, within=(*resource_set.document.within, *place))
                made = replace(resource_set, document=document, patches=())
                is_disabled = text_at(body, "metadata", "annotations", _SWITCH) == "disabled"
                if not is_disabled and (made.group, made.label) not in seen:
                    seen.add((made.group, made.label))
                    yield made


def _list_inputs(resource_set: Resource, find_provider: ProviderFinder) -> list[Parameters]:
    """Return the sets of inputs. A provider that asks a service, or is not here, gives one set of unknowns."""
    spec = map_at(resource_set.body, "spec")
    if text_at(spec, "inputStrategy", "name") == "Permute":
        return [_UNKNOWN_INPUTS]
    sets = [Parameters({"inputs": inputs}) for inputs in maps_at(spec, "inputs")]
    for reference in maps_at(spec, "inputsFrom"):
        name = text_at(reference, "name")
        provider = find_provider(name, resource_set.namespace) if name else None
        given = map_at(provider and provider.body, "spec")
        is_static = given.get("type") == "Static"
        sets.append(Parameters({"inputs": map_at(given, "defaultValues")}) if is_static else _UNKNOWN_INPUTS)
    return sets or [Parameters({"inputs": {}})]


def _list_templates(holder: Any, place: Steps) -> Iterator[tuple[Steps, Fields | str]]:
    """Yield each template of a spec or of one of its steps, with its place."""
    for index, template in enumerate(list_at(holder, "resources")):
        if isinstance(template, dict):
            yield (*place, "resources", index), template
    if text := text_at(holder, "resourcesTemplate"):
        yield (*place, "resourcesTemplate"), text
    for index, step in enumerate(list_at(holder, "steps")):
        yield from _list_templates(step, (*place, "steps", index))


def _dump(template: Fields | str) -> str:
    if isinstance(template, str):
        return template
    return yaml.dump(template, Dumper=_BlockDumper, width=1 << 30, allow_unicode=True, sort_keys=False)


def _convert_delimiters(text: str) -> str:
    """Rewrite `<< inputs.x >>` as `{{ .inputs.x }}`."""
    inputs = "$.inputs" if _CHANGES_DOT.search(text) else ".inputs"

    def convert(action: re.Match[str]) -> str:
        return "{{" + _INPUTS.sub(lambda word: word[1] or inputs, action[1]) + "}}"

    return _ACTION.sub(convert, text.replace("{{", _BRACES))


def _parse_output(output: str) -> Iterator[Fields]:
    """Parse a filled-in template. A string that needs an unknown input or a Flux variable is marked as unknown."""
    for text in re.split(r"^---.*$", output, flags=re.M):
        is_open = isinstance(output, UnknownValue) and "{{" in text
        body = parse_partly_known(UnknownValue(text)) if is_open else parse_yaml("its template", text.encode())
        if is_open and body is None:
            raise CheckError("which objects it makes depends on inputs that only the cluster has.")
        if isinstance(body, dict):
            yield map_strings(body, _restore_text)


def _restore_text(text: str) -> str:
    restored = text.replace(_BRACES, "{{")
    return UnknownValue(restored) if "${" in text else restored
