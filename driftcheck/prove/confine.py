"""Copy a chart so that it makes only its CRDs and its own custom resources, and is otherwise the same to helm.

A post-renderer would not do: Helm gives it neither hooks nor `crds/`.
"""

import json
import re
from collections.abc import Collection
from typing import Any

from driftcheck.errors import CheckError
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.runtime.files import Files
from driftcheck.values import omit_keys

_CRD = "apiextensions.k8s.io/CustomResourceDefinition"
_IN_CHART = r"(?:charts/[^/]+/)*"
_TEMPLATE = re.compile(_IN_CHART + r"templates/(?P<directory>(?:.*/)?)(?P<name>[^/_.][^/]*)")
_IN_CRDS = re.compile(_IN_CHART + r"crds/.*\.(?i:yaml|yml|json)")
# The values were validated by the render, and a schema may name a URL. Notes may look for what is left out here.
_LEFT_OUT = re.compile(_IN_CHART + r"(values\.schema\.json|templates/.*NOTES\.txt)")

# Each template becomes a partial, and this takes its place. Another template that includes it gets the whole text.
_WRAPPER = """\
{{- $isOwn := hasSuffix OWN .Template.Name }}
{{- $text := include (print .Template.BasePath PARTIAL) . }}
{{- if $isOwn }}{{ include "driftcheck.confine" $text }}{{ else }}{{ $text }}{{ end }}"""

_FILTER = r"""
{{- define "driftcheck.confine" }}
{{- range $text := regexSplit "(?:^|\\s*\n)---\\s*" (replace "<no value>" "" .) -1 }}
{{- $body := fromYaml (print $text "\n") }}
{{- if and (hasSuffix "List" (toString $body.kind)) (kindIs "slice" $body.items) }}
{{- range $body.items }}{{ include "driftcheck.confine" (toYaml .) }}{{ end }}
{{- else if has (print (toString $body.apiVersion | splitList "/" | first) "/" $body.kind) (list KINDS) }}
{{- if and (eq $body.kind "CustomResourceDefinition") (kindIs "map" $body.spec) }}
{{- if contains "webhook" (toJson $body.spec.conversion | lower) }}
{{- $_ := unset $body.spec "conversion" }}{{ $text = toYaml $body }}
{{- end }}
{{- end }}
{{- if kindIs "map" $body.metadata }}{{ if $body.metadata.finalizers }}
{{- $_ := unset $body.metadata "finalizers" }}{{ $text = toYaml $body }}
{{- end }}{{ end }}
---
{{ $text }}
{{ end }}
{{- end }}
{{- end }}
"""


def confine_chart(files: Files, own_kinds: Collection[str]) -> Files:
    """Return a copy of the chart that makes only CRDs and objects of `own_kinds`, with no conversion webhooks.

    `files` has its subcharts unpacked, and a kind is written `GROUP/Kind`.
    """
    kinds = {_CRD, *own_kinds}
    copy = {"templates/_driftcheck.tpl": _FILTER.replace("KINDS", " ".join(map(_quote, sorted(kinds)))).encode()}
    for path, data in files.items():
        if _LEFT_OUT.fullmatch(path):
            continue
        if template := _TEMPLATE.fullmatch(path):
            directory, name = template["directory"], template["name"]
            partial = f"_driftcheck.{name}"
            texts = {"OWN": _quote(f"/templates/{directory}{name}"), "PARTIAL": _quote(f"/{directory}{partial}")}
            copy[path] = _fill_template(_WRAPPER, texts).encode()
            copy[path.removesuffix(name) + partial] = data
        elif not _IN_CRDS.fullmatch(path):
            copy[path] = data
        elif (kept := _confine_crds_file(path, data, kinds)) is not None:
            copy[path] = kept
    return copy


def _without_webhook(body: dict[str, Any]) -> dict[str, Any]:
    spec = body.get("spec")
    if _group_kind(body) != _CRD or not isinstance(spec, dict) or "webhook" not in str(spec.get("conversion")).lower():
        return body
    return body | {"spec": omit_keys(spec, "conversion")}


def _confine_crds_file(path: str, data: bytes, kinds: set[str]) -> bytes | None:
    """Filter a file of `crds/`, or return None if nothing is left. What helm cannot apply stays, for helm to say so."""
    try:
        bodies = [document.body for document in DocumentReader().file(path, data)]
    except CheckError:
        return data
    kept = [_without_webhook(body) for body in bodies if _group_kind(body) in kinds or not _is_object(body)]
    if kept == bodies:
        return data
    return "".join(f"---\n{json.dumps(body, ensure_ascii=False)}\n" for body in kept).encode(errors="replace") or None


def _is_object(body: dict[str, Any]) -> bool:
    """Return whether a document is a whole object that a cluster could serve."""
    is_whole = all(body.get(key) for key in ("apiVersion", "kind", "metadata"))
    return is_whole and not _group_kind(body).startswith("kustomize.config.k8s.io/")


def _group_kind(body: dict[str, Any]) -> str:
    return f"{str(body.get('apiVersion')).partition('/')[0]}/{body.get('kind')}"


def _fill_template(template: str, texts: dict[str, str]) -> str:
    return re.sub("|".join(texts), lambda match: texts[match[0]], template)


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
