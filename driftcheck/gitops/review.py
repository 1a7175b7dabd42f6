"""Chooses the pins that `gitops` checks, and makes one result for each."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from driftcheck import versions
from driftcheck.catalog import rule_of
from driftcheck.differ.crds import CRD_MISSING
from driftcheck.engine import judge
from driftcheck.engine.gaps import list_breaking_changes
from driftcheck.engine.options import CheckOptions
from driftcheck.errors import CheckError, join_names
from driftcheck.fetcher.staging import FileProblem
from driftcheck.fetcher.tree import FileTree
from driftcheck.gitops import unchecked_fields
from driftcheck.gitops.changes import PinChange, RepositoryDiff, diff_repository, is_deployer_object, without_repeats
from driftcheck.gitops.deletions import FluxDeletions
from driftcheck.gitops.helmfile_releases import HelmfileChanges
from driftcheck.gitops.pin_check import CheckedPin, PinChecker
from driftcheck.gitops.repository_result import build_repository_result
from driftcheck.gitops.variables import VariableCheck
from driftcheck.inputs.findings import make_finding
from driftcheck.inputs.request import Policy
from driftcheck.manifests.checkout import Checkout
from driftcheck.manifests.inventory import build_inventory, inventory_at_base
from driftcheck.manifests.units import ClusterScope, Pin, UnitForm
from driftcheck.model import Location, Report, Side, Unchecked
from driftcheck.normalizer.resource import Resource
from driftcheck.rollout.two_charts import CRD_IN_TWO_CHARTS
from driftcheck.rules.rule import Violation
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.memo import Once
from driftcheck.runtime.parallel import map_in_parallel

_MOST_GAPS_TOLD = 5
_COMMON_WORDS = {"com", "org", "net", "dev", "app", "api", "operator", "controller", "system", "external", "manager"}


class Review:
    """One run of `gitops` over a repository."""

    def __init__(
        self,
        runtime: Runtime,
        options: CheckOptions,
        policy: Policy,
        checkout: Checkout,
        base: tuple[FileTree, list[str]] | None,
    ) -> None:
        """`base` is the tree there, and the files that differ from it."""
        self._runtime, self._options, self._policy, self._checkout = runtime, options, policy, checkout
        self._head = build_inventory(runtime, checkout)
        self._base = inventory_at_base(self._head, checkout, *base) if base else None
        self._files = set(base[1] if base else ())
        self._examiner = PinChecker(runtime, options, checkout, self._base, self._head)
        self._unchecked: list[Unchecked] = []

    def run(self) -> Report:
        """Check the pins, and report on each."""
        found = diff_repository(self._base, self._head, self._files) if self._base else self._list_all_pins()
        doubtful = Once(partial(self._head.units_with_gaps, found.untouched))
        doubtful.start()  # While the charts are fetched and rendered.
        examined = self._check_pins(found.pairs)
        self._unchecked += map(_report_unread, (*found.gaps, *self._head.problems(doubtful())))
        unresolved = (pin for pin in (*found.unresolved, *self._head.pins(doubtful())) if pin.unresolved)
        self._unchecked += (_report_unseen(pin, str(pin.unresolved)) for pin in unresolved)
        examined += self._check_pins(
            without_repeats([PinChange(pin, pin) for pin in self._find_owners(found.objects, examined)])
        )
        # It must see which pins have each CRD before those that pass from pin to pin are taken out of the findings.
        deletions = self._base and found.flux and FluxDeletions(found.flux, self._base, self._checkout, examined)
        examined = self._check_overlaps(examined)
        if deletions:
            examined = list(map(deletions.correct, examined))
        if self._base:
            examined = list(map(HelmfileChanges(self._head, examined).correct, examined))
        lists_all = not self._base or any(list_breaking_changes(each.run) for each in examined)
        before = self._base.units if self._base else ()
        self._unchecked += unchecked_fields.list_for_units(before, self._head.units, lists_all=lists_all)
        examined = VariableCheck(self._base, self._head, self._checkout).add_findings(examined, found.untouched)
        return self._build_report(examined, found.faults)

    def _list_all_pins(self) -> RepositoryDiff:
        """Treat every pin as newly added, for a run without `--base`."""
        pins, problems = self._head.pins(), self._head.problems()
        if not pins:
            raise CheckError(
                f"{self._checkout.given} has no pins of Flux, Argo CD, helmfile, kustomize or an umbrella chart. "
                + (problems[0].detail if problems else "Give the directory of a GitOps repository.")
            )
        return RepositoryDiff(without_repeats([PinChange(None, pin) for pin in pins]), [], [], problems, [], [])

    def _check_pins(self, pairs: list[PinChange]) -> list[CheckedPin]:
        return map_in_parallel(self._examiner.check, pairs, self._runtime.progress)

    def _find_unchanged(self, examined: list[CheckedPin]) -> list[Pin]:
        """Return the pins that have not been checked."""
        taken = [each.pair.new for each in examined]
        return [pin for pin in self._head.pins() if pin not in taken and not pin.unresolved]

    def _find_owners(self, objects: list[tuple[ClusterScope, Resource]], examined: list[CheckedPin]) -> list[Pin]:
        """Find the unchanged pins that define the changed objects.

        The unlikely ones are fetched only if the likely ones do not.
        """

        def defines(pin: Pin, kinds: set[tuple[str, str]], home: ClusterScope, resource: Resource) -> bool:
            return (resource.group, resource.kind) in kinds and self._head.clusters.serves(pin, home)

        # With several clusters, a changed pin may not be the only one that an object meets.
        tried = [(each.pair.pin, self._examiner.find_kinds(each)) for each in examined] if objects else []
        strays = [
            each
            for each in objects
            if not any(pin.home == each[0] and defines(pin, kinds, *each) for pin, kinds in tried)
        ]
        unchanged = self._find_unchanged(examined) if strays else []
        likely = [
            pin
            for pin in unchanged
            if any(_sounds_like(pin, f"{resource.group} {resource.kind}") for _, resource in strays)
        ]
        owners = []
        for pins in (likely, [pin for pin in unchanged if pin not in likely]):
            near = [pin for pin in pins if any(self._head.clusters.serves(pin, home) for home, _ in strays)]
            for pin, crds in zip(near, self._fetch_crds(near), strict=True):
                tried.append((pin, set(crds.values())))
                owners += [pin] if any(defines(*tried[-1], *each) for each in strays) else []
            strays = [
                each
                for each in strays
                if not is_deployer_object(each[1]) and not any(defines(*known, *each) for known in tried)
            ]
        if strays:
            labels = join_names(dict.fromkeys(resource.label for _, resource in strays), _MOST_GAPS_TOLD)
            detail = f"{labels}: no pin here defines the kind. Try it with driftcheck lint CRDS --manifests PATH."
            self._unchecked.append(Unchecked("kind", "", detail))
        return owners

    def _fetch_crds(self, pins: list[Pin]) -> list[dict[str, tuple[str, str]]]:
        """Return each pin's CRDs. A pin that cannot be fetched is listed as not checked, and stops nothing."""

        def crds(pin: Pin) -> dict[str, tuple[str, str]] | Unchecked:
            try:
                return self._examiner.find_crds(pin)
            except CheckError as error:
                return _report_unseen(pin, str(error))

        found = map_in_parallel(crds, pins, self._runtime.progress)
        self._unchecked += (each for each in found if isinstance(each, Unchecked))
        return [{} if isinstance(each, Unchecked) else each for each in found]

    def _check_overlaps(self, examined: list[CheckedPin]) -> list[CheckedPin]:
        """Look for CRDs that two pins of one cluster ship, or that move from one to another."""
        gaining = [each for each in examined if self._base and each.gained_crds]
        near = [
            pin
            for pin in (self._find_unchanged(examined) if gaining else [])
            if any(
                _may_overlap(pin, each) and self._head.clusters.share_cluster(pin, each.pair.pin) for each in gaining
            )
        ]
        owners = [(pin, set(crds)) for pin, crds in zip(near, self._fetch_crds(near), strict=True)]
        everyone = [*owners, *((each.pair.pin, each.shipped_crds) for each in examined)]
        done = []
        for each in examined:
            done.append(self._check_overlap(each, owners, everyone))
            owners.append((each.pair.pin, each.shipped_crds))
        return done

    def _check_overlap(
        self, examined: CheckedPin, earlier: list[tuple[Pin, set[str]]], everyone: list[tuple[Pin, set[str]]]
    ) -> CheckedPin:
        """Add a finding for each CRD that an earlier pin ships too, and drop those about CRDs that another pin
        took over.
        """
        pin, check_run = examined.pair.pin, examined.run

        def sharing(crds: set[str], owners: list[tuple[Pin, set[str]]]) -> Iterator[tuple[str, Pin]]:
            for other, theirs in owners:
                if (
                    (other.name, other.location) != (pin.name, pin.location)
                    and not _is_bootstrap(pin, other)
                    and other.variant == pin.variant
                    and crds & theirs
                    and self._head.clusters.share_cluster(pin, other)
                ):
                    yield from ((crd, other) for crd in sorted(crds & theirs))

        missing = {finding.crd for finding in check_run.findings if rule_of(finding) is CRD_MISSING}
        handed_over = {crd for crd, _ in sharing(missing, everyone)}
        findings = [finding for finding in check_run.findings if finding.crd not in handed_over]
        for crd, other in sharing(examined.shipped_crds, earlier):
            message = (
                f"{other.name}, in {other.location.file}, installs this CRD too. One of the two fails or overwrites "
                "the other's copy, and removing one can delete it. Switch it off in one of them."
            )
            violation = Violation(CRD_IN_TWO_CHARTS, message, None, other.name, pin.name, crd=crd)
            findings.append(make_finding(violation, check_run.request.target.anchor))
        return examined._replace(run=replace(check_run, findings=tuple(findings)))

    def _build_report(self, examined: list[CheckedPin], faults: list[FileProblem]) -> Report:
        """Make a result for each pin and each file that the change broke, or else one for the repository."""
        results = []
        check_runs = judge.screen_runs([each.run for each in examined], self._policy)
        names = _name_uniquely([each.pair.pin for each in examined])
        for ((old, new), _), check_run, name in zip(examined, check_runs, names, strict=True):
            result = judge.build_result(check_run, self._policy, self._unchecked)
            reference, candidate = _describe_side(old, result.reference), _describe_side(new, result.candidate)
            results.append(replace(result, target=name, reference=reference, candidate=candidate))
        for fault in faults:
            anchor = self._checkout.with_local_path(Location(fault.file))
            results.append(build_repository_result(fault.file, self._options, self._policy, fault.detail, anchor))
        first, *rest = results or [build_repository_result(self._checkout.given, self._options, self._policy)]
        # The JSON report has no place outside its results, so the repository's gaps go with the first.
        told = {entry.detail for result in results for entry in result.unchecked}
        more = (entry for entry in self._unchecked if entry.detail not in told)
        return Report((judge.add_gaps(first, more, self._policy), *rest))


