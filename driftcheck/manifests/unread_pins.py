"""Notice where a file pins a chart or makes objects in a form that no reader takes, so that it is reported."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from driftcheck.errors import CheckError
from driftcheck.fetcher.tree import FileTree, parse_yaml
from driftcheck.manifests.api_groups import is_custom_group
from driftcheck.manifests.readers.table import READERS
from driftcheck.manifests.terraform.sources import DEPLOYING_WORDS, find_modules
from driftcheck.manifests.texts import is_named_as_data, is_prose, without_crds
from driftcheck.normalizer.documents import split_documents
from driftcheck.normalizer.yaml_values import YamlError
from driftcheck.values import Fields, decode, text_at

_BY_ENDING = {
    ".jsonnet": "jsonnet",
    ".libsonnet": "jsonnet",
    ".cue": "CUE",
    ".pkl": "Pkl",
    ".dhall": "Dhall",
    ".k": "KCL",
    ".ncl": "Nickel",
}
_BY_NAME = {
    "jsonnetfile.json": "jsonnet",
    "jsonnetfile.lock.json": "jsonnet",
    "chartfile.yaml": "Tanka's list of charts",
    "kcl.mod": "KCL",
    "fleet.yaml": "a Fleet bundle",
    "fleet.yml": "a Fleet bundle",
}
# Objects that have another deployer install something. Those of the second list bring CRDs, and hardly any object.
_DEPLOYING = (
    *("fleet.cattle.io/GitRepo", "fleet.cattle.io/HelmOp", "fleet.cattle.io/Bundle", "helm.fluxcd.io/HelmRelease"),
    *("kappctrl.k14s.io/App", "packaging.carvel.dev/PackageInstall", "configsync.gke.io/RootSync"),
    "source.toolkit.fluxcd.io/Bucket",
)
_INSTALLING_CRDS = (
    *("operators.coreos.com/Subscription", "olm.operatorframework.io/ClusterExtension"),
    *("pkg.crossplane.io/Provider", "pkg.crossplane.io/Configuration"),
)
_CHART_KEYS = ("chart", "chartName", "chart_name", "chart_ref", "helmChart", "remoteChart")
_VERSION_KEYS = ("version", "chartVersion", "chart_version", "targetRevision")
_LABEL_KEYS = ("metadata", "labels", "matchLabels", "selector", "annotations")
_HELM_CALLS = (
    "helm install",
    "helm upgrade",
    "helm template",
    "helm.v3",
    "helm.v4",
    "helm.sh/v",
    "kubernetes.core.helm",
)
_TERRAGRUNT_WORDS = ("inputs", "locals", "source", "include")
_API_VERSION = re.compile(r"apiVersion\W{1,9}([a-z0-9.-]{1,253})/v\d")


class UnreadPin(NamedTuple):
    """Something in a file that may pin a chart or make custom objects, and that is not read."""

    form: str
    """What it is, to follow "it holds"."""
    content: str
    """Differs between two commits if the pin may have changed."""
    chart: tuple[str, str] | None = None
    """The name and version, where they show. A reader may have come to this very pin by another way."""
    hides_any_object: bool = True
    """False where only the API groups that its content names can be among its objects."""
    is_unparsed: bool = False


def name_unread_form(name: str) -> str | None:
    """Return the language or tool that a file's name stands for, if it makes manifests and is not read."""
    return _BY_NAME.get(posixpath.basename(name)) or _BY_ENDING.get(posixpath.splitext(name)[1])


def find_unread_pins(tree: FileTree, name: str) -> list[UnreadPin]:
    """Return what a file holds in forms that no reader takes."""
    start = decode(tree.peek(name))
    if not start or "\0" in start or is_prose(name):
        return []
    try:
        text = decode(tree.read(name))
    except CheckError:
        return [UnreadPin("more than can be read", start)] if may_hold_pin_or_object(start) else []
    if form := name_unread_form(name):
        return [UnreadPin(form, text)]
    if _is_terragrunt_for_charts(tree, name, text):
        return [UnreadPin("settings for Terragrunt", text)]
    names_chart = "chart" in text.lower() and (is_named_as_data(name) or "apiVersion" in text)
    if not (names_chart or may_hold_pin_or_object(text)):
        return []
    if (documents := _parse_documents(name, without_crds(text))) is not None:
        return [pin for document in documents for pin in _search(document)]
    is_pin = may_hold_pin_or_object(text) or (is_named_as_data(name) and "version" in text.lower())
    # A template of a HelmRelease or an Application can lead to objects of any group.
    deploys = any(kind.partition("/")[0] in text for reader in READERS.values() for kind in reader.kinds)
    return [UnreadPin("a script or a template", text, hides_any_object=deploys, is_unparsed=True)] if is_pin else []


def _is_terragrunt_for_charts(tree: FileTree, name: str, text: str) -> bool:
    """Tell whether a file has Terragrunt's settings, and names a chart or a module here that may deploy one."""
    if not name.endswith((".hcl", ".hcl.json")) or not any(word in text for word in _TERRAGRUNT_WORDS):
        return False
    modules = (posixpath.basename(path) for path in _list_deploying_modules(tree) if path)
    return any(word in text for word in (*DEPLOYING_WORDS, *modules))


@lru_cache(maxsize=2)
def _list_deploying_modules(tree: FileTree) -> list[str]:
    return find_modules(tree, tree.files_under(""))


def _parse_documents(name: str, text: str) -> list[Any] | None:
    """Parse YAML of any shape. Return None for other text, which may be valid YAML by chance."""
    try:
        documents = [parse_yaml(name, chunk.text.encode(), as_text=True) for chunk in split_documents(text)]
    except (CheckError, YamlError):
        return None
    return documents if is_named_as_data(name) or any(text_at(each, "kind") for each in documents) else None


def may_hold_pin_or_object(text: str) -> bool:
    """Return whether a text that cannot be parsed runs helm, or has a CRD or a custom resource."""
    has_custom_api = any(map(is_custom_group, _API_VERSION.findall(text)))
    return has_custom_api or any(word in text for word in (*_HELM_CALLS, "CustomResourceDefinition"))


def _search(value: Any) -> Iterator[UnreadPin]:
    """Yield the unread pins in a parsed value, at any depth."""
    if isinstance(value, str) and any(call in value for call in _HELM_CALLS):
        yield UnreadPin("a helm command", value, hides_any_object=False)
    elif isinstance(value, list):
        yield from (pin for item in value for pin in _search(item))
    elif isinstance(value, dict):
        kind = f"{text_at(value, 'apiVersion').rpartition('/')[0]}/{text_at(value, 'kind')}"
        if any(kind in reader.kinds for reader in READERS.values()) or kind == "source.toolkit.fluxcd.io/HelmChart":
            return
        if kind in (*_DEPLOYING, *_INSTALLING_CRDS):
            yield UnreadPin(f"a {kind}", repr(value.get("spec")), hides_any_object=kind in _DEPLOYING)
        elif chart := _find_chart(value):
            yield UnreadPin(f"a pin of the chart {chart[0]}", repr(value), chart)
        else:
            yield from (pin for key, item in value.items() if key not in _LABEL_KEYS for pin in _search(item))


def _find_chart(fields: Fields) -> tuple[str, str] | None:
    """Return the name and version of the chart that a mapping names, in any of the usual ways."""
    for key in _CHART_KEYS:
        name = text_at(fields, key) or text_at(fields, key, "name")
        places = (place for each in _VERSION_KEYS for place in ((each,), (key, each)))
        if name and (version := next(filter(None, (text_at(fields, *place) for place in places)), "")):
            return name.rpartition("/")[2], version
    return None
