"""Read the Kubernetes objects that a root module applies with `kubernetes_manifest` or `kubectl_manifest`."""

import re
from typing import Any

from driftcheck.apiserver.unknown import UnknownValue
from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem
from driftcheck.fetcher.tree import FileTree, parse_yaml
from driftcheck.manifests.building import BuildResult
from driftcheck.manifests.substitution import map_strings
from driftcheck.manifests.terraform.functions import UNKNOWN
from driftcheck.manifests.terraform.modules import MANIFEST_TYPES, Instance, read_configuration
from driftcheck.normalizer.documents import Document
from driftcheck.normalizer.resource import Resource
from driftcheck.values import text_at, walk_value

# The readers of pins do not look into Terraform's objects.
_INSTALLING = re.compile(r"CustomResourceDefinition|HelmRelease|HelmChart|Kustomization|ResourceSet|Application(Set)?")


def build_objects(tree: FileTree, root: str) -> BuildResult:
    """Return a root module's objects, with a problem for each that cannot be known or that installs others."""
    resources, problems = [], []
    for instance in read_configuration(tree, root).instances:
        block = instance.block
        if block.type != "resource" or block.labels[0] not in MANIFEST_TYPES:
            continue
        body = _read_body(instance)
        keys = (key for each in walk_value(body) if isinstance(each, dict) for key in each)
        has_known_keys = not any(UNKNOWN in str(key) for key in keys)
        kind, api = text_at(body, "kind"), text_at(body, "apiVersion")
        if kind and has_known_keys and UNKNOWN not in kind + api and not _INSTALLING.fullmatch(kind):
            resources.append(Resource(Document(map_strings(body, _mark_unknown), block.file)))
        else:
            detail = f"{block.file}: what {'.'.join(block.labels)} applies is not read. Give it with --stored kube:."
            problems.append(FileProblem(block.file, detail, is_fault=False))
    return BuildResult(tuple(resources), tuple(dict.fromkeys(problems)))


def _read_body(instance: Instance) -> Any:
    text = text_at(instance.fields, "yaml_body")
    try:
        return parse_yaml("yaml_body", text.encode(errors="replace")) if text else instance.fields.get("manifest")
    except CheckError:
        return None


def _mark_unknown(text: str) -> str:
    return UnknownValue(text) if UNKNOWN in text else text