def _describe_side(pin: Pin | None, fetched: Side | None) -> Side | None:
    """Describe a pin as one side of a result, with the range that it was written as."""
    if pin is None:
        return None
    if fetched is None or fetched.digest is None or pin.source is None or not pin.source.has_versions:
        return Side(pin.address, pin.version, fetched.digest if fetched else None)
    if pin.source.selector or not fetched.version:
        return replace(fetched, version=fetched.version or pin.version)
    written = (pin.version or "*").partition("@")[0]
    is_exact = written.replace("_", "+") in versions.spellings(fetched.version) or written.startswith("sha256:")
    return replace(fetched, range=None if is_exact else written)


def _name_uniquely(pins: list[Pin]) -> list[str]:
    """Name each pin. Those of one name get a suffix: the first of their cluster, environment or file that differs."""
    ways = (
        lambda pin: pin.home.cluster,
        lambda pin: pin.variant,
        lambda pin: pin.location.file,
        lambda pin: pin.home.root,
        lambda pin: pin.release.namespace,
        lambda pin: f"{pin.location.file}:{pin.location.line}",
    )
    numbers = Counter(pin.name for pin in pins)

    def name(pin: Pin) -> str:
        for way in ways if numbers[pin.name] > 1 else ():
            labels = [way(other) for other in pins if other.name == pin.name]
            if way(pin) and labels.count(way(pin)) == 1:
                return f"{pin.name} ({way(pin)})"
        return pin.name

    return list(map(name, pins))


