"""What helmfile does outside an upgrade in place: with a release that is new, renamed or no longer listed."""

from collections.abc import Iterator
from dataclasses import replace

from driftcheck.catalog import rule_of
from driftcheck.engine.check_run import CheckRun
from driftcheck.gitops.pin_check import CheckedPin, leave_installed
from driftcheck.inputs.findings import make_finding
from driftcheck.inputs.load import read_crd_set
from driftcheck.manifests.flux_objects import has_keep_policy
from driftcheck.manifests.inventory import Inventory
from driftcheck.manifests.readers.helmfile import load_helmfile
from driftcheck.manifests.units import Pin, UnitForm
from driftcheck.normalizer.resource import Resource
from driftcheck.releases.rendering import read_crds
from driftcheck.rollout import helmfile
from driftcheck.rollout.collisions import CRD_NEEDS_ADOPTION
from driftcheck.rollout.upgrade import CRD_DELETED_ON_UPGRADE
from driftcheck.rules.rule import Violation
from driftcheck.values import map_at

_PATCHES_MOVE_CRDS = (
    "While a release has any patch or transformer, helmfile moves all its CRDs to crds/ or, if the chart has that "
    "directory, to templates/crds/."
)


class HelmfileChanges:
    """Corrects each pin's findings, which take the change for a plain install or upgrade, by what helmfile does."""

    def __init__(self, head: Inventory, checked: list[CheckedPin]) -> None:
        self._head = head
        self._checked = [each for each in checked if each.pair.pin.release.helmfile and not each.run.error]

    def correct(self, checked: CheckedPin) -> CheckedPin:
        """Replace what the engine said of a pin by what helmfile does, where a release is removed or renamed."""
        (old, new), run = checked.pair, checked.run
        if run.error or not (old or checked.pair.pin).release.helmfile:
            return checked
        if old and not new and not self._is_uninstalled(old):
            note = (
                f"helmfile leaves the release {old.release.name} installed, with its CRDs and their objects. It "
                "uninstalls only a release that has installed: false."
            )
            return checked._replace(run=leave_installed(run, note))
        if old and not new:
            return checked._replace(run=_after_uninstall(old, run))
        if old and new and new.release.helmfile and _is_renamed(old, new) and run.references:
            return checked._replace(run=self._after_rename(old, new, run))
        if new and not old:
            return checked._replace(run=_add_violations(run, list(self._check_first_install(new, run))))
        if old and new and run.findings and _is_patched(old) != _is_patched(new):
            return checked._replace(run=run.add_notes(_PATCHES_MOVE_CRDS))
        return checked

    def _is_uninstalled(self, old: Pin) -> bool:
        """Tell whether the head has the release with `installed: false`."""
        units = (unit for unit in self._head.units if unit.form is UnitForm.HELMFILE)
        wanted = (old.home.cluster, old.release.namespace, old.release.name)
        return any(wanted in load_helmfile(self._head.applied, unit).uninstalled for unit in units)

    def _after_rename(self, old: Pin, new: Pin, run: CheckRun) -> CheckRun:
        """Judge a new name or namespace as what it is to Helm: a second release."""
        is_uninstalled = self._is_uninstalled(old)
        templated = {crd.name for crd in read_crds(run.candidate) if crd.placement == "templates"}
        violations = []
        for crd in (crd for crd in read_crds(run.references[0]) if crd.placement == "templates"):
            if is_uninstalled and not has_keep_policy(map_at(crd.document.body, "metadata")):
                violations.append(helmfile.report_uninstall(crd.name, _label(old), is_replaced=True))
            elif crd.name in templated and not new.release.options.adopts_on_install:
                violations.append(helmfile.report_second_install(crd.name, _label(old), _label(new)))
        # There is no upgrade that could delete a CRD, or stop at one.
        judged = {each.crd for each in violations}
        surviving = (each for each in run.findings if rule_of(each) is not CRD_DELETED_ON_UPGRADE)
        findings = tuple(each for each in surviving if not (rule_of(each) is CRD_NEEDS_ADOPTION and each.crd in judged))
        return _add_violations(replace(run, findings=findings), violations)

    def _check_first_install(self, new: Pin, run: CheckRun) -> Iterator[Violation]:
        """Report the objects of a new release whose CRD comes with the same change."""
        assert new.release.helmfile
        rendering = read_crd_set(run.candidate, may_be_empty=True).rendering if run.candidate else None
        for other in self._checked:
            owner = other.pair.new
            if not (rendering and owner) or owner.home.is_apart_from(new.home):
                continue
            for crd in (crd for crd in read_crds(other.run.candidate) if crd.name in other.gained_crds):
                sent = (Resource(each.document) for each in rendering.objects(crd.group) if each.placement != "crds")
                if (first := next((each for each in sent if each.kind == crd.kind), None)) is None:
                    continue
                if owner is not new and not self._waits_for(new, owner):
                    yield helmfile.report_missing_need(crd.name, first.label, _label(owner))
                if new.release.helmfile.validates_diff and (owner is not new or crd.placement == "crds"):
                    yield helmfile.report_diff_before_crd(crd.name, first.label)

    def _waits_for(self, pin: Pin, other: Pin) -> bool:
        """Tell whether one release needs another, also through others. Separate helmfiles have their own order."""
        if pin.unit != other.unit:
            return True
        needs = {each.release.name: each.needs for each in self._head.pins([pin.unit]) if each.home == pin.home}
        reached = set(pin.needs)
        while more := {name for each in reached for name in needs.get(each, ())} - reached:
            reached |= more
        return other.release.name in reached


def _after_uninstall(old: Pin, run: CheckRun) -> CheckRun:
    """Say of each deleted CRD that it is the uninstall that deletes it, and no upgrade."""
    deletions = [each for each in run.findings if rule_of(each) is CRD_DELETED_ON_UPGRADE]
    others = tuple(each for each in run.findings if each not in deletions)
    violations = [helmfile.report_uninstall(each.crd, _label(old), is_replaced=False) for each in deletions]
    return _add_violations(replace(run, findings=others), violations)


def _is_renamed(old: Pin, new: Pin) -> bool:
    """Tell whether a release has another name or namespace. One that is not stated may be the one that is."""
    namespaces = {old.release.namespace, new.release.namespace}
    return old.release.name != new.release.name or (len(namespaces) > 1 and all(namespaces))


def _is_patched(pin: Pin) -> bool:
    return pin.release.values.options.gathers_crds


def _label(pin: Pin) -> str:
    return f"{pin.release.namespace}/{pin.release.name}".lstrip("/")


def _add_violations(run: CheckRun, violations: list[Violation]) -> CheckRun:
    added = (make_finding(each, run.request.target.anchor) for each in violations)
    return replace(run, findings=(*added, *run.findings))
