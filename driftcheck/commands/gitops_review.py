"""Which pins gitops examines, and one result for each."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from driftcheck import versions
from driftcheck.commands.gitops_deletions import FluxDeletions
from driftcheck.commands.gitops_pin import Examined, Examiner
from driftcheck.commands.options import Options
from driftcheck.crd.resource import Resource
from driftcheck.errors import CheckError, listing
from driftcheck.model import Location, Report, Result, Side, Unchecked
from driftcheck.pipeline import judge
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.findings import finding_of
from driftcheck.pipeline.request import Policy, Request
from driftcheck.rules.drift.crds import CRD_MISSING
from driftcheck.rules.rule import Claim
from driftcheck.rules.targets import CRD_IN_TWO_CHARTS
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.memo import Once
from driftcheck.runtime.parallel import in_parallel
from driftcheck.sources.staging import Problem
from driftcheck.sources.tree import Tree
from driftcheck.targets.pins.changes import Changes, Pair, changes, is_deployers_own, without_repeats
from driftcheck.targets.pins.checkout import Checkout
from driftcheck.targets.pins.inventory import inventory_at_base, inventory_of
from driftcheck.targets.pins.units import Form, Home, Pin

_MOST_GAPS_TOLD = 5
_COMMON_WORDS = {"com", "org", "net", "dev", "app", "api", "operator", "controller", "system", "external", "manager"}


class Review:
    def __init__(
        self,
        runtime: Runtime,
        options: Options,
        policy: Policy,
        checkout: Checkout,
        base: tuple[Tree, list[str]] | None,
    ) -> None:
        """`base` is the tree there, and the files that differ from it."""
        self._runtime, self._policy, self._checkout = runtime, policy, checkout
        self._head = inventory_of(runtime, checkout)
        self._base = inventory_at_base(self._head, checkout, *base) if base else None
        self._files = set(base[1] if base else ())
        self._examiner = Examiner(runtime, options, checkout, self._base, self._head)
        self._unchecked: list[Unchecked] = []

    def report(self, nothing: Request) -> Report:
        """`nothing` stands for a result that is about no pin."""
        found = changes(self._base, self._head, self._files) if self._base else self._everything()
        doubtful = Once(partial(self._head.doubtful, found.untouched))
        doubtful.start()  # While the charts are fetched and rendered.
        examined = self._examine(found.pairs)
        self._unchecked += map(_unread, (*found.gaps, *self._head.problems(doubtful())))
        unresolved = (pin for pin in (*found.unresolved, *self._head.pins(doubtful())) if pin.unresolved)
        self._unchecked += (_unseen(pin, str(pin.unresolved)) for pin in unresolved)
        examined += self._examine(without_repeats([Pair(pin, pin) for pin in self._owners(found.objects, examined)]))
        # It must see which pins have each CRD before those that pass from pin to pin are taken out of the findings.
        deletions = self._base and found.flux and FluxDeletions(found.flux, self._base, self._checkout, examined)
        examined = self._beside_each_other(examined)
        if deletions:
            examined = list(map(deletions.correct, examined))
        screened = judge.screened([each.examination for each in examined], self._policy)
        results = [self._result(each, done) for each, done in zip(examined, screened, strict=True)]
        results = _told_apart(results, [each.pair.pin for each in examined])
        results += (self._fault(nothing, problem) for problem in found.faults)
        first, *rest = results or [replace(judge.result(Examination(nothing), self._policy), candidate=None)]
        told = {entry for result in results for entry in result.unchecked}
        more = (entry for entry in dict.fromkeys(self._unchecked) if entry not in told)
        return Report((replace(first, unchecked=(*first.unchecked, *more)), *rest))

    def _everything(self) -> Changes:
        pins, problems = self._head.pins(), self._head.problems()
        if not pins:
            raise CheckError(
                f"{self._checkout.given} has no pins of Flux, Argo CD, helmfile, kustomize or an umbrella chart. "
                + (problems[0].detail if problems else "Give the directory of a GitOps repository.")
            )
        return Changes(without_repeats([Pair(None, pin) for pin in pins]), [], [], problems, [], [])

    def _examine(self, pairs: list[Pair]) -> list[Examined]:
        return in_parallel(self._examiner.examine, pairs, self._runtime.progress)

    def _unchanged(self, examined: list[Examined]) -> list[Pin]:
        taken = [each.pair.new for each in examined]
        return [pin for pin in self._head.pins() if pin not in taken and not pin.unresolved]

    def _owners(self, objects: list[tuple[Home, Resource]], examined: list[Examined]) -> list[Pin]:
        """The unchanged pins that define the changed objects. The rest are fetched only if the likely ones do not."""

        def defines(pin: Pin, kinds: set[tuple[str, str]], home: Home, resource: Resource) -> bool:
            return (resource.group, resource.kind) in kinds and self._head.serves(pin, home)

        # With several clusters, a changed pin may not be the only one that an object meets.
        tried = [(each.pair.pin, self._examiner.kinds(each)) for each in examined] if objects else []
        strays = [
            each
            for each in objects
            if not any(pin.home == each[0] and defines(pin, kinds, *each) for pin, kinds in tried)
        ]
        unchanged = self._unchanged(examined) if strays else []
        likely = [
            pin
            for pin in unchanged
            if any(_sounds_like(pin, f"{resource.group} {resource.kind}") for _, resource in strays)
        ]
        owners = []
        for pins in (likely, [pin for pin in unchanged if pin not in likely]):
            near = [pin for pin in pins if any(self._head.serves(pin, home) for home, _ in strays)]
            for pin, crds in zip(near, self._crds_of(near), strict=True):
                tried.append((pin, set(crds.values())))
                owners += [pin] if any(defines(*tried[-1], *each) for each in strays) else []
            strays = [
                each
                for each in strays
                if not is_deployers_own(each[1]) and not any(defines(*known, *each) for known in tried)
            ]
        if strays:
            labels = listing(dict.fromkeys(resource.label for _, resource in strays), _MOST_GAPS_TOLD)
            detail = f"{labels}: no pin here defines the kind. Try it with driftcheck lint CRDS --manifests PATH."
            self._unchecked.append(Unchecked("repository", "", detail))
        return owners

    def _crds_of(self, pins: list[Pin]) -> list[dict[str, tuple[str, str]]]:
        """An unchanged pin that cannot be had stops nothing."""

        def crds(pin: Pin) -> dict[str, tuple[str, str]] | Unchecked:
            try:
                return self._examiner.crds(pin)
            except CheckError as error:
                return _unseen(pin, str(error))

        found = in_parallel(crds, pins, self._runtime.progress)
        self._unchecked += (each for each in found if isinstance(each, Unchecked))
        return [{} if isinstance(each, Unchecked) else each for each in found]

    def _beside_each_other(self, examined: list[Examined]) -> list[Examined]:
        gaining = [each for each in examined if self._base and each.gained]
        near = [
            pin
            for pin in (self._unchanged(examined) if gaining else [])
            if any(_may_overlap(pin, each) and self._head.share_cluster(pin, each.pair.pin) for each in gaining)
        ]
        owners = [(pin, set(crds)) for pin, crds in zip(near, self._crds_of(near), strict=True)]
        everyone = [*owners, *((each.pair.pin, each.shipped) for each in examined)]
        done = []
        for each in examined:
            done.append(self._with_neighbours(each, owners, everyone))
            owners.append((each.pair.pin, each.shipped))
        return done

    def _with_neighbours(
        self, examined: Examined, earlier: list[tuple[Pin, set[str]]], everyone: list[tuple[Pin, set[str]]]
    ) -> Examined:
        pin, examination = examined.pair.pin, examined.examination

        def sharing(crds: set[str], owners: list[tuple[Pin, set[str]]]) -> Iterator[tuple[str, Pin]]:
            for other, theirs in owners:
                if (
                    (other.name, other.location) != (pin.name, pin.location)
                    and not _bootstraps(pin, other)
                    and other.variant == pin.variant
                    and crds & theirs
                    and self._head.share_cluster(pin, other)
                ):
                    yield from ((crd, other) for crd in sorted(crds & theirs))

        missing = {finding.crd for finding in examination.findings if finding.rule == CRD_MISSING.id}
        handed_over = {crd for crd, _ in sharing(missing, everyone)}
        findings = [finding for finding in examination.findings if finding.crd not in handed_over]
        for crd, other in sharing(examined.shipped, earlier):
            message = (
                f"{other.name}, in {other.location.file}, installs this CRD too. One of the two fails or overwrites "
                "the other's copy, and removing one can delete it. Switch it off in one of them."
            )
            claim = Claim(CRD_IN_TWO_CHARTS, message, None, other.name, pin.name, crd=crd)
            findings.append(finding_of(claim, examination.request.target.anchor))
        return examined._replace(examination=examination.observing(findings=tuple(findings)))

    def _result(self, examined: Examined, examination: Examination) -> Result:
        result = judge.result(examination, self._policy)
        old, new = examined.pair
        return replace(result, reference=_side(old, result.reference), candidate=_side(new, result.candidate))

    def _fault(self, nothing: Request, problem: Problem) -> Result:
        target = replace(nothing.target, name=problem.file, anchor=self._checkout.located(Location(problem.file)))
        examination = Examination(replace(nothing, target=target), error=problem.detail)
        return replace(judge.result(examination, self._policy), candidate=None)


def _side(pin: Pin | None, fetched: Side | None) -> Side | None:
    if pin is None:
        return None
    if fetched is None or fetched.digest is None or pin.source is None or not pin.source.has_versions:
        return Side(pin.address, pin.version, fetched.digest if fetched else None)
    if pin.source.selector or not fetched.version:
        return replace(fetched, version=fetched.version or pin.version)
    written = (pin.version or "*").partition("@")[0]
    is_exact = written.replace("_", "+") in versions.spellings(fetched.version) or written.startswith("sha256:")
    return replace(fetched, range=None if is_exact else written)


def _told_apart(results: list[Result], pins: list[Pin]) -> list[Result]:
    """Pins of one name get the first of these that differs among them."""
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

    return [replace(result, target=name(pin)) for result, pin in zip(results, pins, strict=True)]


def _bootstraps(first: Pin, second: Pin) -> bool:
    """A helmfile often installs the very release that Flux or Argo CD then takes over."""
    forms = [pin.unit.form is Form.HELMFILE for pin in (first, second)]
    return forms[0] != forms[1] and (first.name, first.chart) == (second.name, second.chart)


def _may_overlap(unchanged: Pin, examined: Examined) -> bool:
    """A CRD gets a second owner only where a pin gains it. A mere bump is not worth fetching every chart for."""
    old, new = examined.pair
    is_bump = old and new and old.version != new.version
    return not is_bump or _sounds_like(unchanged, " ".join([examined.pair.pin.chart, *examined.gained]))


def _sounds_like(pin: Pin, names: str) -> bool:
    words = set(re.findall(r"[a-z]{3,}", f"{pin.name} {pin.chart}".lower())) - _COMMON_WORDS
    return any(word in re.sub(r"[_-]", "", names.lower()) for word in words)


def _unread(problem: Problem) -> Unchecked:
    return Unchecked("repository", "", problem.detail)


def _unseen(pin: Pin, why: str) -> Unchecked:
    return Unchecked("pin", "", f"{pin.name} ({pin.location.file}:{pin.location.line}), an unchanged pin: {why}")
