"""The findings about CRDs that Flux deletes, or leaves behind, because of where and how a pin is declared."""

from collections.abc import Iterator
from dataclasses import replace

from driftcheck.differ.crds import CRD_MISSING
from driftcheck.engine.check_run import CheckRun
from driftcheck.gitops.flux_pruning import FluxChange
from driftcheck.gitops.pin_check import CheckedPin, leave_installed
from driftcheck.inputs.findings import make_finding
from driftcheck.manifests.checkout import Checkout
from driftcheck.manifests.flux_objects import has_keep_policy, is_exempt_from_pruning
from driftcheck.manifests.inventory import Inventory
from driftcheck.manifests.units import Pin
from driftcheck.model import Finding
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.releases.rendering import read_crds
from driftcheck.rollout.flux import report_pruning, report_uninstall_deletion
from driftcheck.rules.rule import Violation
from driftcheck.values import map_at

_LEFT_BEHIND = (
    "This CRD is no longer deployed. Flux does not prune it, so it stays in the cluster with its objects, but a new "
    "cluster will not have it."
)


class FluxDeletions:
    """Corrects each pin's findings, which take the change for an upgrade in place, by what Flux really does."""

    def __init__(self, change: FluxChange, base: Inventory, checkout: Checkout, examined: list[CheckedPin]) -> None:
        self._change, self._base, self._checkout = change, base, checkout
        self._holders: dict[str, list[Pin]] = {}
        """The changed pins that have each CRD at the head."""
        for each in examined:
            for name in each.shipped_crds:
                self._holders.setdefault(name, []).append(each.pair.pin)

    def correct(self, examined: CheckedPin) -> CheckedPin:
        """Replace what the engine said of a pin's CRDs by what Flux does, where it uninstalls or prunes them."""
        old, check_run = examined.pair.old, examined.run
        if not (old and old.owner and check_run.references and self._change.is_followed(old)) or check_run.error:
            return examined
        if old.owner.is_helm_release:
            return examined._replace(run=self._after_uninstall(old, examined))
        return examined._replace(run=self._after_pruning(old, check_run))

    def _after_uninstall(self, old: Pin, examined: CheckedPin) -> CheckRun:
        """Report the templated CRDs that go when Flux uninstalls the pin's old release."""
        assert old.owner
        check_run, is_removed = examined.run, examined.pair.new is None
        if is_removed and self._change.is_orphaned(old):
            note = f"Flux does not uninstall {old.owner.label}, so its CRDs stay in the cluster with their objects."
            return leave_installed(check_run, note)
        reason = self._change.why_uninstalled(old, None if is_removed else _chart_names(check_run))
        if reason is None:
            return check_run
        templated = [crd for crd in read_crds(check_run.references[0]) if crd.placement == "templates"]
        findings = {}
        for crd in templated:
            # A chart is removed on purpose. That is a fault only where its CRD is still wanted.
            is_wanted = not is_removed or self._is_shipped(crd.name, old) or any(_objects_of(crd, check_run))
            if is_wanted and not has_keep_policy(map_at(crd.document.body, "metadata")):
                violation = report_uninstall_deletion(crd.name, reason)
                findings[crd.name] = self._deletion(violation, crd, check_run)
        return _replacing(check_run, findings)

    def _after_pruning(self, old: Pin, check_run: CheckRun) -> CheckRun:
        """Report the plain CRDs that a Kustomization prunes or leaves behind."""
        assert old.owner
        names = set(check_run.crds) - set(check_run.uncompared)
        reasons = {name: self._change.why_pruned(old, self._holders.get(name, [])) for name in names}
        if not any(reason or not self._is_shipped(name, old) for name, reason in reasons.items()):
            return check_run
        findings = {}
        for crd in read_crds(check_run.references[0]):
            reason = reasons.get(crd.name)
            if reason and not is_exempt_from_pruning(map_at(crd.document.body, "metadata")):
                violation = report_pruning(crd.name, reason)
                findings[crd.name] = self._deletion(violation, crd, check_run)
            elif not self._is_shipped(crd.name, old):
                violation = Violation(CRD_MISSING, _LEFT_BEHIND, reference=crd.name, crd=crd.name).as_hazard()
                findings[crd.name] = [make_finding(violation, check_run.request.target.anchor)]
        return _replacing(check_run, findings)

    def _is_shipped(self, crd: str, old: Pin) -> bool:
        return any(not pin.home.is_apart_from(old.home) for pin in self._holders.get(crd, ()))

    def _deletion(self, violation: Violation, crd: Crd, check_run: CheckRun) -> list[Finding]:
        """Return the finding about the CRD, and one for each of the repository's objects that goes with it."""
        anchor = check_run.request.target.anchor
        findings = [make_finding(violation, anchor)]
        for resource in _objects_of(crd, check_run):
            message = "is deleted with its CRD, and loses whatever is not in git."
            location = self._checkout.with_local_path(resource.location_of(()))
            findings.append(make_finding(violation._replace(message=message), location, object=resource.label))
        return findings


def _chart_names(check_run: CheckRun) -> tuple[str, str] | None:
    old = check_run.references[0].content.chart
    new = check_run.candidate.content.chart if check_run.candidate else None
    return (old.name, new.name) if old and new else None


def _objects_of(crd: Crd, check_run: CheckRun) -> Iterator[Resource]:
    """Yield the head's objects of the CRD's kind."""
    for objects in check_run.request.target.manifests.loaded:
        yield from (each for each in objects.resources if (each.group, each.kind) == (crd.group, crd.kind))


def _replacing(check_run: CheckRun, findings: dict[str, list[Finding]]) -> CheckRun:
    """Put these findings in place of all that was said about their CRDs."""
    others = (each for each in check_run.findings if each.crd not in findings)
    added = (each for group in findings.values() for each in group)
    return replace(check_run, findings=(*added, *others))
