"""Puts one pin through the engine, with the objects of its cluster."""

import posixpath
import re
from dataclasses import replace
from typing import NamedTuple

from driftcheck.catalog import rule_of
from driftcheck.config.target import ChartValues, ObjectSources, Target
from driftcheck.differ.crds import CRD_MISSING
from driftcheck.engine import run
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.options import CheckOptions
from driftcheck.errors import CheckError, join_names
from driftcheck.fetcher.local import InMemorySource
from driftcheck.gitops import pin_sources, unchecked_fields
from driftcheck.gitops.changes import PinChange
from driftcheck.helm.render import FLAG_ADVICE
from driftcheck.inputs import fetch
from driftcheck.inputs.load import read_crd_set
from driftcheck.inputs.request import CheckRequest, InstallRequest, UpgradeRequest
from driftcheck.manifests.checkout import Checkout
from driftcheck.manifests.inventory import Inventory
from driftcheck.manifests.units import Pin, UnitForm
from driftcheck.model import Command, Finding, Unchecked
from driftcheck.normalizer.resource import Origin, ResourceSet
from driftcheck.rollout.rollout import failing_helm_major
from driftcheck.rollout.upgrade import CRD_DELETED_ON_UPGRADE
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.parallel import map_in_parallel
from driftcheck.values import decode

_GROUP = re.compile(r"""group"?: *["']?([a-z0-9-]+(?:\.[a-z0-9-]+)+)""")
_NO_CHART = InMemorySource("nothing", files={"Chart.yaml": b"apiVersion: v2\nname: nothing\nversion: 0.0.0\n"})


