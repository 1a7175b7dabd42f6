"""Finds the CRDs and custom objects that an installed chart ships, and compares each CRD with the live one."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import value_at, version_of
from driftcheck.audit.cluster import LiveCluster, strip_schemas
from driftcheck.differ.crds import CONVERSION_STRATEGY_CHANGED, compare
from driftcheck.errors import CheckError
from driftcheck.helm.release_record import CorruptRecordError, ReleaseRecord
from driftcheck.helm.rendered_crds import crds_from_render
from driftcheck.inputs.release_records import describe_corrupt_record
from driftcheck.model import Side, Unchecked
from driftcheck.normalizer.definition import Crd, CrdSet, HelmReleaseId
from driftcheck.normalizer.documents import DocumentReader
from driftcheck.rules.rule import DiffContext, Violation
from driftcheck.runtime.files import Files
from driftcheck.values import json_equal, list_at

_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")


class ShippedCrd(NamedTuple):
    """A chart's copy of a CRD, and how the live CRD differs from it."""

    crd: Crd
    violations: list[Violation]
    is_whole: bool
    """False where its schemas equal the live CRD's, and were dropped to save memory."""


class UnreadChart(NamedTuple):
    """A chart, or a part of one, that was not read and may ship a CRD."""

    release: str | None
    """Its release's name, if that has a result of its own."""
    gap: Unchecked
    """Why it was not read."""
    crds: set[str] | None = None
    """The CRDs that it ships, if their names are known."""


@dataclass
class InstalledChart:
    """An installed chart: a Helm release or an Argo CD Application."""

    name: str
    chart: Side | None = None
    helm_id: HelmReleaseId | None = None
    crds: dict[str, ShippedCrd] = field(default_factory=dict)
    objects: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many custom objects its last manifest holds, by CRD and version."""
    unchecked: list[Unchecked] = field(default_factory=list)
    deployed: set[str] | None = None
    """The CRDs that Argo CD says it has deployed for this Application, if it says."""

    def list_unread(self) -> list[UnreadChart]:
        """List the parts of the chart that may ship a CRD which is not among `crds`."""
        if self.deployed is None:
            return [UnreadChart(self.name, gap) for gap in self.unchecked]
        gap = Unchecked("chart", "", f"Argo CD's {self.name} deploys it too, and that copy was not read.")
        return [UnreadChart(self.name, gap, self.deployed - self.crds.keys())]

    def add_crds(self, crds: Iterable[Crd], cluster: LiveCluster) -> None:
        """Compare more of the chart's CRDs with the cluster's. Of two copies, the first counts."""
        for crd in crds:
            # A hook can be deleted once it has run.
            if crd.name not in self.crds and (crd.name in cluster.outlines or crd.placement != "hook"):
                self.crds[crd.name] = _compare_with_live(crd, cluster)


def read_release(record: ReleaseRecord, cluster: LiveCluster) -> InstalledChart:
    """Read what a Helm release ships from its record."""
    chart = Side(str(record.chart_metadata.get("name")), str(record.chart_metadata.get("version")))
    release = InstalledChart(str(record.release), chart, record.release)
    try:
        shipped = parse_chart(record.files, record.manifest + b"\n" + record.hooks, record.release.namespace)
        release.objects = _count_objects(shipped, record.manifest, cluster)
    except CheckError:
        # The parser's message could quote a value.
        error = CorruptRecordError("its manifest is not YAML, or is too large")
        release.unchecked.append(describe_corrupt_record(record.release, error))
        return release
    release.add_crds(shipped.in_force.values(), cluster)
    release.unchecked += list_unread_parts(shipped)
    return release


def parse_chart(files: Files, manifest: bytes = b"", namespace: str = "") -> CrdSet:
    """Collect the CRDs in a chart's rendered templates, and in the `crds/` directories among its files."""
    paths = (path for path in sorted(files) if _is_in_crds_directory(path))
    # These are the marks of `helm template`. A post-renderer may have dropped the manifest's first.
    marks = b"".join(b"\n---\n# Source: chart/%b\n" % path.encode() for path in paths)
    return crds_from_render(files, b"---\n# Source: chart/manifest\n" + manifest + marks, DocumentReader(), namespace)


def list_unread_parts(shipped: CrdSet) -> list[Unchecked]:
    """List the files and Jobs of a chart whose CRDs could not be read."""
    assert shipped.rendering
    unread = (file.location.file for file in shipped.rendering.unusable if file.unread)
    gaps = [
        Unchecked("record", "", f"The chart's {file} is not YAML, so its CRDs were not compared.") for file in unread
    ]
    detail = "The Job in {} applies CRDs that are not in the chart. Compare them with driftcheck check --chart kube:."
    return gaps + [Unchecked("job", "", detail.format(job)) for job in shipped.rendering.blind_jobs]


def _is_in_crds_directory(path: str) -> bool:
    parts = path.split("/")
    while parts[0] == "charts" and len(parts) > 2:
        parts = parts[2:]
    return parts[0] == "crds" and path.lower().endswith(_MANIFEST_SUFFIXES)


def _count_objects(shipped: CrdSet, manifest: bytes, cluster: LiveCluster) -> Counter[tuple[str, str]]:
    """Count the custom objects in a release's manifest, by their CRD and version."""
    assert shipped.rendering
    groups = sorted(group for group in {group for group, _ in cluster.crd_names} if f"{group}/".encode() in manifest)
    return Counter(
        (name, version_of(each.document.body))
        for group in groups
        for each in shipped.rendering.objects(group)
        if each.placement == "templates"
        and (name := cluster.crd_names.get((group, str(each.document.body.get("kind")))))
    )


def _compare_with_live(crd: Crd, cluster: LiveCluster) -> ShippedCrd:
    """Compare as `check` does, with the chart's copy as the reference."""
    context = DiffContext("the chart", "the cluster", cluster.kube)
    if crd.name not in cluster.outlines:
        return ShippedCrd(crd, compare(crd, None, context), is_whole=True)
    live = cluster.read_crd(crd.name)
    if json_equal(_list_schemas(crd), _list_schemas(live)):
        outline = strip_schemas(crd)
        violations = compare(outline, cluster.outlines[crd.name], context)
        if all(each.severity == "info" for each in violations):
            return ShippedCrd(outline, violations, is_whole=False)
    violations = compare(crd, live, context)
    if nodes.has_webhook(live.spec):
        # Many operators add their own webhook when they start.
        violations = [each.as_hazard() if each.rule is CONVERSION_STRATEGY_CHANGED else each for each in violations]
    # A fresh Crd lets go of the decoded and canonical forms.
    return ShippedCrd(Crd(crd.document, crd.placement, crd.timing), violations, is_whole=True)


def _list_schemas(crd: Crd) -> list[Any]:
    """List each version's name and schema as they are written."""
    versions = list_at(crd.document.body, "spec", "versions")
    return [[value_at(each, ("name",)), value_at(each, ("schema",))] for each in versions]
