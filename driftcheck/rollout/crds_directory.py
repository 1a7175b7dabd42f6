"""Rules about what does not belong in a chart's `crds/`."""

import re
from collections.abc import Iterator
from typing import Any

from driftcheck.model import Deployer, Steps
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.rollout.rollout import LocatedViolation, Rollout
from driftcheck.rules.rule import ChecklistSection, Rule, Violation
from driftcheck.values import omit_keys, quote_value

CRDS_FILE_UNUSABLE = Rule.stopping_install(
    "crds-file-unusable",
    "Helm sends each YAML and JSON file in `crds/` to the cluster as it is. It stops at one that is empty, has a "
    "template action, or is no Kubernetes object.",
    "Mend the file, or move it out of `crds/`.",
)
TEMPLATE_TEXT_IN_CRDS = Rule(
    "template-text-in-crds",
    "hazard",
    "A string in `crds/` holds a template action. Helm does not render that directory, so the braces are installed.",
    "Write the value out, or move the CRD to the templates.",
    line=ChecklistSection.INSTALL,
)
_ALWAYS_SERVED = re.compile(r"v1|(\w+|.*\.k8s\.io)/v\d+")
_HELMS_ACTION = re.compile(r"\{\{.*?(\.(Release|Values|Chart|Capabilities)\b|\b(include|template) +\")", re.S)


def check_unusable_files(rollout: Rollout) -> Iterator[LocatedViolation]:
    """Report the files in `crds/` that the deployer cannot send to a cluster."""
    rendering = rollout.chart.rendering
    if rendering is None or (rollout.is_upgrade and not rollout.ways.creates_crds):
        return
    for file in rendering.unusable:
        if not file.is_empty or rollout.install.deployer is Deployer.HELM:
            message = f"{rollout.name} fails: {file.location.file} {file.reason}. {file.cure}."
            yield Violation(CRDS_FILE_UNUSABLE, message, None, None, file.location.file), file.location


def check_foreign_objects(rollout: Rollout) -> Iterator[LocatedViolation]:
    """Warn of objects in `crds/` whose API may not be served. Those of the chart's own groups are tried on its CRDs."""
    groups = {crd.group for crd in (*rollout.chart.crds, *rollout.present.values())}
    for found in rollout.chart.rendering.beside_crds if rollout.chart.rendering else ():
        resource, api = Resource(found.document), str(found.document.body.get("apiVersion"))
        is_served = resource.group in groups or _ALWAYS_SERVED.fullmatch(api) or rollout.install.declares(resource)
        if not is_served and any(rollout.moments(found)):
            message = (
                f"{rollout.name} fails unless the cluster serves {api}: {found.location.file} holds {resource.label}. "
                "Move that out of crds/."
            )
            yield Violation(CRDS_FILE_UNUSABLE, message, None, None, found.location.file).as_hazard(), found.location


def check_template_text(crd: Crd) -> Iterator[Violation]:
    """Report Helm actions in a CRD in `crds/`. Schemas are skipped: many describe templates of the operator's own."""
    if crd.placement != "crds":
        return
    spec = omit_keys(crd.body.get("spec", {}), "versions")
    for keys, text in _find_strings({"metadata": crd.body.get("metadata"), "spec": spec}, ()):
        if _HELMS_ACTION.search(text):
            message = (
                f"Helm does not render crds/, so {keys[-1]} is installed as {quote_value(text)}. Write the value out, "
                "or move the CRD to the templates."
            )
            yield Violation(TEMPLATE_TEXT_IN_CRDS, message, None, None, text, keys=keys)


def _find_strings(value: Any, keys: Steps) -> Iterator[tuple[Steps, str]]:
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _find_strings(item, (*keys, key))
