"""Render a chart as it would render in a cluster that holds certain objects.

`helm template` has flags for the API versions and for an upgrade, but its `lookup` finds nothing and its revision is 1.
So those two are replaced in a copy of the templates.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.helm.render import ChartPackage
from driftcheck.helm.templates import ACTION, STRING, may_be_rendered
from driftcheck.normalizer.definition import MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE, Crd, HelmReleaseId
from driftcheck.runtime.cache import digest
from driftcheck.runtime.files import Files
from driftcheck.values import merge_values, omit_keys

_TOKEN = re.compile(rb"/\*.*?\*/|%b|-?\}\}$|[\w.$]+|." % STRING, re.S)
_REVISION = re.compile(rb"([\w.$]*\.Release|\$\w+)?\.Revision")
_LOOKUP = b"""{{- define "driftcheck.lookup" -}}
{{- $found := list -}}
{{- range fromJsonArray %b -}}
{{- if and (eq .apiVersion (index $ 0)) (eq .kind (index $ 1)) (has (index $ 3) (list "" .metadata.name)) -}}
{{- if or (not .metadata.namespace) (has (index $ 2) (list "" .metadata.namespace)) -}}
{{- $found = append $found . -}}
{{- end -}}{{- end -}}{{- end -}}
{{- if index $ 3 }}{{ first $found | default dict | toJson }}{{ else }}{{ dict "items" $found | toJson }}{{ end -}}
{{- end -}}
"""


def served_api_versions(crds: Iterable[Crd]) -> Iterator[str]:
    """Yield what these CRDs add to `.Capabilities.APIVersions`: GROUP/VERSION and GROUP/VERSION/KIND."""
    for crd in crds:
        for version in nodes.served_versions(crd.spec):
            yield from (f"{crd.group}/{version}", f"{crd.group}/{version}/{crd.spec['names'].get('kind')}")


def as_lookup_result(crd: Crd, release: HelmReleaseId) -> dict[str, Any]:
    """Return an installed CRD as `lookup` would give it: with a status and, for a template, Helm's ownership marks."""
    spec = crd.body.get("spec", {})
    status = {
        "acceptedNames": spec.get("names"),
        "storedVersions": [nodes.storage_version(crd.spec)],
        "conditions": [{"type": name, "status": "True"} for name in ("NamesAccepted", "Established")],
    }
    body = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": omit_keys(crd.body.get("metadata", {}), "namespace"),
        "spec": spec,
        "status": status | {key: value for key, value in crd.body.get("status", {}).items() if value},
    }
    return mark_owned(body, release) if crd.placement == "templates" else body


def mark_owned(body: dict[str, Any], release: HelmReleaseId) -> dict[str, Any]:
    """Return an object with the label and annotations that Helm puts on what a release owns."""
    marks = {
        "labels": {MANAGED_BY: "Helm"},
        "annotations": {RELEASE_NAME: release.name, RELEASE_NAMESPACE: release.namespace},
    }
    return merge_values(body, {"metadata": marks})


def with_lookups(chart: ChartPackage, files: Files, objects: list[dict[str, Any]], *, is_upgrade: bool) -> ChartPackage:
    """Return a copy of the chart whose `lookup` finds `objects`. `files` has its subcharts unpacked."""

    def rewrite_file(data: bytes) -> bytes:
        if b"lookup" not in data and b".Revision" not in data:
            return data
        return ACTION.sub(lambda action: b"".join(_rewrite_action(action[0], is_upgrade=is_upgrade)), data)

    changed = {name: rewrite_file(data) for name, data in files.items() if may_be_rendered(name, data)}
    if changed.items() <= files.items():
        return chart
    helper = _LOOKUP % json.dumps(json.dumps(objects)).encode()
    added = changed | {"templates/_driftcheck.tpl": helper}
    return ChartPackage(f"{chart.key} {digest(helper)}", lambda: files | added)


def _rewrite_action(action: bytes, *, is_upgrade: bool) -> Iterator[bytes]:
    """Yield the tokens of a template action, with `lookup` replaced and, for an upgrade, the revision set to 2.

    `lookup A B C D` becomes `list A B C D`, piped through our helper and `fromJson`. That fits wherever a pipeline
    does.
    """
    depth = 0
    open_calls: list[int] = []
    for token in _TOKEN.findall(action):
        if open_calls[-1:] == [depth] and token in (b")", b"|", b"}}", b"-}}"):
            open_calls.pop()
            yield b" | include `driftcheck.lookup` | fromJson "
        depth += (token == b"(") - (token == b")")
        if token == b"lookup":
            open_calls.append(depth)
            yield b"list"
        else:
            yield b"2" if is_upgrade and _REVISION.fullmatch(token) else token
