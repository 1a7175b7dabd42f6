"""Render a chart whose values are partly known only in the cluster, and tell whether those values can matter."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from driftcheck.apiserver.unknown import UnknownValue
from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError
from driftcheck.helm.chart_values import effective_values
from driftcheck.manifests.building import with_body
from driftcheck.manifests.substitution import map_strings
from driftcheck.manifests.units import InstallSettings
from driftcheck.normalizer.resource import Resource
from driftcheck.runtime.files import Files
from driftcheck.values import decode

STAND_IN = "driftcheck-stand-in"
"""The value that is given for one that a chart requires and only the cluster has."""

T = TypeVar("T")

_MOST_ROUNDS = 8
_ACTION = re.compile(r"\{\{.*?\}\}", re.S)
_VALUE = re.compile(r"\.Values\.([\w.]*\w)")
_COMPLAINT = re.compile(r"""\b(?:required|fail)\b[^"`]*["`]([^"`%]+)""")
_API_VERSION = re.compile(r"^[ -]*apiVersion: *(.*)", re.M)
_BUILT_IN = re.compile(
    r"""["']?((apps|batch|policy|autoscaling|(networking|rbac\.authorization|admissionregistration|storage"""
    r"""|scheduling|apiregistration)\.k8s\.io)/)?v\d\w*["']? *"""
)


def render_with_stand_ins(
    release: InstallSettings, values: ChartValues, read_files: Callable[[], Files], render: Callable[[ChartValues], T]
) -> T:
    """Call `render` with the values. If it fails while some are unknown, give the ones that it asks for a stand-in.

    `read_files` returns the chart's unpacked files. An error names the values that are not here.
    """
    gaps = [*release.gaps, *(gap for _, gap in release.unknown_keys)]
    try:
        return render(values)
    except CheckError as error:
        if not gaps:
            raise
        first = last = error
    files = read_files()
    # The schema would refuse the lack of a value, or the stand-in for it.
    values = replace(values, options=values.options._replace(skips_schema_validation=True))
    for attempt in range(_MOST_ROUNDS):
        keys = list(_find_required_keys(files, values, str(last)))
        if attempt and not keys:
            keys = [key for key, _ in release.unknown_keys if f"{key}={STAND_IN}" not in values.set]
            if not keys:
                break
        values = replace(values, set=(*values.set, *(f"{key}={STAND_IN}" for key in keys)))
        try:
            return render(values)
        except CheckError as error:
            last = error
    raise CheckError(f"It may need values that are not here: {gaps[0]}. {first}")


def _find_required_keys(files: Files, values: ChartValues, error: str) -> Iterator[str]:
    """Yield the unset values that the templates test where they fail with the words of this error."""
    given = (file for file in values.files if isinstance(file, bytes))
    known = effective_values(files, given, values.set)
    for name, data in files.items():
        prefix = "".join(f"{chart}." for chart in re.findall(r"(?:^|(?<=/))charts/([^/]+)/", name))
        actions = _ACTION.findall(decode(data)) if "templates/" in name else []
        for before, action in zip(["", *actions], actions, strict=False):
            complaint = _COMPLAINT.search(action)
            if complaint and complaint[1].strip() and complaint[1].strip().rstrip(".") in error:
                # `required` names its value, and `fail` follows the condition that does.
                paths = _VALUE.findall(re.sub(r'"[^"]*"', "", action)) or _VALUE.findall(before)
                keys = (path if path.startswith("global.") else prefix + path for path in paths)
                yield from [key for key in keys if key not in known][:1]


def mark_stand_ins(resource: Resource) -> Resource:
    """Return an object with each value that was made from a stand-in marked as unknown."""
    body = map_strings(resource.body, lambda text: UnknownValue(text) if STAND_IN in text else text)
    return with_body(resource, body)


def describe_unknown_values(release: InstallSettings, read_files: Callable[[], Files]) -> list[str]:
    """Say which of a release's unknown values may bear on its chart's CRDs or custom objects."""
    return [*release.gaps, *(gap for key, gap in release.unknown_keys if _can_shape_objects(read_files(), key))]


def _can_shape_objects(files: Files, key: str) -> bool:
    """Tell whether a value may bear on a chart's CRDs or custom objects.

    It cannot if the templates that can read it make only Kubernetes' own kinds. A helper can be used by any of them.
    """
    parts = re.split(r"(?<!\\)\.|\[", key)
    if any(name.startswith(f"charts/{parts[0]}/") for name in files) or parts[0] in ("global", "tags"):
        return True
    if re.search(rf"(alias|condition):.*\b{re.escape(parts[0])}\b", decode(files.get("Chart.yaml", b""))):
        return True
    templates = (decode(data) for name, data in files.items() if re.match(r"templates/(?!NOTES\.txt)", name))
    return any(_reads_key(text, parts) and not _has_only_built_in_kinds(text) for text in templates)


def _reads_key(template: str, parts: list[str]) -> bool:
    """Tell whether a template reads the value, or a mapping that has it."""
    paths = (path.split(".")[1:] for path in re.findall(r"\.Values((?:\.\w+)*)", template))
    return any(all(ours == theirs for ours, theirs in zip(parts, path, strict=False)) for path in paths)


def _has_only_built_in_kinds(template: str) -> bool:
    versions = _API_VERSION.findall(template)
    return bool(versions) and all(map(_BUILT_IN.fullmatch, versions))
