"""Fill in the templates of ApplicationSets and ResourceSets. helm runs the Go ones, as it has the same functions.

An action that needs a parameter which only the cluster knows stays as it is written.
"""

import base64
import copy
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from driftcheck.apiserver.unknown import UnknownValue, is_known
from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import parse_yaml
from driftcheck.helm import render
from driftcheck.manifests.substitution import map_strings
from driftcheck.runtime.cache import digest
from driftcheck.runtime.context import Runtime
from driftcheck.values import Fields, field_at, map_texts, to_json_bytes, walk_value
from driftcheck.versions import DEFAULT_KUBE_VERSION

ANY_NAME = "*"
_STRING = r""""(?>[^"\\]|\\.)*+"|`[^`]*+`"""
_ACTION = re.compile(rf"\{{\{{(?:{_STRING}|(?!\{{\{{)[^\"`])*?\}}\}}")
_PLAIN_ACTION = re.compile(r"\{\{([^{}]*)\}\}")
_FIELD_ALONE = re.compile(r"\{\{\s*\.([\w.]+)\s*\}\}")
_LOOKUP = re.compile(rf"""{_STRING}|(index\s+)?(?<![\w)$])\$?(\.[\w.]*)(?(1)((?:\s+"[^"\\]*")*))""")
_LOGIC = re.compile(r"\{\{-?\s*(?:(?:if|else|range|with|template|block)\b|\$\w+\s*:?=)")
_ARGO_FUNCTION = re.compile(rf"{_STRING}|(?<![\w.$])(normalize|slugify)\b")
_CHART = {
    "Chart.yaml": b"apiVersion: v2\nname: application-set\nversion: 0.0.0\n",
    "templates/texts.yaml": b"""
{{- define "normalize" }}{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end }}
texts:
{{- range $job := (.Files.Get "jobs.json" | fromJson).jobs }}{{ range $job.texts }}
- "{{ tpl . $job.parameters | b64enc }}"
{{- end }}{{ end }}
""",
}


class Parameters(NamedTuple):
    """One set of parameters from an ApplicationSet's generators."""

    values: Fields
    unknown: frozenset[str] = frozenset()
    """The names at and below which only the cluster knows what `values` lacks, or `ANY_NAME`."""
    variant: str = ""
    """The labels of the clusters that it is for, where those are all that is known of them."""
    file: str = ""
    """The one that a git generator read it from."""

    def is_unknown(self, keys: Sequence[str]) -> bool:
        """Tell whether the value at this path depends on the cluster. No keys stand for all the parameters."""
        if not keys:
            return bool(self.unknown)
        value = field_at(self.values, *keys)
        if keys[0] in self.unknown:
            return not isinstance(value, str)
        return not is_known(value) or (value is None and ANY_NAME in self.unknown)


