"""Reads where a plan starts from: the installed version, its CRDs and the user's objects."""

from typing import NamedTuple

from driftcheck import versions
from driftcheck.differ.replacement import recorded_versions
from driftcheck.engine.deployment import describe_foreign_crds
from driftcheck.engine.run import read_object_files
from driftcheck.errors import CheckError
from driftcheck.helm.release_record import ReleaseRecord
from driftcheck.inputs.fetch import FetchedSide, FetchedSides, fetch_candidate, fetch_reference
from driftcheck.inputs.load import CheckInputs, normalize_inputs
from driftcheck.inputs.release_records import read_release_records
from driftcheck.inputs.request import UpgradeRequest
from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import CrdSet
from driftcheck.plan.state import ClusterState, list_objects, with_stored_versions
from driftcheck.rollout.deployers import DeploySettings
from driftcheck.runtime.context import Runtime

_FRESH_INSTALL = (
    "The cluster was taken to hold OLD as a first install leaves it. One that was upgraded before may have older CRDs "
    "from crds/, and objects stored in older versions. Give kube: as OLD to have that read."
)
_NO_OBJECTS = (
    "No object of these CRDs was given, so every change that could harm one has a step. Add --stored kube: or "
    "--manifests to see only the steps that you need."
)
_NO_VALUES = (
    "No Helm record of this chart was read, so each version was rendered only with the values given here. Give the "
    "release's own with --values."
)
_OWN_VALUES = (
    "The plan is for the Helm release {}. Each version was rendered with that release's values, and then with any "
    "given here."
)
_NO_VERSION = (
    "No Helm release or label says which version of the chart is installed, so a hop may be older than that. To rule "
    "that out, give the installed chart as OLD, with --stored kube:."
)


class Start(NamedTuple):
    """The two ends of a plan."""

    state: ClusterState
    old: FetchedSide
    new: FetchedSide
    wanted_crds: CrdSet
    unchecked: tuple[Unchecked, ...]
    notes: tuple[str, ...]


def read_start(runtime: Runtime, request: UpgradeRequest, record: ReleaseRecord | None) -> Start:
    """Fetch both ends as `diff` does, and model the cluster before the first upgrade.

    `record` is that of the installed release, where the old side is a cluster that has one.
    """
    new = fetch_candidate(runtime, request)
    if not new.content.chart:
        raise CheckError(f"{new.source} is not a chart. Give NEW as helm:URL/CHART or oci://REGISTRY/CHART.")
    old = fetch_reference(runtime, request, request.old, new)
    if not (old.content.chart or old.source.is_cluster):
        raise CheckError(f"{old.source} is not a chart. Give the installed chart as OLD, or kube: for a live cluster.")
    objects = read_object_files(runtime, request.target)
    inputs = normalize_inputs(runtime, request, FetchedSides(new, (old,)), objects)
    upgrade = inputs.plan.upgrade
    assert upgrade and inputs.reference
    version, install = old.content.label, upgrade.install
    if record:
        version, install = str(record.chart_metadata.get("version")), _adopt_release(install, record)
    elif old.source.is_cluster:
        version = _find_labelled_version(inputs, new.content.chart.name)
    before = upgrade.before or {}
    state = ClusterState(
        version=version,
        install=install,
        crds={name: with_stored_versions(crd, recorded_versions(crd)) for name, crd in before.items()},
        neighbours=upgrade.neighbours,
        rendering=inputs.reference.rendering,
        manifests=inputs.manifests,
        stored=inputs.stored,
        recorded=inputs.recorded.resources,
        known=_list_known_crds(request, inputs),
        unsure_history=frozenset(() if install.is_live else before),
    )
    gaps = [*inputs.unchecked, *inputs.manifests.unchecked, *inputs.stored.unchecked, *inputs.recorded.unchecked]
    if not install.is_live:
        gaps.append(Unchecked("history", "", _FRESH_INSTALL))
    elif not record:
        gaps += (*read_release_records(runtime, install.context).unchecked, Unchecked("values", "", _NO_VALUES))
    if not versions.parse(version or ""):
        gaps.append(Unchecked("version", "", _NO_VERSION))
    if before and not state.known and not (inputs.manifests.unchecked or inputs.stored.unchecked):
        gaps.append(Unchecked("objects", "", _NO_OBJECTS))
    notes = [_OWN_VALUES.format(record.release)] if record else []
    notes += describe_foreign_crds(inputs)
    return Start(state, old, new, inputs.candidate, tuple(dict.fromkeys(gaps)), tuple(notes))


def _list_known_crds(request: UpgradeRequest, inputs: CheckInputs) -> frozenset[str]:
    """Name the CRDs whose objects were given. As for `--fail-on affected`, one object speaks for all the kinds."""
    given = (*inputs.manifests.resources, *inputs.stored.resources)
    has_objects = request.target.stored.contexts or any(list_objects(given, crd) for crd in inputs.old.values())
    unread = {gap.crd for gap in (*inputs.manifests.unchecked, *inputs.stored.unchecked)}
    return frozenset(inputs.old.keys() - unread if has_objects and "" not in unread else ())


def _adopt_release(install: DeploySettings, record: ReleaseRecord) -> DeploySettings:
    """Give the settings the name and namespace of the recorded release, which must be the one that owns the CRDs."""
    namespace, name = record.release
    if install.release_name not in (None, name) or install.namespace not in (None, namespace):
        raise CheckError(
            f"The chart is installed as {record.release}, but its CRDs are marked as those of "
            f"{install.namespace}/{install.release_name}. Choose one with --release-name and --namespace."
        )
    return install._replace(release_name=name, namespace=namespace)


def _find_labelled_version(inputs: CheckInputs, chart: str) -> str | None:
    """Find the installed version in the labels of a cluster's CRDs."""
    labels = (str(crd.written_metadata("labels").get("helm.sh/chart")) for crd in inputs.old.values())
    # A label cannot hold a +, so charts write _ for it.
    labelled = (label.removeprefix(f"{chart}-").replace("_", "+") for label in labels if label.startswith(f"{chart}-"))
    return next(iter(versions.newest_first(labelled, prereleases=True)), None)
