"""Puts one pin through the engine, with the objects of its cluster."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from driftcheck.catalog import rule_of
from driftcheck.config.target import ObjectSources
from driftcheck.differ.crds import CRD_MISSING
from driftcheck.engine import run
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.gaps import can_hide_victim, list_breaking_changes
from driftcheck.errors import CheckError, join_names
from driftcheck.fetcher.local import InMemorySource
from driftcheck.gitops import unchecked_fields
from driftcheck.gitops.accounting import FileAccount
from driftcheck.gitops.changes import PinChange
from driftcheck.gitops.given_objects import GivenObjects
from driftcheck.gitops.remote_settings import list_remote_settings
from driftcheck.gitops.unknown_values import list_value_gaps
from driftcheck.helm.render import FLAG_ADVICE
from driftcheck.inputs.request import CheckRequest, UpgradeRequest
from driftcheck.manifests.checkout import Checkout
from driftcheck.manifests.units import Pin, UnitForm
from driftcheck.model import Finding, Unchecked
from driftcheck.normalizer.resource import Origin, Resource, ResourceSet
from driftcheck.releases import pin_sources
from driftcheck.releases.cluster import ClusterView, describe_content
from driftcheck.releases.rendering import Releases, join_values
from driftcheck.rollout.rollout import failing_helm_major
from driftcheck.rollout.upgrade import CRD_DELETED_ON_UPGRADE
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.parallel import map_in_parallel

_NO_CHART = InMemorySource("nothing", files={"Chart.yaml": b"apiVersion: v2\nname: nothing\nversion: 0.0.0\n"})
_SWITCHED_OFF = "Its chart has CRDs, but the pin's values or its deployer leave them out."


class CheckedPin(NamedTuple):
    """A changed pin, and what its check found."""

    pair: PinChange
    run: CheckRun
    replaced: Pin | None = None
    deployed: Pin | None = None
    """The old and the new pin as they were rendered, with the APIs of their cluster."""
    kept_apart: frozenset[str] = frozenset()
    """The CRDs that its chart ships, and that the cluster gets from another pin."""

    @property
    def shipped_crds(self) -> set[str]:
        """The CRDs that the pin has now."""
        gone = {each.crd for each in self.run.findings if rule_of(each) is CRD_MISSING or _is_dropped(each)}
        return set(self.run.crds) - gone if self.pair.new else set()

    @property
    def gained_crds(self) -> set[str]:
        """The CRDs that the pin has now and did not have before."""
        return set(self.run.uncompared) if self.run.references else self.shipped_crds


class PinChecker:
    """Checks pins against the objects of a repository's base and head."""

    def __init__(
        self,
        runtime: Runtime,
        checkout: Checkout,
        releases: Releases,
        views: tuple[ClusterView | None, ClusterView],
        changes: Sequence[PinChange],
        account: FileAccount,
        given: GivenObjects,
    ) -> None:
        """`views` are of the base and the head. `changes` are all the pins under review."""
        self._runtime, self._checkout, self._releases, self._account = runtime, checkout, releases, account
        self._base, self._head = views
        self._given = given
        self._changed_from = [pair.old for pair in changes if pair.old]
        self._changed_to = [pair.new for pair in changes if pair.new]

    def check(self, pair: PinChange) -> CheckedPin:
        """Check one pin's install, upgrade or removal. This never raises: a pin that cannot be checked has an error."""
        # A change can mend a pin that never worked. That is a first install.
        old, new = pair.old if pair.old and not pair.old.unresolved else None, pair.new
        checked = CheckedPin(pair, CheckRun(self._releases.build_request(pair.pin)))
        try:
            replaced, deployed = self._render(old, new)
            checked = checked._replace(replaced=replaced, deployed=deployed)
            # A first install meets all that is there. An upgrade can harm other releases only if it is breaking.
            done = self._run(checked, is_whole_cluster=old is None)
            if old and not done.error and list_breaking_changes(done):
                done = self._run(checked, is_whole_cluster=True)
        except Exception as error:
            done = replace(checked.run, error=error_text(error))
        if done.error:
            return checked._replace(run=replace(done, error=done.error.removesuffix(FLAG_ADVICE)))
        # Projects can share an API group, and the other's objects are its own pin's matter.
        unchecked = [entry for entry in done.unchecked if entry.what != "object" or entry.crd]
        unchecked += list_value_gaps(self._runtime, pair.pin.release, done)
        unchecked += unchecked_fields.list_for_pin(pair)
        unchecked += list_remote_settings(self._runtime, pair)
        if pair.old and not old:
            detail = (
                f"the upgrade, since at the base {pair.old.unresolved.rstrip('.') if pair.old.unresolved else ''}. If "
                "it was installed all the same, compare with the cluster: driftcheck diff kube: CHART."
            )
            unchecked.append(Unchecked("upgrade", "", detail, blocking=bool(done.crds)))
        unchecked += _list_reinstall_gap(pair) if done.crds else ()
        guesses = dict.fromkeys(guess for pin in pair if pin for guess in pin.guesses)
        unchecked += (Unchecked("namesake", "", guess) for guess in guesses)
        notes = done.notes if done.crds else self._explain_lack_of_crds(new, done)
        environment = self._checkout.find_environment(pair.pin.home)
        helm = environment.helm if environment else None
        findings = (each for each in done.findings if helm is None or failing_helm_major(each) in (None, helm))
        located = tuple(self._locate_finding(pair.pin, each, done.request) for each in findings)
        done = replace(done, findings=located, unchecked=tuple(unchecked), notes=notes)
        return checked._replace(run=done if new else _judge_removal(done))

    def _explain_lack_of_crds(self, pin: Pin | None, done: CheckRun) -> tuple[str, ...]:
        """Return the notes for a pin whose row says that it renders no CRDs."""
        has_job = any(gap.what == "job" for gap in done.unchecked)
        return (_SWITCHED_OFF,) if pin and not has_job and self._releases.holds_crds(pin) else ()

    def _render(self, old: Pin | None, new: Pin | None) -> list[Pin | None]:
        """Render both sides at once, and return each pin as its deployer renders it."""

        def render(side: tuple[Pin | None, ClusterView | None]) -> Pin | None:
            pin, view = side
            if pin and view and pin.source and not pin.obstacle:
                pin = view.with_cluster_apis(pin)
            if pin:
                self._releases.render(pin)
            return pin

        before = old and pin_sources.with_schema_validation(old, is_upgrade=True)
        sides = [(before, self._base), (new and self._as_deployed(new, old), self._head)]
        return map_in_parallel(render, sides, self._runtime.progress)

    def _run(self, checked: CheckedPin, *, is_whole_cluster: bool) -> CheckRun:
        """Put a pin through the engine, with the objects of the repository and of the changed releases, or of all."""
        old, new = checked.replaced, checked.deployed
        groups = frozenset(group for pin in (old, new) if pin for group in self._list_groups(pin))
        manifests, stored = self._gather_objects(checked, groups, is_whole_cluster=is_whole_cluster)
        request = self._releases.build_request(new or checked.pair.pin)
        sent, held = ObjectSources(loaded=(manifests,)), ObjectSources(loaded=(stored,))
        target = replace(request.target, chart=_NO_CHART, manifests=sent, stored=held)
        target = self._given.add_to(target, groups)
        if new:
            side, values = self._releases.render(new)
            target = replace(target, chart=side.source, values=values)
        if not old:
            return run.check_request(self._runtime, replace(request, target=target))
        side, values = self._releases.render(old)
        upgrade = UpgradeRequest(
            target, request.command, old=side.source, old_values=values, prove=request.prove, may_lack_crds=True
        )
        return run.check_request(self._runtime, upgrade)

    def _list_groups(self, pin: Pin) -> set[str]:
        """Return the API groups of a pin's CRDs, or none if they cannot be read, which the engine then reports."""
        try:
            return {crd.group for crd in self._releases.list_crds(pin)}
        except CheckError:
            return set()

    def _gather_objects(
        self, checked: CheckedPin, groups: frozenset[str], *, is_whole_cluster: bool
    ) -> tuple[ResourceSet, ResourceSet]:
        """Return the objects that meet a pin's CRDs at the head, and those of the base, which stand for the stored."""
        if not groups:
            return ResourceSet(), ResourceSet(is_complete=True)

        def gather(view: ClusterView, pin: Pin, changed: list[Pin]) -> ResourceSet:
            if is_whole_cluster:
                view.confirm_rivals(pin, groups)
            built = view.inventory.objects(pin, groups, is_thorough=is_whole_cluster)
            rendered = view.gather_objects(pin, groups, None if is_whole_cluster else changed)
            return ResourceSet(built.resources + rendered.resources, built.unchecked + rendered.unchecked)

        pair = checked.pair
        now = gather(self._head, pair.pin, self._changed_to)
        then = gather(self._base, pair.old, self._changed_from) if self._base and pair.old else ResourceSet()
        hidden = self._account.list_hiding_places(pair.pin, groups) if is_whole_cluster else ()
        own_now, own_then = self._list_own_objects(checked, groups)
        stored = (replace(each, origin=Origin.BASE) for each in (*then.resources, *own_then))
        manifests = ResourceSet((*now.resources, *own_now), tuple(dict.fromkeys((*now.unchecked, *hidden))))
        return manifests, ResourceSet(tuple(stored), is_complete=True)

    def _list_own_objects(self, checked: CheckedPin, groups: frozenset[str]) -> tuple[list[Resource], list[Resource]]:
        """Return the user's objects among those that the pin itself renders, at the head and at the base.

        They are those that its values name, and those that the chart's authors did not adapt to the new CRDs. The
        rules about rollouts judge the rest.
        """

        def list_objects(pin: Pin | None) -> list[Resource]:
            with suppress(CheckError):  # The engine reports a render that cannot be read.
                found = self._head.place_objects(pin) if pin else []
                return [replace(each, release="") for each in found if each.group in groups]
            return []

        now, then = list_objects(checked.deployed), list_objects(checked.replaced)
        values, earlier = join_values(checked.pair.pin), set(map(describe_content, then))
        return [each for each in now if (each.name and each.name in values) or describe_content(each) in earlier], then

    def _as_deployed(self, new: Pin, old: Pin | None) -> Pin:
        """Return the new pin as its deployer renders it for an upgrade from `old`, or else for a first install."""
        new = pin_sources.with_schema_validation(new, is_upgrade=old is not None)
        if not (old and old.source != new.source):
            return new
        if not (new.release.values.skips_crds and new.release.options.upgrade_creates_crds):
            return new
        # The install left `crds/` to someone else, but the upgrade still creates the CRDs that are new there.
        before, after = (self._list_crds_directory(pin) for pin in (old, new))
        return pin_sources.with_crds_directory(new, but=before & after) if after - before else new

    def _list_crds_directory(self, pin: Pin) -> set[str]:
        """Return the names of the CRDs in a pin's `crds/`, whether it is deployed or not."""
        crds = self._releases.list_crds(pin_sources.with_crds_directory(pin))
        return {crd.name for crd in crds if crd.placement == "crds"}

    def _locate_finding(self, pin: Pin, finding: Finding, request: CheckRequest) -> Finding:
        """Point a finding at its file in the checkout, where the file is there."""
        location = finding.location
        if (
            location
            and not finding.object
            and pin.unit.form is UnitForm.CHART
            and isinstance(pin.source, InMemorySource)
        ):
            location = replace(location, file=posixpath.join(pin.source.location, location.file).removeprefix("./"))
        if location and finding.object and location.line is None:
            location = replace(location, line=_find_pin_line(request, finding.object, location.file))
        is_here = finding.object or isinstance(pin.source, InMemorySource)
        return replace(finding, location=self._checkout.with_local_path(location)) if location and is_here else finding


