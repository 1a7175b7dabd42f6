"""The runs of the deployer that a request is about, each with the chart as it is rendered for that run."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from driftcheck.crd.definition import Bundle
from driftcheck.crd.documents import Specs
from driftcheck.errors import listing
from driftcheck.helm.render import RenderError
from driftcheck.model import Unchecked
from driftcheck.pipeline.renders import Renders
from driftcheck.pipeline.request import Question, Request
from driftcheck.pipeline.resolve import Fetched
from driftcheck.rules.charts.claims import Course
from driftcheck.rules.charts.deployers import Install
from driftcheck.rules.charts.rollout import Rollout
from driftcheck.runtime.context import Runtime
from driftcheck.targets.target import names_cluster
from driftcheck.versions import kube_minor


class Loaded(NamedTuple):
    side: Fetched
    bundle: Bundle


class Charted(NamedTuple):
    course: Course
    old: Bundle | None = None
    """The old side of an upgrade, where that is a chart or a cluster."""
    unchecked: tuple[Unchecked, ...] = ()


def install_of(request: Request, references: list[Loaded]) -> Install:
    target = request.target
    clusters = [each.side.source.text for each in references if each.side.source.is_cluster]
    named = next(filter(names_cluster, (*clusters, *target.stored)), "")
    is_live = request.question is Question.UPGRADE and bool(clusters)
    context, kube = named.partition(":")[2], kube_minor(request.kube_version)
    return Install(target.deployer, target.release_name, target.namespace, context, is_live, kube, target.api_versions)


def charted(runtime: Runtime, request: Request, new: Loaded, references: list[Loaded], specs: Specs) -> Charted:
    """For a candidate that is a chart. A comparison with the release renders it only once."""
    install = install_of(request, references)
    old = references[0] if request.question is Question.UPGRADE and len(references) == 1 else None
    if old and install.is_live:
        return _from_cluster(runtime, request, new, old, specs, install)
    renders = Renders(runtime, new.side, new.bundle, specs, install)
    if request.question is Question.DRIFT:
        floor = partial(renders.floor, may_render=False)
        return Charted(Course(Rollout(new.bundle, install), floor=floor, may_differ=renders.may_differ_in_install))
    course = Course(Rollout(renders.first_with_dropped(), install), floor=partial(renders.floor, may_render=True))
    if old and old.bundle.rendering:
        earlier = Renders(runtime, old.side, old.bundle, specs, install).first
        start = Rollout(earlier, _addressed(install, request, new, renders), Rollout(earlier, install).after)
        return _upgraded(course, renders, start, earlier)
    if request.question is Question.INSTALL:
        again = _upgraded(course, renders, replace(course.first, before=course.first.after), renders.first)
        return Charted(again.course._replace(upgrade=None, again=again.course.upgrade), None, again.unchecked)
    return Charted(course)


def _from_cluster(
    runtime: Runtime, request: Request, new: Loaded, old: Loaded, specs: Specs, install: Install
) -> Charted:
    from driftcheck.pipeline.installed import installed
    from driftcheck.sources.cluster import Cluster

    cluster = old.side.source
    assert isinstance(cluster, Cluster)
    with cluster.naming():
        releases = partial(cluster.releases, runtime, request.target.namespace)
        found = installed(old.bundle, new.bundle, new.side.content.spread(), request.target, releases)
    if found.release:
        install = install._replace(release_name=found.release.name, namespace=found.release.namespace)
    renders = Renders(runtime, new.side, new.bundle, specs, install)
    before = {crd.name: crd for crd in found.own.crds}
    start = Rollout(found.own, _addressed(install, request, new, renders), before, found.neighbours)
    done = _upgraded(Course(Rollout(renders.first, install)), renders, start, found.own)
    return done._replace(unchecked=(*found.unchecked, *done.unchecked))


def _addressed(install: Install, request: Request, new: Loaded, renders: Renders) -> Install:
    from driftcheck.pipeline.address import address_of

    return install._replace(address=address_of(request, new.side, renders.release))


def _upgraded(course: Course, renders: Renders, start: Rollout, old: Bundle) -> Charted:
    """`start` has all but the chart, which is rendered here."""
    try:
        chart = renders.upgrade(old, list(start.present.values()))
    except RenderError as error:
        course = course._replace(upgrade=replace(start, chart=renders.first))
        if not (kinds := renders.unanswered_lookups()):
            return Charted(course._replace(refusal=error.words), old)
        detail = (
            f"It was taken as rendered for an install. As an upgrade it fails, perhaps for want of the cluster's "
            f"{listing(kinds)} objects; helm upgrade --dry-run=server tells. It said: {error.words}."
        )
        return Charted(course, old, (Unchecked("upgrade", "", detail),))
    return Charted(course._replace(upgrade=replace(start, chart=chart)), old)
