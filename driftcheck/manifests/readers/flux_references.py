"""Say where a Flux object refers to a name that several objects have, and nothing in the repository tells which."""

from collections.abc import Iterator
from dataclasses import replace

from driftcheck.errors import join_names
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.field_tables import name_unchecked
from driftcheck.manifests.units import DeployUnit, Pin
from driftcheck.normalizer.resource import Resource
from driftcheck.values import Fields, map_at, maps_at, text_at

_ADVICE = "Deploy the right one with the pin, from one kustomization or from one cluster's directory."


def mark_unclear_references(applied: AppliedRepository, pin: Pin, holder: Resource) -> Pin:
    """Return the pin with a guess for each source, or set of values or variables, that was chosen by its path alone.

    A namesake that no other pin would take may be the real one. That is a gap, which a change to it makes blocking.
    """
    for kind, name, namespace in _list_references(applied, pin.unit, holder):
        found = applied.list_namesakes(kind, name, namespace, pin.unit)
        if not found:
            continue
        nearest, chosen = found[0]
        rivals = [(unit, each) for unit, each in found if _describe_content(each) != _describe_content(chosen)]
        unused = [each for unit, each in rivals if not _has_nearer_user(applied, unit, pin.unit, holder.kind, name)]
        if unused:
            files = join_names(dict.fromkeys(each.document.file for each in unused), 3)
            field = name_unchecked(f"the other {kind} {name}, in {files},", list(map(_describe_content, unused)))
            advice = f"The one in {chosen.document.file} was taken. {_ADVICE}"
            pin = pin.with_unchecked_fields([field._replace(advice=advice)])
        elif rivals or nearest.home.has_other_name(pin.unit.home):
            guess = f"which {kind} {name} is in its cluster. The nearest was taken, in {chosen.document.file}."
            pin = replace(pin, guesses=(*pin.guesses, f"{guess} {_ADVICE}"))
        if kind == chosen.kind == "HelmChart" != holder.kind:
            pin = mark_unclear_references(applied, pin, chosen)
    return pin


def _list_references(applied: AppliedRepository, unit: DeployUnit, holder: Resource) -> Iterator[tuple[str, str, str]]:
    """Yield the kind, name and namespace of each object that gives a Flux object its source, values or variables."""
    if unit.variables and "${" in applied.text(unit):
        yield from ((kind, name, unit.variables.namespace) for kind, name in unit.variables.sources)
    spec = map_at(holder.body, "spec")
    sources = (map_at(spec, "chartRef"), map_at(spec, "chart", "spec", "sourceRef"), map_at(spec, "sourceRef"))
    for each in (*sources, *maps_at(spec, "valuesFrom")):
        if name := text_at(each, "name"):
            yield text_at(each, "kind"), name, text_at(each, "namespace") or holder.namespace


def _describe_content(resource: Resource) -> list[Fields]:
    """Return the parts of a source, ConfigMap or Secret that decide what is deployed."""
    spec = map_at(resource.body, "spec")
    address = {key: spec.get(key) for key in ("url", "ref", "chart", "version", "sourceRef", "valuesFiles")}
    return [address, map_at(resource.body, "data"), map_at(resource.body, "stringData")]


def _has_nearer_user(applied: AppliedRepository, rival: DeployUnit, ours: DeployUnit, kind: str, name: str) -> bool:
    """Tell whether another unit has an object of this kind that uses the name, and lies nearer to `rival` than ours."""
    users = (unit for unit in applied.list_holders(kind) if name in applied.text(unit))
    return any(rival.home.nearness(unit.home) > rival.home.nearness(ours.home) for unit in users)
