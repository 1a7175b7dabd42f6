"""Find the `${...}` that a change adds, and that Flux cannot fill in."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from driftcheck.config.target import ObjectSources, Target
from driftcheck.engine.check_run import CheckRun
from driftcheck.fetcher.local import InMemorySource
from driftcheck.gitops.changes import PinChange
from driftcheck.gitops.pin_check import CheckedPin
from driftcheck.inputs.fetch import FetchedSide
from driftcheck.inputs.findings import make_finding
from driftcheck.inputs.request import InstallRequest
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.checkout import Checkout
from driftcheck.manifests.inventory import Inventory
from driftcheck.manifests.substitution import substitute_variables, try_substitution
from driftcheck.manifests.units import DeployUnit, FluxVariables, Pin
from driftcheck.model import Command, Deployer, Finding, Location, Unchecked
from driftcheck.normalizer.resource import Resource, ResourceSet
from driftcheck.releases.rendering import read_crds
from driftcheck.rollout.flux import report_malformed_variable, report_undefined_variable
from driftcheck.rules.rule import Violation
from driftcheck.values import canonical_json, map_at, maps_at, text_at, texts_at

_STRICT_GATE = re.compile(r"StrictPostBuildSubstitutions=(true|false)")
_CONTROLLER_VERSION = re.compile(r":v(\d+)\.(\d+)\.")
_FIRST_STRICT_VERSION = (1, 9)


class VariableCheck:
    """Checks the variables in what Flux Kustomizations apply. One that the base cannot fill in either is left out."""

    def __init__(self, base: Inventory | None, head: Inventory, checkout: Checkout) -> None:
        self._base, self._head, self._checkout = base, head, checkout

    def add_findings(self, examined: list[CheckedPin], untouched: Iterable[DeployUnit]) -> list[CheckedPin]:
        """Add to what was found about the pins. `untouched` are the units that the change does not reach."""
        return [*map(self._check_crds, examined), *self._check_units(untouched)]

    def _check_units(self, untouched: Iterable[DeployUnit]) -> Iterator[CheckedPin]:
        """Yield a result for each Kustomization that has such a variable in one of its objects."""
        skipped = set(untouched)
        known = {
            (resource.kind, resource.name, violation.message)
            for unit in (self._base.units if self._base else ())
            if self._base and unit not in skipped
            for resource, violation in _check_unit(self._base.applied, unit)
        }
        for unit in (unit for unit in self._head.units if unit not in skipped):
            findings = tuple(
                make_finding(violation, self._checkout.with_local_path(resource.location_of(())), object=resource.label)
                for resource, violation in _check_unit(self._head.applied, unit)
                if (resource.kind, resource.name, violation.message) not in known
            )
            if findings:
                yield _describe_kustomization(unit, findings)

    def _check_crds(self, examined: CheckedPin) -> CheckedPin:
        """Add to a pin's findings those about such variables in its CRDs, where even a description counts."""
        (old, new), run = examined.pair, examined.run
        if not (new and run.candidate) or run.error:
            return examined
        found = list(_check_side(self._head.applied, new, run.candidate))
        if found and old and self._base and run.references:
            known = list(_check_side(self._base.applied, old, run.references[0]))
            found = [violation for violation in found if violation not in known]
        findings = (make_finding(violation, run.request.target.anchor) for violation in found)
        gaps = (*run.unchecked, *_list_unfilled(self._head.applied, old, new, run.candidate))
        return examined._replace(run=replace(run, findings=(*run.findings, *findings), unchecked=gaps))


