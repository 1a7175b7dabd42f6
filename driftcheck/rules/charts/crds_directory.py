"""What does not belong in `crds/`."""

import re
from collections.abc import Iterator
from typing import Any

from driftcheck.crd.definition import Crd
from driftcheck.crd.resource import Resource
from driftcheck.model import Deployer, Steps
from driftcheck.rules.charts.rollout import Rollout, Said, as_warning
from driftcheck.rules.rule import Claim, Line, Rule
from driftcheck.values import show

CRDS_FILE_UNUSABLE = Rule(
    "crds-file-unusable",
    "invalid",
    "Helm sends each YAML and JSON file in `crds/` to the cluster as it is. It stops at one that is empty, has a "
    "template action, or is no Kubernetes object.",
    "Mend the file, or move it out of `crds/`.",
    line=Line.INSTALL,
)
TEMPLATE_TEXT_IN_CRDS = Rule(
    "template-text-in-crds",
    "hazard",
    "A string in `crds/` holds a template action. Helm does not render that directory, so the braces are installed.",
    "Write the value out, or move the CRD to the templates.",
    line=Line.INSTALL,
)
_ALWAYS_SERVED = re.compile(r"v1|(\w+|.*\.k8s\.io)/v\d+")
_HELMS_ACTION = re.compile(r"\{\{.*?(\.(Release|Values|Chart|Capabilities)\b|\b(include|template) +\")", re.S)


def unusable_files(rollout: Rollout) -> Iterator[Said]:
    rendering = rollout.chart.rendering
    if rendering is None or (rollout.is_upgrade and not rollout.ways.creates_crds):
        return
    for file in rendering.unusable:
        if not file.is_empty or rollout.install.deployer is Deployer.HELM:
            message = f"{rollout.name} fails: {file.location.file} {file.reason}. {file.cure}."
            yield Claim(CRDS_FILE_UNUSABLE, message, None, None, file.location.file), file.location


def foreign_objects(rollout: Rollout) -> Iterator[Said]:
    """Those of the chart's own API groups are tried on its CRDs."""
    groups = {crd.group for crd in (*rollout.chart.crds, *rollout.present.values())}
    for found in rollout.chart.rendering.beside_crds if rollout.chart.rendering else ():
        resource, api = Resource(found.document), str(found.document.body.get("apiVersion"))
        is_served = resource.group in groups or _ALWAYS_SERVED.fullmatch(api) or rollout.install.declares(resource)
        if not is_served and any(rollout.moments(found)):
            message = (
                f"{rollout.name} fails unless the cluster serves {api}: {found.location.file} holds {resource.label}. "
                "Move that out of crds/."
            )
            yield as_warning(Claim(CRDS_FILE_UNUSABLE, message, None, None, found.location.file)), found.location


def template_text(crd: Crd) -> Iterator[Claim]:
    """Schemas are passed over: many describe templates of the operator's own."""
    if crd.placement != "crds":
        return
    spec = {key: value for key, value in crd.body.get("spec", {}).items() if key != "versions"}
    for keys, text in _strings({"metadata": crd.body.get("metadata"), "spec": spec}, ()):
        if _HELMS_ACTION.search(text):
            message = (
                f"Helm does not render crds/, so {keys[-1]} is installed as {show(text)}. Write the value out, or move "
                "the CRD to the templates."
            )
            yield Claim(TEMPLATE_TEXT_IN_CRDS, message, None, None, text, keys=keys)


def _strings(value: Any, keys: Steps) -> Iterator[tuple[Steps, str]]:
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _strings(item, (*keys, key))
