"""The findings about a CRD that more than one pin of a cluster has: shipped twice, handed over, or kept apart."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from driftcheck.catalog import rule_of
from driftcheck.config.target import ChartValues
from driftcheck.differ.crds import CRD_MISSING, compare
from driftcheck.engine.gaps import list_breaking_changes
from driftcheck.errors import CheckError, join_names
from driftcheck.gitops.pin_check import CheckedPin
from driftcheck.helm.switches import find_crd_switches
from driftcheck.inputs.fetch import FetchedSide
from driftcheck.inputs.findings import make_finding
from driftcheck.inputs.load import read_crd_set
from driftcheck.manifests.units import Pin, UnitForm
from driftcheck.model import Finding, Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.releases.cluster import ClusterView
from driftcheck.releases.rendering import Releases, is_in_repository, read_crds
from driftcheck.rollout.deployers import DeploySettings
from driftcheck.rollout.two_charts import CRD_IN_TWO_CHARTS
from driftcheck.rules.rule import DiffContext, Violation
from driftcheck.versions import parse_kube_version


class SharedCrds:
    """Holds the CRDs of the checked pins against those of the other pins of their clusters."""

    def __init__(self, head: ClusterView, releases: Releases, checked: list[CheckedPin]) -> None:
        self._head, self._releases = head, releases
        self._checked_pins = {each.pair.new for each in checked}

    def check_kept_apart(self, checked: CheckedPin) -> CheckedPin:
        """Compare the CRDs that a chart ships but does not send with the copies that another pin installs.

        The cluster gets those copies, so what was found about the chart's own does not hold.
        """
        (old, new), run = checked.pair, checked.run
        if run.error or not (new and run.candidate and run.candidate.output) or (old and old.source == new.source):
            return checked
        unsent = self._list_unsent(checked)
        try:
            switched_off = self._list_switched_off(checked)
        except CheckError as error:
            detail = f"The CRDs that are switched off in {new.name} could not be rendered: {error}"
            switched_off, run = [], replace(run, unchecked=(*run.unchecked, Unchecked("reference", "", detail)))
        findings: list[Finding] = []
        kept_apart = set()
        for crd in (*unsent, *switched_off):
            for keeper in self._find_keepers(new, crd):
                if crd in switched_off or keeper not in self._checked_pins or self._head.order.waits_for(new, keeper):
                    kept_apart.add(crd.name)
                    findings += self._compare_copies(checked, crd, keeper)
        findings += (each for each in run.findings if each.crd not in kept_apart or each.effect == "deleted")
        if old and (unplaced := [crd.name for crd in switched_off if crd.name not in {*kept_apart, *run.crds}]):
            detail = (
                f"The chart's copies of {join_names(unplaced, 3)} changed, but they are switched off, and no other pin "
                "here installs them. If the cluster has them, compare with it: driftcheck diff kube: CHART."
            )
            run = replace(run, unchecked=(*run.unchecked, Unchecked("reference", "", detail)))
        return checked._replace(run=replace(run, findings=tuple(findings)), kept_apart=frozenset(kept_apart))

    def check_dependents(self, checked: CheckedPin) -> CheckedPin:
        """Compare the CRDs that a pin installs with the copies that unchanged charts ship and do not send.

        The installed copy can fall behind those only if it is new, or if its change is breaking.
        """
        (old, new), run = checked.pair, checked.run
        if run.error or not (new and run.candidate):
            return checked
        names = {each.crd for each in list_breaking_changes(run)} if old else set(run.crds)
        groups = {name.partition(".")[2] for name in names}
        others = [other for other in self._head.pins if other not in self._checked_pins] if groups else []
        findings: list[Finding] = []
        for other in others:
            for crd in self._list_left_to_others(other, groups):
                if crd.name in names and new in self._find_keepers(other, crd):
                    advice = f"{other.name}, in {other.location.file}, relies on this CRD. Copy it from that chart."
                    known = [each for side in run.references for each in _find_shortfalls(checked, crd, side)]
                    found = (each for each in _find_shortfalls(checked, crd, run.candidate) if each not in known)
                    findings += (_make_warning(checked, each, advice) for each in found)
        return checked._replace(run=replace(run, findings=(*run.findings, *findings)))

    def check_overlaps(self, checked: list[CheckedPin], *, has_base: bool) -> list[CheckedPin]:
        """Look for CRDs that two pins of one cluster ship, or that move from one to another."""
        gained = {name for each in checked for name in each.gained_crds} if has_base else set()
        groups = sorted({name.partition(".")[2] for name in gained})
        owners = [
            (provider.pin, {crd.name for crd in provider.crds} & gained)
            for group in groups
            for provider in self._head.find_providers(group)
            if provider.pin not in self._checked_pins
        ]
        shippers = [each for each in checked if each.shipped_crds]
        everyone = [*owners, *((each.pair.pin, each.shipped_crds) for each in shippers)]
        done = []
        for each in checked:
            done.append(self._check_overlap(each, owners, everyone) if each.run.crds else each)
            if each.shipped_crds:
                owners.append((each.pair.pin, each.shipped_crds - each.kept_apart))
        return done

    def _list_unsent(self, checked: CheckedPin) -> list[Crd]:
        """Return the CRDs that changed in a chart's `crds/`, where the deployer does not upgrade those."""
        run = checked.run
        if not (run.candidate and run.references) or _updates_crds_directory(checked.pair.pin):
            return []
        names = {finding.crd for finding in run.active("error", "warning")}
        crds = read_crds(run.candidate) if names else []
        return [crd for crd in crds if crd.name in names and crd.placement == "crds"]

    def _list_switched_off(self, checked: CheckedPin) -> list[Crd]:
        """Return the CRDs that changed in a chart's files, and that the pin's values or its deployer leave out."""
        old, new = checked.pair.old, checked.deployed
        assert new
        before = self._releases.list_crd_files(old) if old and old.source else {}
        changed = {name for name, digest in self._releases.list_crd_files(new).items() if before.get(name) != digest}
        rendered = self._releases.list_crds(new)
        if changed <= {crd.file for crd in rendered}:
            return []
        names = {crd.name for crd in rendered}
        return [crd for crd in self._list_all_crds(new) if crd.name not in names and crd.document.file in changed]

    def _list_left_to_others(self, pin: Pin, groups: Collection[str]) -> list[Crd]:
        """Return the CRDs that an unchanged chart ships and does not keep up to date, if it has any of these groups."""
        try:
            if is_in_repository(pin) or not any(self._releases.may_define(pin, group) for group in groups):
                return []
            rendered = self._releases.list_crds(pin)
            sent = {crd.name for crd in rendered if crd.placement != "crds" or _updates_crds_directory(pin)}
            return [crd for crd in self._list_all_crds(pin) if crd.name not in sent]
        except CheckError as error:
            self._head.unreachable.setdefault(pin, pin.unresolved or str(error))
            return []

    def _list_all_crds(self, pin: Pin) -> list[Crd]:
        """Return the CRDs that a chart has with all its switches for them on."""
        switches = tuple(find_crd_switches(self._releases.render(pin).side.content.unpacked_files()))
        values = pin.release.values
        try:
            # The chart's defaults switch on what the pin switches off.
            side = self._releases.render(pin.with_values(ChartValues(set=switches))).side
        except CheckError:
            given = replace(values, set=(*values.set, *switches), skips_crds=False)
            side = self._releases.render(pin.with_values(given)).side
        crds = {crd.name: crd for crd in read_crds(side)}
        if not switches:
            return list(crds.values())
        # A switch can also add to a CRD, as one that serves an old version does. Few people want that copy.
        with suppress(CheckError):
            crds |= {crd.name: crd for crd in read_crds(self._releases.render(pin.with_values(ChartValues())).side)}
        return list(crds.values())

    def _find_keepers(self, pin: Pin, crd: Crd) -> Iterator[Pin]:
        """Yield the other pins of the cluster that install this CRD, and keep it up to date."""
        for other, crds in self._head.find_providers(crd.group):
            copies = (each for each in crds if each.name == crd.name)
            is_sent = any(each.placement != "crds" or _updates_crds_directory(other) for each in copies)
            if is_sent and other != pin and self._head.inventory.clusters.serves(other, pin.home):
                yield other

    def _compare_copies(self, checked: CheckedPin, wanted: Crd, keeper: Pin) -> Iterator[Finding]:
        """Warn of what the keeper's copy of a CRD prunes or refuses, and the chart's own would not."""
        advice = f"The cluster gets this CRD from {keeper.name}, in {keeper.location.file}. Update it there too."
        for violation in _find_shortfalls(checked, wanted, self._head.render(keeper).side):
            yield _make_warning(checked, violation, advice)

    def _check_overlap(
        self, checked: CheckedPin, earlier: list[tuple[Pin, set[str]]], everyone: list[tuple[Pin, set[str]]]
    ) -> CheckedPin:
        """Warn of each CRD that an earlier pin ships too, and drop the findings about those that another took over."""
        pin, run = checked.pair.pin, checked.run

        def find_sharers(crds: set[str], owners: list[tuple[Pin, set[str]]]) -> Iterator[tuple[str, Pin]]:
            for other, theirs in owners:
                if (
                    crds & theirs
                    and (other.name, other.location) != (pin.name, pin.location)
                    and not _is_bootstrap(pin, other)
                    and other.variant == pin.variant
                    and self._head.inventory.clusters.share_cluster(pin, other)
                ):
                    yield from ((crd, other) for crd in sorted(crds & theirs))

        missing = {finding.crd for finding in run.findings if rule_of(finding) is CRD_MISSING}
        handed_over = {crd for crd, _ in find_sharers(missing, everyone)}
        findings = [finding for finding in run.findings if finding.crd not in handed_over]
        for crd, other in find_sharers(checked.shipped_crds - checked.kept_apart, earlier):
            message = (
                f"{other.name}, in {other.location.file}, installs this CRD too. One of the two fails or overwrites "
                "the other's copy, and removing one can delete it. Switch it off in one of them."
            )
            violation = Violation(CRD_IN_TWO_CHARTS, message, None, other.name, pin.name, crd=crd)
            findings.append(make_finding(violation, run.request.target.anchor))
        return checked._replace(run=replace(run, findings=tuple(findings)))


def _find_shortfalls(checked: CheckedPin, wanted: Crd, installed: FetchedSide) -> list[Violation]:
    """Return what the installed copy of a CRD prunes or refuses, and the chart's own would not."""
    copy = read_crd_set(installed, may_be_empty=True).first(wanted.name)
    kube_version = parse_kube_version(checked.run.request.kube_version)
    context = DiffContext("the chart's own copy", "the installed copy", kube_version)
    return [violation for violation in compare(wanted, copy, context) if violation.severity == "error"]


def _make_warning(checked: CheckedPin, violation: Violation, advice: str) -> Finding:
    warning = violation._replace(message=f"{violation.message} {advice}").as_hazard()
    return make_finding(warning, checked.run.request.target.anchor)


def _updates_crds_directory(pin: Pin) -> bool:
    return DeploySettings(pin.deployer).ways.updates_crds


def _is_bootstrap(first: Pin, second: Pin) -> bool:
    """Tell whether one pin is a helmfile that installs the very release which Flux or Argo CD then takes over."""
    forms = [pin.unit.form is UnitForm.HELMFILE for pin in (first, second)]
    return forms[0] != forms[1] and (first.name, first.chart) == (second.name, second.chart)