class CheckedPin(NamedTuple):
    """A changed pin, and what its check found."""

    pair: PinChange
    run: CheckRun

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
        self, runtime: Runtime, options: CheckOptions, checkout: Checkout, base: Inventory | None, head: Inventory
    ) -> None:
        self._runtime, self._options, self._checkout, self._base, self._head = runtime, options, checkout, base, head

    def check(self, pair: PinChange) -> CheckedPin:
        """Check one pin's install, upgrade or removal. This never raises: a pin that cannot be checked has an error."""
        # A change can mend a pin that never worked. That is a first install.
        old, new = pair.old if pair.old and not pair.old.unresolved else None, pair.new
        gaps = [f"{gap}." for gap in pair.pin.release.gaps]
        request = self._build_request(pair.pin)
        try:
            done = run.check_request(self._runtime, self._add_inputs(request, old, new))
        except Exception as error:
            done = CheckRun(request, error=error_text(error))
        if done.error:
            return CheckedPin(pair, replace(done, error=done.error.removesuffix(FLAG_ADVICE)))
        # Projects can share an API group, and the other's objects are its own pin's matter.
        unchecked = [entry for entry in done.unchecked if entry.what != "object" or entry.crd]
        unchecked += (Unchecked("values", "", gap) for gap in gaps)
        unchecked += unchecked_fields.list_for_pin(pair)
        if pair.old and not old:
            detail = (
                f"the upgrade, since at the base {pair.old.unresolved.rstrip('.') if pair.old.unresolved else ''}. If "
                "it was installed all the same, compare with the cluster: driftcheck diff kube: CHART."
            )
            unchecked.append(Unchecked("upgrade", "", detail, blocking=bool(done.crds)))
        # Its row says that it has no CRDs.
        notes = done.notes if done.crds else ()
        environment = self._checkout.find_environment(pair.pin.home)
        helm = environment.helm if environment else None
        findings = (each for each in done.findings if helm is None or failing_helm_major(each) in (None, helm))
        done = replace(
            done,
            findings=tuple(self._locate_finding(pair.pin, each) for each in findings),
            unchecked=tuple(unchecked),
            notes=notes,
        )
        return CheckedPin(pair, done if new else _judge_removal(done))

    def find_crds(self, pin: Pin) -> dict[str, tuple[str, str]]:
        """Return the group and kind of each of the pin's CRDs, by the CRD's name."""
        try:
            return self._read_kinds(self._fetch_pin(self._build_request(pin), pin)[0])
        except CheckError as error:
            raise CheckError(error_text(error).removesuffix(FLAG_ADVICE)) from None

    def find_kinds(self, examined: CheckedPin) -> set[tuple[str, str]]:
        """Return the group and kind of every CRD on either side of a checked pin."""
        done = examined.run
        sides = () if done.error or done.candidate is None else (done.candidate, *done.references)
        return {kind for side in sides for kind in self._read_kinds(side).values()}

    def _read_kinds(self, side: fetch.FetchedSide) -> dict[str, tuple[str, str]]:
        """Return the group and kind of each of a side's CRDs, by the CRD's name."""

        def read() -> dict[str, tuple[str, str]]:
            crds = read_crd_set(side, may_be_empty=True).crds
            return {crd.name: (crd.group, str(crd.kind)) for crd in crds}

        found = self._runtime.cache.get_or_compute(["kinds", side.key], read)
        return {name: (group, kind) for name, (group, kind) in found.items()}

    def _find_groups(self, side: fetch.FetchedSide) -> set[str]:
        """Return at least the API groups of a side's CRDs.

        The text shows them sooner than parsing does, but a Job's are packed.
        """
        texts = list(map(decode, [side.output()] if side.output else side.content.unpacked_files().values()))
        found = {group for text in texts if "CustomResourceDefinition" in text for group in _GROUP.findall(text)}
        if found and not any("\nkind: Job\n" in text for text in texts):
            return found
        return found | {group for group, _ in self._read_kinds(side).values()}

    def _build_request(self, pin: Pin) -> InstallRequest:
        environment = self._checkout.find_environment(pin.home)
        target = Target(
            pin.source or InMemorySource(pin.address or pin.name),
            name=pin.name,
            deployer=pin.deployer,
            deploy_options=pin.release.options,
            namespace=pin.release.namespace or None,
            release_name=pin.release.name or None,
            kube_version=self._options.kube_version or (environment.kube_version if environment else "") or None,
            api_versions=(*pin.release.api_versions, *self._options.api_versions),
            anchor=self._checkout.with_local_path(pin.location),
        )
        return InstallRequest(target, Command.GITOPS, prove=self._options.prove, may_lack_crds=True)

    def _add_inputs(self, request: CheckRequest, old: Pin | None, new: Pin | None) -> CheckRequest:
        """Give a request its chart and its objects. With an old pin, it becomes a request for an upgrade.

        The sides come first, since their CRDs decide which objects are built.
        """
        pins = [pin for pin in (old, new and self._as_deployed(request, new, old)) if pin]
        sides = map_in_parallel(lambda pin: self._fetch_pin(request, pin), pins, self._runtime.progress)
        groups = frozenset(group for side, _ in sides for group in self._find_groups(side))
        target = replace(request.target, chart=_NO_CHART)
        if new:
            target = replace(target, chart=sides[-1][0].source, values=sides[-1][1])
        manifests = self._head.objects(pins[-1], groups) if pins else ResourceSet()
        before = self._base.objects(pins[0], groups).resources if self._base and old else ()
        stored = ResourceSet(tuple(replace(each, origin=Origin.BASE) for each in before), is_complete=True)
        target = replace(target, manifests=ObjectSources(loaded=(manifests,)), stored=ObjectSources(loaded=(stored,)))
        if not old:
            return replace(request, target=target)
        side, values = sides[0]
        return UpgradeRequest(
            target, request.command, old=side.source, old_values=values, prove=request.prove, may_lack_crds=True
        )

    def _as_deployed(self, request: CheckRequest, new: Pin, old: Pin | None) -> Pin:
        """Return the new pin as its deployer renders it for an upgrade from `old`, or else for a first install."""
        new = pin_sources.with_schema_validation(new, is_upgrade=old is not None)
        if not (old and old.source != new.source):
            return new
        if not (new.release.values.skips_crds and new.release.options.upgrade_creates_crds):
            return new
        # The install left `crds/` to someone else, but the upgrade still creates the CRDs that are new there.
        before, after = (self._list_crds_directory(request, pin) for pin in (old, new))
        return pin_sources.with_crds_directory(new, but=before & after) if after - before else new

    def _list_crds_directory(self, request: CheckRequest, pin: Pin) -> set[str]:
        """Return the names of the CRDs in a pin's `crds/`, whether it is deployed or not."""
        side = self._fetch_pin(request, pin_sources.with_crds_directory(pin))[0]
        return {crd.name for crd in read_crd_set(side, may_be_empty=True).crds if crd.placement == "crds"}

    def _fetch_pin(self, request: CheckRequest, pin: Pin) -> tuple[fetch.FetchedSide, ChartValues]:
        """Fetch and render a pin's chart. Return it with the values that it was rendered with."""
        if pin.source is None or pin.obstacle:
            place = f"{pin.location.file}:{pin.location.line}"
            raise CheckError(f"{pin.name} ({place}): {pin.unresolved or pin.obstacle}")
        source = pin_sources.resolve_tag(self._runtime, pin.source, pin.tag_filter)
        values = replace(pin_sources.resolve_values(self._runtime, source, pin.release), is_from_pin=True)
        side = fetch.fetch_side(self._runtime, request, source, values=values)
        if side.output:
            with source.named_in_errors():
                side.output()
        return side, values

    def _locate_finding(self, pin: Pin, finding: Finding) -> Finding:
        """Point a finding at its file in the checkout, where the file is there."""
        location = finding.location
        if (
            location
            and not finding.object
            and pin.unit.form is UnitForm.CHART
            and isinstance(pin.source, InMemorySource)
        ):
            location = replace(location, file=posixpath.join(pin.source.location, location.file).removeprefix("./"))
        is_here = finding.object or isinstance(pin.source, InMemorySource)
        return replace(finding, location=self._checkout.with_local_path(location)) if location and is_here else finding


def _is_dropped(finding: Finding) -> bool:
    """Tell whether a finding says that a CRD has left the chart."""
    return rule_of(finding) is CRD_DELETED_ON_UPGRADE and finding.candidate is None


def _judge_removal(check_run: CheckRun) -> CheckRun:
    """Keep the findings that matter when a chart is removed on purpose: those about CRDs that still have
    objects here.
    """
    in_use = {finding.crd for finding in check_run.findings if finding.object}
    unused = [each.crd for each in check_run.findings if each.effect == "deleted" and each.crd not in in_use]
    kept = replace(check_run, findings=tuple(each for each in check_run.findings if each.crd in in_use), notes=())
    if not unused:
        return kept
    return kept.add_notes(f"This deletes {join_names(unused, 3)}, with any objects that are only in the cluster.")