def flatten(value: Any, name: str = "") -> dict[str, str]:
    """Flatten a nested value into texts with dotted names."""
    if not isinstance(value, dict | list):
        return {name: value if isinstance(value, str) else json.dumps(value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {each: text for key, item in items for each, text in flatten(item, f"{name}.{key}".lstrip(".")).items()}


def parse_partly_known(text: UnknownValue) -> Fields | None:
    """Parse YAML in which some actions could not be filled in. A string that has one of them is an `UnknownValue`.

    Return None if the actions decide more than strings.
    """
    actions = _ACTION.findall(text)
    if any(map(_LOGIC.match, actions)):
        return None
    numbers = iter(range(len(actions)))
    try:
        value = parse_yaml("values", _ACTION.sub(lambda _: f"unfilled{next(numbers)}action", text).encode())
    except CheckError:
        return None

    def restore(masked: str) -> str:
        restored = re.sub(r"unfilled(\d+)action", lambda mask: actions[int(mask[1]) % len(actions)], masked)
        return masked if restored == masked else UnknownValue(restored)

    return map_strings(value, restore) if isinstance(value, dict) and actions else None


class TemplateEngine:
    """Fills in templates in one of Argo CD's two languages: Go's, or the plain `{{name}}`."""

    def __init__(self, runtime: Runtime, *, is_go: bool, is_strict: bool) -> None:
        """`is_strict` stands for `missingkey=error`, under which a parameter that is printed must be set."""
        self._runtime, self.is_go, self._is_strict = runtime, is_go, is_strict

    def fill(self, template: Any, sets: Sequence[Parameters]) -> list[Any]:
        """Return a copy of `template` for each set of parameters, with the actions in its keys and strings filled in.

        A string that still has an action, for want of a parameter, is an `UnknownValue`.
        """
        texts = list(dict.fromkeys(each for each in walk_value(template) if isinstance(each, str) and "{{" in each))
        fill_simply = partial(_fill_field_names, is_strict=self._is_strict) if self.is_go else _fill_plain_names
        filled = [{text: fill_simply(text, parameters) for text in texts} for parameters in sets]
        waiting = [[text for text in texts if results[text] is None] for results in filled]
        if any(waiting):
            outputs = iter(self._run_templates(list(zip(waiting, sets, strict=True))))
            for results, own, parameters in zip(filled, waiting, sets, strict=True):
                for text in own:
                    output = next(outputs)
                    is_unknown = any(action in output for action in _find_unknown_actions(text, parameters))
                    results[text] = UnknownValue(output) if is_unknown else output
        return [_replace_texts(template, results) for results in filled]

    def _run_templates(self, jobs: list[tuple[list[str], Parameters]]) -> list[str]:
        """Run each job's texts with its parameters, and return all the results in their order."""
        try:
            return self._run_helm(jobs)
        except CheckError:
            if self._is_strict:
                raise
            # helm fails on `.a.b` where there is no `a`. To Argo CD that is only another missing parameter.
            return self._run_helm([(texts, _with_parents(texts, parameters)) for texts, parameters in jobs])

    def _run_helm(self, jobs: list[tuple[list[str], Parameters]]) -> list[str]:
        prepared = [
            {"parameters": parameters.values, "texts": [_rewrite_for_helm(text, parameters) for text in texts]}
            for texts, parameters in jobs
        ]
        data = to_json_bytes({"jobs": prepared})
        chart = render.ChartPackage(digest(data), lambda: _CHART | {"jobs.json": data})
        inputs, runtime = render.RenderInputs(DEFAULT_KUBE_VERSION), self._runtime

        def run() -> list[str]:
            try:
                output = render.render(runtime.programs, chart, inputs)
            except render.RenderError as error:
                # helm first quotes the whole template, and ends with the cause.
                raise CheckError(f"a template fails: {error.words.rpartition('gotpl:')[2][-200:]}.") from None
            return [base64.b64decode(text).decode(errors="replace") for text in re.findall(rb'\n- "(.*)"', output)]

        texts: list[str] = runtime.cache.get_or_compute(render.render_key(runtime.programs, chart, inputs), run)
        return texts


def _fill_plain_names(text: str, parameters: Parameters) -> str | None:
    """Fill in each `{{name}}`. As in Argo CD, one that names no parameter stays."""
    values = flatten(parameters.values)
    filled = _PLAIN_ACTION.sub(lambda action: values.get(action[1].strip(), action[0]), text)
    return UnknownValue(filled) if parameters.unknown and "{{" in filled else filled


def _fill_field_names(text: str, parameters: Parameters, *, is_strict: bool) -> str | None:
    """Fill in a Go template that needs no engine, or return None if it needs one."""
    unknown = _find_unknown_actions(text, parameters)
    if any(_LOGIC.match(action) for action in unknown):
        return UnknownValue(text)
    fields = {action: _FIELD_ALONE.fullmatch(action) for action in set(_ACTION.findall(text)) - unknown}
    if not all(fields.values()) or "{{" in _ACTION.sub("", text):
        return None
    known = {action: field_at(parameters.values, *field[1].split(".")) for action, field in fields.items() if field}
    if is_strict and (missing := sorted(action for action, value in known.items() if value is None)):
        raise CheckError(f"a template fails: no parameter is set for {missing[0]}.")
    known = {action: "<no value>" if value is None else value for action, value in known.items()}
    if not all(isinstance(value, str) for value in known.values()):
        return None
    filled = _ACTION.sub(lambda action: str(known.get(action[0], action[0])), text)
    return UnknownValue(filled) if unknown else filled


def _find_unknown_actions(text: str, parameters: Parameters) -> set[str]:
    """Return the actions that need an unknown parameter, or `slugify`, which helm has nothing like."""
    return {
        action
        for action in _ACTION.findall(text)
        if any(map(parameters.is_unknown, _find_lookups(action))) or "slugify" in _ARGO_FUNCTION.findall(action)
    }


def _find_lookups(action: str) -> Iterator[list[str]]:
    """Yield the path of each parameter that an action reads, as `.a.b` or as `index .a "b"`."""
    for _, fields, indexes in _LOOKUP.findall(action):
        if fields:
            yield [*filter(None, fields.split(".")), *re.findall(r'"([^"]*)"', indexes)]


def _with_parents(texts: list[str], parameters: Parameters) -> Parameters:
    """Return the parameters with an empty mapping for each missing one that the texts look into."""
    values = copy.deepcopy(parameters.values)
    for action in (action for text in texts for action in _ACTION.findall(text)):
        for keys in _find_lookups(action):
            parent: Any = values
            for key in keys[:-1]:
                parent = parent.setdefault(key, {}) if isinstance(parent, dict) else None
    return parameters._replace(values=values)


def _rewrite_for_helm(text: str, parameters: Parameters) -> str:
    """Turn each unknown action into one that prints it, and Argo CD's `normalize` into a call of our template."""
    unknown = _find_unknown_actions(text, parameters)

    def rewrite(action: re.Match[str]) -> str:
        if action[0] in unknown:
            return "{{ " + json.dumps(action[0], ensure_ascii=False) + " }}"
        return _ARGO_FUNCTION.sub(lambda word: 'include "normalize"' if word[1] else word[0], action[0])

    return _ACTION.sub(rewrite, text)


def _replace_texts(template: Any, results: Mapping[str, str | None]) -> Any:
    return map_texts(template, lambda text: results.get(text, text))
