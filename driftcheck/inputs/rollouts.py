"""Plans the installs and upgrades that a request is about, each with the chart as it is rendered for that run."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from driftcheck.errors import join_names
from driftcheck.helm.render import RenderError
from driftcheck.inputs.fetch import FetchedSide
from driftcheck.inputs.renders import ChartRenders
from driftcheck.inputs.request import CheckRequest, DriftRequest, InstallRequest, UpgradeRequest
from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.normalizer.documents import ParseCache
from driftcheck.rollout.checks import RolloutPlan
from driftcheck.rollout.deployers import DeploySettings
from driftcheck.rollout.rollout import Rollout
from driftcheck.runtime.context import Runtime
from driftcheck.versions import parse_kube_version


class ParsedSide(NamedTuple):
    """One side's files, with the CRDs that they hold."""

    side: FetchedSide
    crd_set: CrdSet


class PlannedRollouts(NamedTuple):
    """The installs and upgrades to judge, and what could not be rendered for them."""

    plan: RolloutPlan
    old: CrdSet | None = None
    """The old side of an upgrade, where that is a chart or a cluster."""
    unchecked: tuple[Unchecked, ...] = ()


def build_install(request: CheckRequest, references: list[ParsedSide]) -> DeploySettings:
    """Gather how and where the request's chart is installed."""
    target = request.target
    clusters = [each.side.source.location for each in references if each.side.source.is_cluster]
    context = next(iter((*clusters, *target.stored.contexts)), "")
    is_live = isinstance(request, UpgradeRequest) and bool(clusters)
    kube = parse_kube_version(request.kube_version)
    address = target.release_name, target.namespace, context
    return DeploySettings(target.deployer, *address, is_live, kube, target.api_versions, options=target.deploy_options)


def plan_rollouts(
    runtime: Runtime, request: CheckRequest, new: ParsedSide, references: list[ParsedSide], specs: ParseCache
) -> PlannedRollouts:
    """Render a chart for each install and upgrade that the request is about.

    A comparison with the release renders it only once.
    """
    install = build_install(request, references)
    old = references[0] if isinstance(request, UpgradeRequest) else None
    if old and install.is_live:
        return _plan_from_cluster(runtime, request, new, old, specs, install)
    renders = ChartRenders(runtime, new.side, new.crd_set, specs, install)
    if isinstance(request, DriftRequest):
        floor = partial(renders.render_oldest, may_render=False)
        first = Rollout(new.crd_set, install)
        return PlannedRollouts(RolloutPlan(first, floor=floor, may_differ=renders.may_differ_in_install))
    installing = Rollout(renders.render_with_dropped(), install)
    plan = RolloutPlan(installing, floor=partial(renders.render_oldest, may_render=True))
    if old and old.crd_set.rendering:
        earlier = ChartRenders(runtime, old.side, old.crd_set, specs, install).first_install
        start = Rollout(earlier, _add_address(install, request, new, renders), Rollout(earlier, install).after)
        return _add_upgrade(plan, renders, start, earlier)
    if isinstance(request, InstallRequest):
        again = _add_upgrade(plan, renders, replace(plan.first, before=plan.first.after), renders.first_install)
        return PlannedRollouts(again.plan._replace(upgrade=None, again=again.plan.upgrade), None, again.unchecked)
    return PlannedRollouts(plan)


def _plan_from_cluster(
    runtime: Runtime,
    request: CheckRequest,
    new: ParsedSide,
    old: ParsedSide,
    specs: ParseCache,
    install: DeploySettings,
) -> PlannedRollouts:
    """Plan the upgrade of the release that a live cluster holds."""
    from driftcheck.fetcher.cluster import Cluster  # noqa: PLC0415
    from driftcheck.inputs.installed import find_installed  # noqa: PLC0415

    cluster = old.side.source
    assert isinstance(cluster, Cluster)
    with cluster.named_in_errors():
        releases = partial(cluster.list_releases, runtime.programs, request.target.namespace)
        found = find_installed(old.crd_set, new.crd_set, new.side.content.unpacked_files(), request.target, releases)
    if found.release:
        install = install._replace(release_name=found.release.name, namespace=found.release.namespace)
    done = plan_upgrade_of(runtime, request, new, specs, install, found.own, found.neighbours)
    return done._replace(unchecked=(*found.unchecked, *done.unchecked))


def plan_upgrade_of(
    runtime: Runtime,
    request: CheckRequest,
    new: ParsedSide,
    specs: ParseCache,
    install: DeploySettings,
    installed: CrdSet,
    neighbours: Mapping[str, Crd],
) -> PlannedRollouts:
    """Plan the upgrade of a release that has exactly the `installed` CRDs, in a cluster that also has `neighbours`."""
    renders = ChartRenders(runtime, new.side, new.crd_set, specs, install)
    before = {crd.name: crd for crd in installed.crds}
    start = Rollout(installed, _add_address(install, request, new, renders), before, neighbours)
    return _add_upgrade(RolloutPlan(Rollout(renders.render_with_dropped(), install)), renders, start, installed)


def _add_address(
    install: DeploySettings, request: CheckRequest, new: ParsedSide, renders: ChartRenders
) -> DeploySettings:
    from driftcheck.inputs.address import build_address  # noqa: PLC0415

    return install._replace(address=build_address(request, new.side, renders.release))


def _add_upgrade(plan: RolloutPlan, renders: ChartRenders, start: Rollout, old: CrdSet) -> PlannedRollouts:
    """Render the chart as an upgrade, and add that to the plan. `start` has all but the chart."""
    try:
        chart = renders.render_upgrade(old, list(start.present.values()))
    except RenderError as error:
        plan = plan._replace(upgrade=replace(start, chart=renders.first_install))
        if not (kinds := renders.find_open_lookups()):
            return PlannedRollouts(plan._replace(refusal=error.words), old)
        detail = (
            f"It was taken as rendered for an install. As an upgrade it fails, perhaps for want of the cluster's "
            f"{join_names(kinds)} objects; helm upgrade --dry-run=server tells. It said: {error.words}."
        )
        return PlannedRollouts(plan, old, (Unchecked("upgrade", "", detail),))
    return PlannedRollouts(plan._replace(upgrade=replace(start, chart=chart)), old)
