"""Read pins from a kustomization: its `helmCharts`, and the resources that are URLs."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from driftcheck.config.target import ChartValues
from driftcheck.errors import CheckError
from driftcheck.fetcher.kustomize_charts import read_entry_values
from driftcheck.fetcher.staging import is_remote
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.fields import Fields, field_at, list_at, text_at, texts_at
from driftcheck.manifests.readers import addresses
from driftcheck.manifests.readers.paths import chart_unit, locate_field
from driftcheck.manifests.texts import CRD_KIND
from driftcheck.manifests.units import DeployUnit, Discovery, InstallSettings, Pin
from driftcheck.model import Deployer
from driftcheck.values import decode

_SERVER_SIDE = re.compile("(ServerSideApply|Replace)=true")
_IN_RELEASE = re.compile(r"/releases/(?:download/)?([^/]+)/")
_IN_RAW = re.compile(r"^[^/]+/[^/]+/(?:refs/(?:tags|heads)/)?([^/]+)/")
_ANYWHERE = re.compile(r"(v?\d+\.\d+(?:\.\d+)?(?:-(?:rc|alpha|beta)[.\d]*\d)?)")
_FILE_URL = re.compile(r"https?://.*\.(ya?ml|json)(\?(?!ref=).*)?|https?://.*/releases/.*download/.*")


def read(applied: AppliedRepository, unit: DeployUnit) -> Iterator[Discovery]:
    """Yield a pin or unit for each chart and remote resource in a unit's kustomizations.

    Whoever applies a build updates every CRD in it, and by default deletes none. Argo CD does the same, so it is the
    default deployer.
    """
    deployer = unit.deployer or Deployer.ARGOCD_SSA
    for file in applied.staged(unit).kustomizations:
        written = applied.tree.read_mapping(file, as_text=True)
        for key in ("helmCharts", "resources", "bases", "components"):
            for index, entry in enumerate(list_at(written, key)):
                is_chart = key == "helmCharts" and isinstance(entry, dict)
                if is_chart or (isinstance(entry, str) and is_remote(entry)):
                    pin = Pin("", locate_field(applied.tree, file, (key, index, "version")), unit, unit.home, deployer)
                    found = _read_chart_entry(applied, pin, file, index) if is_chart else _resolve_remote(pin, entry)
                    yield note_crd_patches(applied, found) if isinstance(found, Pin) else found


def note_crd_patches(applied: AppliedRepository, pin: Pin) -> Pin:
    """Note on a pin that the unit's patches to CRDs are not applied.

    The usual one has Argo CD apply them server-side. That one is understood, and changes the pin's deployer.
    """
    staged = applied.staged(pin.unit)
    files = (decode(applied.tree.read(name)) for name in staged.copies.values() if name not in staged.manifests)
    patches = [text for text in (*files, *map(repr, staged.settings.values())) if CRD_KIND in text]
    if _SERVER_SIDE.search(" ".join([*patches, repr(staged.settings)])) and pin.deployer is Deployer.ARGOCD:
        pin = replace(pin, deployer=Deployer.ARGOCD_SSA)
    if any("spec" in text or not _SERVER_SIDE.search(text) for text in patches):
        return replace(pin, release=replace(pin.release, gaps=(*pin.release.gaps, "a patch for a CRD was not applied")))
    return pin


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

    release = InstallSettings(
        text_at(chart, "releaseName"),
        text_at(chart, "namespace") or text_at(settings, "namespace") or pin.unit.release.namespace,
        ChartValues(read_entry_values(chart, read), skips_crds=field_at(chart, "includeCRDs") is not True),
        api_versions=tuple(texts_at(chart, "apiVersions")),
        gaps=tuple(gaps),
    )
    pin = replace(pin, name=release.name or name, release=release)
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
    found = re.fullmatch(r"(\w+://.+?|[^/]+@.+?)(?://|(?<=\.git)(?:/|$))(.*)", url) or re.fullmatch(
        r"((?:\w+://[^/]+/|[^/:]+:)[^/]+/[^/]+)/?(.*)", url
    )
    repository, path = (found[1], found[2]) if found else (url, "")
    ref = re.search(r"(?:^|&)(?:ref|version)=([^&]*)", query)
    name = repository.removesuffix(".git").rpartition("/")[2]
    return addresses.resolve_git(replace(pin, name=name), repository, ref[1] if ref else "", path)