def _list_unfilled(applied: AppliedRepository, old: Pin | None, new: Pin, side: FetchedSide) -> Iterator[Unchecked]:
    """Yield a gap for each CRD that was compared with a variable still in it. A change to the variables blocks."""
    for crd in _list_crds_with_variables(new, side):
        values, are_all_known = applied.resolve_variables(new.variables or FluxVariables(), new.unit)
        spec = _without_descriptions(map_at(crd.body, "spec"))
        if "${" in canonical_json(spec) and substitute_variables(spec, values, are_all_known=are_all_known) != spec:
            detail = (
                f"what Flux's variables do to {crd.name}: it was compared as it is written. Fill them in with flux "
                "envsubst, and give the result to driftcheck diff."
            )
            yield Unchecked("field", crd.name, detail, blocking=bool(old and old.variables != new.variables))


def _without_descriptions(value: Any) -> Any:
    if isinstance(value, dict):
        kept = ((key, item) for key, item in value.items() if not (key == "description" and isinstance(item, str)))
        return {key: _without_descriptions(item) for key, item in kept}
    return list(map(_without_descriptions, value)) if isinstance(value, list) else value


def _list_crds_with_variables(pin: Pin, side: FetchedSide) -> list[Resource]:
    """Return a pin's CRDs, if Flux substitutes in them and their files have anything to substitute."""
    if not (pin.variables and any(b"${" in data for data in side.content.unpacked_files().values())):
        return []
    return [Resource(crd.document) for crd in read_crds(side)]


def _describe_kustomization(unit: DeployUnit, findings: tuple[Finding, ...]) -> CheckedPin:
    """Give a Kustomization's findings a row in the report, as if it were a pin without CRDs."""
    name, location = unit.flux_object.label if unit.flux_object else unit.path, findings[0].location
    pin = Pin(name, location or Location(unit.path), unit, unit.home, Deployer.FLUX_REPLACE, unit.path)
    objects = ObjectSources(loaded=(ResourceSet(),))
    target = Target(InMemorySource(unit.path), name=name, manifests=objects, deployer=pin.deployer, anchor=location)
    request = InstallRequest(target, Command.GITOPS, may_lack_crds=True)
    return CheckedPin(PinChange(pin, pin), CheckRun(request, findings=findings))


def _check_unit(applied: AppliedRepository, unit: DeployUnit) -> Iterator[tuple[Resource, Violation]]:
    if unit.variables and "${" in applied.text(unit):
        yield from _check_objects(applied, unit, unit.variables, applied.objects_before_substitution(unit))


def _check_side(applied: AppliedRepository, pin: Pin, side: FetchedSide) -> Iterator[Violation]:
    if pin.variables and (crds := _list_crds_with_variables(pin, side)):
        for crd, violation in _check_objects(applied, pin.unit, pin.variables, crds):
            yield violation._replace(crd=crd.name, message=f"This CRD {violation.message}")


def _check_objects(
    applied: AppliedRepository, unit: DeployUnit, variables: FluxVariables, resources: Iterable[Resource]
) -> Iterator[tuple[Resource, Violation]]:
    values, are_all_known = applied.resolve_variables(variables, unit)
    for resource in resources:
        expansion = try_substitution(resource.body, values)
        # What looks like a variable in a Secret may be a part of a password.
        is_secret = resource.kind == "Secret"
        for text in expansion.malformed:
            yield resource, report_malformed_variable("${...}" if is_secret else text)
        for name in expansion.undefined if are_all_known else ():
            text = "${...}" if is_secret else f"${{{name}}}"
            yield resource, report_undefined_variable(text, is_strict=_is_strict(applied, unit))


def _is_strict(applied: AppliedRepository, unit: DeployUnit) -> bool | None:
    """Tell whether the cluster's Flux fails on an undefined variable, or None if the repository does not show it."""
    controller = applied.find("Deployment", "kustomize-controller", "", unit)
    for container in maps_at(controller and controller.body, "spec", "template", "spec", "containers"):
        if gates := _STRICT_GATE.findall(" ".join(texts_at(container, "args"))):
            return bool(gates[-1] == "true")
        if version := _CONTROLLER_VERSION.search(text_at(container, "image")):
            return (int(version[1]), int(version[2])) >= _FIRST_STRICT_VERSION
    return None
