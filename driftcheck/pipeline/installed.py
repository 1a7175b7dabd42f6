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

Releases = Callable[[], dict[tuple[str, str], str]]
"""Asks helm for the chart of each release."""


class Installed(NamedTuple):
    release: Release | None
    """None where no CRD has its marks, as with a chart that has only `crds/`."""
    own: Bundle
    neighbours: dict[str, Crd]
    unchecked: list[Unchecked]


def installed(cluster: Bundle, chart: Bundle, files: Files, target: Target, releases: Releases) -> Installed:
    if target.release_name:
        release = _named(cluster, target)
    else:
        release = _confirmed(_fitting(cluster, chart, files, target.namespace), cluster, files, releases)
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
    charts |= set(filter(None, map(_labelled_chart, chart.crds)))
    fitting = {
        crd.owner
        for crd in cluster.crds
        if crd.owner and namespace in (None, crd.owner.namespace)
        if (label in charts if (label := _labelled_chart(crd)) else crd.name in written or crd.name in chart.placements)
    }
    return _only(fitting, "--release-name")


def _confirmed(guess: Release | None, cluster: Bundle, files: Files, releases: Releases) -> Release | None:
    """Two charts can define the same CRD, and a chart can drop every trace of one. Then only helm knows."""
    owners = {crd.owner for crd in cluster.crds if crd.owner}
    if not owners or (guess and any(_labelled_chart(crd) for crd in cluster.crds if crd.owner == guess)):
        return guess
    charts, ours = {key: _without_version(chart) for key, chart in releases().items()}, _name(files, "Chart.yaml")
    if guess and charts.get(guess) in (None, ours):
        return guess
    return _only({owner for owner in owners if charts.get(owner) == ours}, "--release-name")


def _name(files: Files, chart_yaml: str) -> object:
    return read_as_text(chart_yaml, files[chart_yaml]).get("name")


def _labelled_chart(crd: Crd) -> str | None:
    return _without_version(str(crd.written_metadata("labels").get("helm.sh/chart")))


def _without_version(chart: str) -> str | None:
    match = re.match(r"(.+?)-v?\d+\.\d+", chart)
    return match[1] if match else None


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