def _is_bootstrap(first: Pin, second: Pin) -> bool:
    """Tell whether one pin is a helmfile that installs the very release which Flux or Argo CD then takes over."""
    forms = [pin.unit.form is UnitForm.HELMFILE for pin in (first, second)]
    return forms[0] != forms[1] and (first.name, first.chart) == (second.name, second.chart)


def _may_overlap(unchanged: Pin, examined: CheckedPin) -> bool:
    """Guess whether an unchanged pin may ship a CRD that a changed one gains.

    A mere bump is not worth fetching every chart for.
    """
    old, new = examined.pair
    is_bump = old and new and old.version != new.version
    return not is_bump or _sounds_like(unchanged, " ".join([examined.pair.pin.chart, *examined.gained_crds]))


def _sounds_like(pin: Pin, names: str) -> bool:
    words = set(re.findall(r"[a-z]{3,}", f"{pin.name} {pin.chart}".lower())) - _COMMON_WORDS
    return any(word in re.sub(r"[_-]", "", names.lower()) for word in words)


def _report_unread(problem: FileProblem) -> Unchecked:
    return Unchecked("repository", "", problem.detail)


def _report_unseen(pin: Pin, why: str) -> Unchecked:
    return Unchecked("pin", "", f"{pin.name} ({pin.location.file}:{pin.location.line}), an unchanged pin: {why}")
