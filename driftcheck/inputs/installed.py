"""Finds which of a cluster's CRDs are the old side of a chart: those of its Helm release, and those that no
release owns.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from driftcheck.config.target import Target
from driftcheck.errors import CheckError, join_names
from driftcheck.helm.chart_yaml import read_as_text
from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import Crd, CrdSet, HelmReleaseId
from driftcheck.runtime.files import Files

ReleaseLister = Callable[[], dict[tuple[str, str], str]]
"""Asks helm for the chart of each release."""


class InstalledRelease(NamedTuple):
    """A chart's Helm release in a cluster, its CRDs, and the cluster's other CRDs."""

    release: HelmReleaseId | None
    """None where no CRD has its marks, as with a chart that has only `crds/`."""
    own: CrdSet
    neighbours: dict[str, Crd]
    unchecked: list[Unchecked]


def find_installed(
    cluster: CrdSet, chart: CrdSet, files: Files, target: Target, releases: ReleaseLister
) -> InstalledRelease:
    """Find the chart's Helm release in a cluster, and split the cluster's CRDs into its own and the others."""
    if target.release_name:
        release = _find_named_release(cluster, target)
    else:
        release = _confirm_release(_guess_release(cluster, chart, files, target.namespace), cluster, files, releases)
    own = [
        replace(crd, placement="templates" if crd.owner else "crds")
        for crd in cluster.crds
        if (crd.owner == release if crd.owner else crd.name in chart.placements)
    ]
    names = {crd.name for crd in own}
    neighbours = {crd.name: crd for crd in cluster.crds if crd.name not in names}
    groups = {crd.group for crd in chart.crds}
    beside = {str(crd.owner) for crd in neighbours.values() if crd.owner and (crd.group in groups or not groups)}
    question = (
        f"CRDs of its API groups belong to {join_names(sorted(beside))}. If one of those is this chart's release, "
        "name it with --release-name."
    )
    if release or target.release_name or not beside:
        return InstalledRelease(release, CrdSet(own), neighbours, [])
    if not own:
        raise CheckError(f"no Helm release of this chart owns a CRD. {question}")
    detail = f"No release's CRDs were looked at, so none was seen to be deleted. {question}"
    return InstalledRelease(None, CrdSet(own), neighbours, [Unchecked("release", "", detail)])


def _find_named_release(cluster: CrdSet, target: Target) -> HelmReleaseId | None:
    owners = {crd.owner for crd in cluster.crds if crd.owner and crd.owner.name == target.release_name}
    return _require_one({each for each in owners if target.namespace in (None, each.namespace)}, "--namespace")


def _guess_release(cluster: CrdSet, chart: CrdSet, files: Files, namespace: str | None) -> HelmReleaseId | None:
    """Find the release that owns a CRD which the chart could render, unless a label says that it is of another
    chart.
    """
    texts = [data for data in files.values() if b"CustomResourceDefinition" in data]
    written = {name.decode() for data in texts for name in re.findall(rb"""name"?: *["']?([\w-]+\.[\w.-]+)""", data)}
    charts = {_read_chart_name(files, name) for name in files if name.endswith("Chart.yaml")}
    charts |= set(filter(None, map(_read_chart_label, chart.crds)))
    fitting = {
        crd.owner
        for crd in cluster.crds
        if crd.owner and namespace in (None, crd.owner.namespace)
        if (
            label in charts
            if (label := _read_chart_label(crd))
            else crd.name in written or crd.name in chart.placements
        )
    }
    return _require_one(fitting, "--release-name")


def _confirm_release(
    guess: HelmReleaseId | None, cluster: CrdSet, files: Files, releases: ReleaseLister
) -> HelmReleaseId | None:
    """Ask helm which release is the chart's, unless a label settles it.

    Two charts can define one CRD, and a chart can drop every trace of one.
    """
    owners = {crd.owner for crd in cluster.crds if crd.owner}
    if not owners or (guess and any(_read_chart_label(crd) for crd in cluster.crds if crd.owner == guess)):
        return guess
    charts = {key: _strip_version(chart) for key, chart in releases().items()}
    ours = _read_chart_name(files, "Chart.yaml")
    if guess and charts.get(guess) in (None, ours):
        return guess
    return _require_one({owner for owner in owners if charts.get(owner) == ours}, "--release-name")


def _read_chart_name(files: Files, chart_yaml: str) -> object:
    return read_as_text(chart_yaml, files[chart_yaml]).get("name")


def _read_chart_label(crd: Crd) -> str | None:
    """Return the chart's name in a CRD's `helm.sh/chart` label."""
    return _strip_version(str(crd.written_metadata("labels").get("helm.sh/chart")))


def _strip_version(chart: str) -> str | None:
    match = re.match(r"(.+?)-v?\d+\.\d+", chart)
    return match[1] if match else None


def _require_one(releases: set[HelmReleaseId], flag: str) -> HelmReleaseId | None:
    """Return the one release, if any. Several are an error that names the flag which chooses."""
    if len(releases) > 1:
        names = join_names(f"{each.name} in {each.namespace}" for each in sorted(releases))
        raise CheckError(f"several Helm releases own CRDs of this chart: {names}. Choose one with {flag}.")
    return next(iter(releases), None)


def narrow_to_groups(cluster: CrdSet, others: list[CrdSet]) -> CrdSet:
    """Keep a cluster's CRDs that are in the other side's API groups, less those of releases that have none of
    its CRDs.
    """
    groups = {crd.group for other in others for crd in other.crds}
    owners = {crd.owner for crd in cluster.crds if any(crd.name in other.placements for other in others)}
    return CrdSet([crd for crd in cluster.crds if crd.group in groups and crd.owner in {None, *owners}])
