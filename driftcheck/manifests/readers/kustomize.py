"""Read pins from a kustomization: its `helmCharts`, and the resources that are URLs."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError
from driftcheck.fetcher.kustomize_charts import read_entry_options, read_entry_values
from driftcheck.fetcher.staging import is_remote
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.field_tables import FieldTable
from driftcheck.manifests.readers import addresses
from driftcheck.manifests.readers.kustomize_patches import add_kustomize_patches
from driftcheck.manifests.readers.paths import chart_unit, locate_field
from driftcheck.manifests.units import DeployUnit, Discovery, Pin
from driftcheck.model import Deployer
from driftcheck.values import Fields, field_at, list_at, text_at, texts_at

HELM_CHART = FieldTable(
    modelled="""
        additionalValuesFiles apiVersions includeCRDs kubeVersion name namespace releaseName repo skipHooks valuesFile
        valuesInline valuesMerge version
    """,
    irrelevant="debug skipTests",
    unmodelled="devel nameTemplate",
)
"""What is known of each field in an entry of `helmCharts`."""

_IN_RELEASE = re.compile(r"/releases/(?:download/)?([^/]+)/")
_IN_RAW = re.compile(r"^[^/]+/[^/]+/(?:refs/(?:tags|heads)/)?([^/]+)/")
_ANYWHERE = re.compile(r"(v?\d+\.\d+(?:\.\d+)?(?:-(?:rc|alpha|beta)[.\d]*\d)?)")
_FILE_URL = re.compile(r"https?://.*\.(ya?ml|json)(\?(?!ref=).*)?|https?://.*/releases/.*download/.*")


def read(applied: AppliedRepository, unit: DeployUnit) -> Iterator[Discovery]:
    """Yield a pin or unit for each chart and remote resource in a unit's kustomizations.

    Whoever applies a build updates every CRD in it, and by default deletes none. Argo CD does the same, so it is the
    default deployer.
    """
    staged = applied.staged(unit)
    for file in staged.kustomizations:
        written = applied.tree.read_mapping(file, as_text=True)
        folder = staged.folders[posixpath.dirname(file)]
        for key in ("helmCharts", "resources", "bases", "components"):
            for index, entry in enumerate(list_at(written, key)):
                is_chart = key == "helmCharts" and isinstance(entry, dict)
                if not (is_chart or (isinstance(entry, str) and is_remote(entry))):
                    continue
                location = locate_field(applied.tree, file, (key, index, "version"))
                pin = Pin("", location, unit, unit.home, unit.deployer or Deployer.ARGOCD_SSA, variables=unit.variables)
                pin = add_kustomize_patches(pin, staged, folder, is_chart=is_chart)
                yield _read_chart_entry(applied, pin, file, index) if is_chart else _resolve_remote(pin, entry)


def _read_chart_entry(applied: AppliedRepository, pin: Pin, file: str, index: int) -> Discovery:
    """Turn one entry of `helmCharts` into a pin or, if its chart is in this repository, a unit."""
    tree, directory = applied.tree, posixpath.dirname(file)
    settings = tree.read_mapping(file)
    chart: Fields = list_at(settings, "helmCharts")[index]
    name, repository = text_at(chart, "name"), text_at(chart, "repo")
    version = text_at(list_at(tree.read_mapping(file, as_text=True), "helmCharts")[index], "version")
    gaps = []

    def read(reference: str) -> bytes:
        try:
            return tree.read(tree.resolve_path(directory, reference))
        except CheckError:
            gaps.append(f"its values file {reference} is not in this repository")
            return b""

    # What an Application says about Kubernetes wins over what the entry says.
    outer, options = pin.unit.release, read_entry_options(chart)
    kube_version = outer.values.options.kube_version or options.kube_version
    options = options._replace(kube_version=kube_version, post_renderers=pin.release.values.options.post_renderers)
    skips_crds = field_at(chart, "includeCRDs") is not True
    release = replace(
        pin.release,
        name=text_at(chart, "releaseName"),
        namespace=text_at(chart, "namespace") or text_at(settings, "namespace") or outer.namespace,
        values=ChartValues(read_entry_values(chart, read), skips_crds=skips_crds, options=options),
        api_versions=outer.api_versions or tuple(texts_at(chart, "apiVersions")),
        gaps=tuple(gaps),
    )
    pin = replace(pin, name=release.name or name, release=release)
    pin = pin.with_unchecked_fields(HELM_CHART.find_unchecked(chart, "helmCharts."))
    if repository:
        return addresses.resolve_chart(pin, repository, name, version)
    try:
        home = text_at(settings, "helmGlobals", "chartHome") or "charts"
        return chart_unit(applied, pin, tree.resolve_path(directory, posixpath.join(home, name)), "")
    except CheckError as error:
        return addresses.mark_unresolved(pin, str(error), name, version)


def _resolve_remote(pin: Pin, entry: str) -> Pin:
    """Point a pin at a remote resource, taking its name and version from the URL."""
    address, _, query = entry.removeprefix("git::").partition("?")
    if not _FILE_URL.fullmatch(entry):
        return _resolve_remote_base(pin, address, query)
    _, _, host, *parts = address.split("/")
    is_raw = host == "raw.githubusercontent.com"
    patterns = (_IN_RELEASE, _IN_RAW) if is_raw else (_IN_RELEASE, _ANYWHERE)
    found = next(filter(None, (pattern.search("/".join(parts)) for pattern in patterns)), None)
    # A project's CRDs are often listed one by one.
    is_one_crd = is_raw and re.search(r"crd[-_]|\w\.\w+_", "".join(parts[-1:]))
    is_project = (is_raw or "releases" in parts) and len(parts) > 2 and not is_one_crd
    name = parts[1] if is_project else re.sub(r"[-_]?v?\d+\.\d+(\.\d+)?|\.(ya?ml|json)$", "", "".join(parts[-1:]))
    return addresses.resolve_url(replace(pin, name=name or host), entry, found[1] if found else "")


def _resolve_remote_base(pin: Pin, address: str, query: str) -> Pin:
    """Point a pin at a base in git. The repository's URL ends at `//` or `.git`, or else after its owner and name."""
    url = address if "://" in address or "@" in address else f"https://{address}"
    found = re.fullmatch(r"(\w+://.+?|[^/]+@.+?)(?://|(?<=\.git)(?:/|$))(.*)", url)
    found = found or re.fullmatch(r"((?:\w+://[^/]+/|[^/:]+:)[^/]+/[^/]+)/?(.*)", url)
    repository, path = (found[1], found[2]) if found else (url, "")
    ref = re.search(r"(?:^|&)(?:ref|version)=([^&]*)", query)
    name = repository.removesuffix(".git").rpartition("/")[2]
    return addresses.resolve_git(replace(pin, name=name), repository, ref[1] if ref else "", path)