def _list_reinstall_gap(pair: PinChange) -> list[Unchecked]:
    """Return a blocking gap if Terraform replaces a release, since that was checked as a mere upgrade."""
    old, new = pair
    if not (old and new and new.unit.form is UnitForm.TERRAFORM):
        return []
    if len({(pin.release.name, pin.release.namespace or "default") for pin in (old, new)}) == 1:
        return []
    detail = (
        "the release's name or namespace changes, so Terraform uninstalls it first. That deletes its templated CRDs "
        "with their objects, unless they have helm.sh/resource-policy: keep. Keep the old name and namespace."
    )
    return [Unchecked("reinstall", "", detail, blocking=True)]


def _find_pin_line(request: CheckRequest, label: str, file: str) -> int | None:
    """Return the line of the pin that renders an object. Such an object has no text of its own."""
    resources = (each for objects in request.target.manifests.loaded for each in objects.resources if not each.text)
    lines = (each.document.line or None for each in resources if (each.document.file, each.label) == (file, label))
    return next(lines, None)


def _is_dropped(finding: Finding) -> bool:
    """Tell whether a finding says that a CRD has left the chart."""
    return rule_of(finding) is CRD_DELETED_ON_UPGRADE and finding.candidate is None


def _judge_removal(check_run: CheckRun) -> CheckRun:
    """Keep the findings that matter when a chart is removed on purpose: those about CRDs that still have
    objects here. The others are deleted too, so a gap that may hold their objects blocks.
    """
    in_use = {finding.crd for finding in check_run.findings if finding.object}
    deletions = [each for each in check_run.findings if each.effect == "deleted" and each.crd not in in_use]
    kept = replace(check_run, findings=tuple(each for each in check_run.findings if each.crd in in_use), notes=())
    if not deletions:
        return kept
    gaps = (replace(gap, blocking=True) if can_hide_victim(kept, deletions, gap) else gap for gap in kept.unchecked)
    names = join_names([each.crd for each in deletions], 3)
    note = f"This deletes {names}, with any objects that are only in the cluster."
    return replace(kept, unchecked=tuple(gaps)).add_notes(note)


def leave_installed(removal: CheckRun, note: str) -> CheckRun:
    """Clear the check of a removed pin that its deployer does not uninstall. It harms nothing, so no gap blocks."""
    gaps = tuple(replace(gap, blocking=False) for gap in removal.unchecked)
    return replace(removal, findings=(), notes=(note,), unchecked=gaps)
