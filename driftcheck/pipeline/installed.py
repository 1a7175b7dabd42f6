"""Which of a cluster's CRDs are the old side of a chart: those of its Helm release, and those that no release owns."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from driftcheck.crd.definition import Bundle, Crd, Release
from driftcheck.errors import CheckError, listing
from driftcheck.helm.chart_yaml import read_as_text
from driftcheck.model import Unchecked
from driftcheck.runtime.files import Files
from driftcheck.targets.target import Target


class Installed(NamedTuple):
    release: Release | None
    """None where no CRD has its marks, as with a chart that has only `crds/`."""
    own: Bundle
    neighbours: dict[str, Crd]
    unchecked: list[Unchecked]


def installed(
    cluster: Bundle, chart: Bundle, files: Files, target: Target, chart_of: Callable[[str, str], str | None]
) -> Installed:
    """`chart_of` asks the cluster which chart the release of a namespace and a name is of."""
    if target.release_name:
        release = _named(cluster, target)
    else:
        release = _fitting(cluster, chart, files, target.namespace)
        # A chart of CRDs and its operator's chart can have the same ones, and the marks do not tell them apart.
        is_labelled = any(_chart_label(crd) for crd in cluster.crds if crd.owner == release)
        if release and not is_labelled and chart_of(*release) not in (None, _name(files, "Chart.yaml")):
            release = None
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
        f"CRDs of its API groups belong to {listing(sorted(beside))}. If one of those is this chart's release, name it "
        "with --release-name."
    )
    if release or target.release_name or not beside:
        return Installed(release, Bundle(own), neighbours, [])
    if not own:
        raise CheckError(f"no Helm release of this chart owns a CRD. {question}")
    detail = f"No release's CRDs were looked at, so none was seen to be deleted. {question}"
    return Installed(None, Bundle(own), neighbours, [Unchecked("release", "", detail)])


def _named(cluster: Bundle, target: Target) -> Release | None:
    owners = {crd.owner for crd in cluster.crds if crd.owner and crd.owner.name == target.release_name}
    return _only({each for each in owners if target.namespace in (None, each.namespace)}, "--namespace")


def _fitting(cluster: Bundle, chart: Bundle, files: Files, namespace: str | None) -> Release | None:
    """It owns a CRD that the chart renders or could render, unless a label says that it is of another chart."""
    texts = [data for data in files.values() if b"CustomResourceDefinition" in data]
    written = {name.decode() for data in texts for name in re.findall(rb"""name"?: *["']?([\w-]+\.[\w.-]+)""", data)}
    charts = {_name(files, name) for name in files if name.endswith("Chart.yaml")}
    charts |= {match[1] for crd in chart.crds if (match := _chart_label(crd))}
    fitting = {
        crd.owner
        for crd in cluster.crds
        if crd.owner and namespace in (None, crd.owner.namespace)
        if (label[1] in charts if (label := _chart_label(crd)) else crd.name in written or crd.name in chart.placements)
    }
    return _only(fitting, "--release-name")


def _name(files: Files, chart_yaml: str) -> object:
    return read_as_text(chart_yaml, files[chart_yaml]).get("name")


def _chart_label(crd: Crd) -> re.Match[str] | None:
    return re.match(r"(.+?)-v?\d+\.\d+", str(crd.written_metadata("labels").get("helm.sh/chart")))


def _only(releases: set[Release], flag: str) -> Release | None:
    if len(releases) > 1:
        names = listing(f"{each.name} in {each.namespace}" for each in sorted(releases))
        raise CheckError(f"several Helm releases own CRDs of this chart: {names}. Choose one with {flag}.")
    return next(iter(releases), None)


def within_groups(cluster: Bundle, others: list[Bundle]) -> Bundle:
    """Where no chart is upgraded: the other side's API groups, less the releases that have none of its CRDs."""
    groups = {crd.group for other in others for crd in other.crds}
    owners = {crd.owner for crd in cluster.crds if any(crd.name in other.placements for other in others)}
    return Bundle([crd for crd in cluster.crds if crd.group in groups and crd.owner in {None, *owners}])
