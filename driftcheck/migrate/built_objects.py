"""Build the objects of some API groups as they will be applied, each with what it was made from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from driftcheck.errors import CheckError
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.units import ClusterScope, DeployUnit, Pin, UnitForm
from driftcheck.normalizer.resource import Resource
from driftcheck.releases.cluster import ClusterView
from driftcheck.releases.rendering import join_values


@dataclass(frozen=True, eq=False)
class BuiltObject:
    """One object after its patches, values and variables."""

    resource: Resource
    home: ClusterScope | None = None
    """None for an object that nothing builds, and that is taken as it is written."""
    root: str | None = None
    """The directory or file of the unit that builds it."""
    written: Resource | None = None
    """The same object before kustomize renamed it."""
    files: frozenset[str] = frozenset()
    """The files of its kustomization or its own chart."""
    settings: str = ""
    """The text of the patches and values that its deployer adds."""
    flux_name: str = ""
    """The name of the Kustomization or HelmRelease that applies it."""
    is_rendered: bool = False
    failure: str | None = None
    """Why its kustomization could not be built. It then lacks its patches."""


class RenderFailure(NamedTuple):
    """Why a chart gave no objects."""

    file: str
    reason: str
    text: str
    """What the repository gives it: its values and, if it holds the chart, its templates."""


class Build(NamedTuple):
    """A repository's objects, and why some charts gave none."""

    objects: list[BuiltObject]
    failures: list[RenderFailure]


def build_objects(view: ClusterView, groups: frozenset[str]) -> Build:
    """Build every unit that may hold objects of these groups, and render every pin whose settings name one."""
    applied, build = view.inventory.applied, Build([], [])
    for unit in view.inventory.units:
        if any(applied.may_hold(unit, f"{group}/") for group in groups):
            built = applied.objects(unit, groups)
            build.objects.extend(_list_unit_objects(applied, unit, groups))
            if built.failure and not built.resources:
                build.failures.append(RenderFailure(unit.path, built.failure, applied.text(unit)))
    for pin in view.pins:
        if any(group in _describe_settings(pin) for group in groups):
            try:
                build.objects.extend(_list_pin_objects(view, pin, groups))
            except CheckError as error:
                build.failures.append(RenderFailure(pin.location.file, f"{pin.name}: {error}", _describe_settings(pin)))
    return build


def _list_unit_objects(applied: AppliedRepository, unit: DeployUnit, groups: frozenset[str]) -> Iterator[BuiltObject]:
    built, files = applied.objects(unit, groups), frozenset(applied.files(unit))
    written = {_locate(each): each for each in applied.written_objects(unit)}
    is_chart = unit.form is UnitForm.CHART
    settings = applied.text(unit) + repr(unit.release.values.set) if is_chart else unit.extra
    flux_name = unit.flux_object.name if unit.flux_object else ""
    for resource in (each for each in built.resources if each.group in groups):
        origin = written.get(_locate(resource))
        is_rendered = is_chart or not origin or origin.kind != resource.kind
        yield BuiltObject(
            resource,
            unit.home,
            root=unit.path,
            written=None if is_rendered else origin,
            files=files,
            settings=settings,
            flux_name=flux_name,
            is_rendered=is_rendered,
            failure=built.failure,
        )


def _list_pin_objects(view: ClusterView, pin: Pin, groups: frozenset[str]) -> list[BuiltObject]:
    settings, flux_name = _describe_settings(pin), pin.flux_object.name if pin.flux_object else ""
    files = frozenset(view.inventory.applied.files(pin.unit))
    return [
        BuiltObject(resource, pin.home, files=files, settings=settings, flux_name=flux_name, is_rendered=True)
        for resource in view.list_objects(pin)
        if resource.group in groups
    ]


def _describe_settings(pin: Pin) -> str:
    return join_values(pin) + repr(pin.release.values.options.post_renderers)


def _locate(resource: Resource) -> object:
    return resource.document.file, resource.document.line, resource.document.within
