"""One pin, put through the pipeline with the objects of its cluster."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from driftcheck import versions
from driftcheck.commands.options import Options
from driftcheck.crd.resource import Objects, Origin
from driftcheck.errors import CheckError, NotFoundError, listing
from driftcheck.helm.render import FLAG_ADVICE
from driftcheck.model import Command, Finding, Unchecked
from driftcheck.pipeline import resolve, run
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.load import bundle_from
from driftcheck.pipeline.request import Question, Request
from driftcheck.rules.charts.upgrade import CRD_DELETED_ON_UPGRADE
from driftcheck.rules.drift.crds import CRD_MISSING
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.parallel import in_parallel
from driftcheck.sources.git import GitRepository
from driftcheck.sources.local import InMemory
from driftcheck.sources.source import Source
from driftcheck.targets.pins.changes import Pair
from driftcheck.targets.pins.checkout import Checkout
from driftcheck.targets.pins.inventory import Inventory
from driftcheck.targets.pins.units import Form, Pin, Release
from driftcheck.targets.target import Target, Values
from driftcheck.values import decode

_GROUP = re.compile(r"""group"?: *["']?([a-z0-9-]+(?:\.[a-z0-9-]+)+)""")
_NO_CHART = InMemory("nothing", files={"Chart.yaml": b"apiVersion: v2\nname: nothing\nversion: 0.0.0\n"})


class Examined(NamedTuple):
    pair: Pair
    examination: Examination

    @property
    def shipped(self) -> set[str]:
        """The CRDs that the pin has now."""
        gone = {each.crd for each in self.examination.findings if each.rule == CRD_MISSING.id or _is_dropped(each)}
        return set(self.examination.observed.crds) - gone if self.pair.new else set()

    @property
    def gained(self) -> set[str]:
        return set(self.examination.observed.uncompared) if self.examination.references else self.shipped


class Examiner:
    def __init__(
        self, runtime: Runtime, options: Options, checkout: Checkout, base: Inventory | None, head: Inventory
    ) -> None:
        self._runtime, self._options, self._checkout, self._base, self._head = runtime, options, checkout, base, head

    def examine(self, pair: Pair) -> Examined:
        """Never raises: a pin that cannot be checked has its error."""
        # A change can mend a pin that never worked. That is a first install.
        old, new = pair.old if pair.old and not pair.old.unresolved else None, pair.new
        gaps = [f"{gap}." for gap in pair.pin.release.gaps]
        if pair.old and not old:
            gaps.append(f"the upgrade, since at the base {pair.old.unresolved}")
        request = self._request(pair.pin, Question.UPGRADE if old else Question.INSTALL)
        try:
            done = run.examination(self._runtime, self._prepared(request, old, new))
        except Exception as error:
            done = Examination(request, error=error_text(error))
        if done.error:
            return Examined(pair, replace(done, error=done.error.removesuffix(FLAG_ADVICE)))
        # Projects can share an API group, and the other's objects are its own pin's matter.
        unchecked = [entry for entry in done.observed.unchecked if entry.what != "object" or entry.crd]
        unchecked += (Unchecked("values", "", gap) for gap in gaps)
        # Its row says that it has no CRDs.
        notes = done.observed.notes if done.observed.crds else ()
        done = done.observing(
            findings=tuple(self._on_disk(pair.pin, each) for each in done.findings),
            unchecked=tuple(unchecked),
            notes=notes,
        )
        return Examined(pair, done if new else _as_removal(done))

    def crds(self, pin: Pin) -> dict[str, tuple[str, str]]:
        """The group and kind of each of the pin's CRDs, by its name."""
        try:
            return self._definitions(self._fetched(self._request(pin, Question.INSTALL), pin)[0])
        except CheckError as error:
            raise CheckError(error_text(error).removesuffix(FLAG_ADVICE)) from None

    def kinds(self, examined: Examined) -> set[tuple[str, str]]:
        done = examined.examination
        sides = () if done.error or done.candidate is None else (done.candidate, *done.references)
        return {kind for side in sides for kind in self._definitions(side).values()}

    def _definitions(self, side: resolve.Fetched) -> dict[str, tuple[str, str]]:
        def read() -> dict[str, tuple[str, str]]:
            crds = bundle_from(side, may_be_empty=True).crds
            return {crd.name: (crd.group, str(crd.kind)) for crd in crds}

        found = self._runtime.cache.derived(["kinds", side.key], read)
        return {name: (group, kind) for name, (group, kind) in found.items()}

    def _groups_in(self, side: resolve.Fetched) -> set[str]:
        """At least the API groups of its CRDs. The text shows them sooner than parsing does, but a Job's are packed."""
        texts = list(map(decode, [side.output()] if side.output else side.content.spread().values()))
        found = {group for text in texts if "CustomResourceDefinition" in text for group in _GROUP.findall(text)}
        if found and not any("\nkind: Job\n" in text for text in texts):
            return found
        return found | {group for group, _ in self._definitions(side).values()}

    def _request(self, pin: Pin, question: Question) -> Request:
        target = Target(
            pin.source or InMemory(pin.address or pin.name),
            name=pin.name,
            deployer=pin.deployer,
            namespace=pin.release.namespace or None,
            release_name=pin.release.name or None,
            kube_version=self._options.kube_version,
            api_versions=(*pin.release.api_versions, *self._options.api_versions),
            anchor=self._checkout.located(pin.location),
        )
        return Request(target, question, Command.GITOPS, self._options.prove, may_lack_crds=True)

    def _prepared(self, request: Request, old: Pin | None, new: Pin | None) -> Request:
        """With its sides and its objects. Which objects are built follows from the CRDs, so those come first."""
        pins = [pin for pin in (old, new) if pin]
        sides = in_parallel(lambda pin: self._fetched(request, pin), pins, self._runtime.progress)
        groups = frozenset(group for side, _ in sides for group in self._groups_in(side))
        target = replace(request.target, chart=_NO_CHART)
        if old:
            target = replace(target, release=(sides[0][0].source,), old_values=sides[0][1])
        if new:
            target = replace(target, chart=sides[-1][0].source, values=sides[-1][1])
        manifests = self._head.objects(pins[-1], groups) if pins else Objects()
        before = self._base.objects(pins[0], groups).resources if self._base and old else ()
        stored = Objects(tuple(replace(each, origin=Origin.BASE) for each in before), is_complete=True)
        return replace(request, target=replace(target, manifests=(manifests,), stored=(stored,)))

    def _fetched(self, request: Request, pin: Pin) -> tuple[resolve.Fetched, Values]:
        if pin.source is None or pin.obstacle:
            place = f"{pin.location.file}:{pin.location.line}"
            raise CheckError(f"{pin.name} ({place}): {pin.unresolved or pin.obstacle}")
        source, values = self._at_tag(pin.source), pin.release.values
        if pin.release.chart_values:
            values = replace(
                values, files=(*_in_chart(source, source.fetch(self._runtime).files(), pin.release), *values.files)
            )
        side = resolve.fetched(self._runtime, request, source, values=values)
        if side.output:
            with source.naming():
                side.output()
        return side, values

    def _at_tag(self, source: Source) -> Source:
        """Flux and Argo CD take a range of a git repository's tags."""
        if not (isinstance(source, GitRepository) and re.search(r"[*^~<>=|]|\.[xX]\b", source.version or "")):
            return source
        tags = versions.in_range((item.version for item in source.published(self._runtime)), source.version or "")
        if not tags:
            raise NotFoundError(f"{source}: no tag is in that range.")
        return source.at(tags[0])

    def _on_disk(self, pin: Pin, finding: Finding) -> Finding:
        location = finding.location
        if location and not finding.object and pin.unit.form is Form.CHART and isinstance(pin.source, InMemory):
            location = replace(location, file=posixpath.join(pin.source.location, location.file).removeprefix("./"))
        is_here = finding.object or isinstance(pin.source, InMemory)
        return replace(finding, location=self._checkout.located(location)) if location and is_here else finding


def _in_chart(source: Source, files: dict[str, bytes], release: Release) -> Iterator[bytes]:
    """Flux names such files of values from the top of a git repository, and Argo CD from the chart."""
    for name in release.chart_values:
        path = name.removeprefix("./").removeprefix(f"{source.selector or source.name}/")
        if path in files:
            yield files[path]
        elif not release.may_lack_chart_values:
            raise NotFoundError(f"{source}: the chart has no values file {name}. Check the pin.")


def _is_dropped(finding: Finding) -> bool:
    return finding.rule == CRD_DELETED_ON_UPGRADE.id and finding.candidate is None


def _as_removal(examination: Examination) -> Examination:
    """A chart is removed on purpose. That is a fault only where the repository still has objects of its CRDs."""
    in_use = {finding.crd for finding in examination.findings if finding.object}
    unused = [each.crd for each in examination.findings if each.effect == "deleted" and each.crd not in in_use]
    kept = examination.observing(findings=tuple(each for each in examination.findings if each.crd in in_use), notes=())
    if not unused:
        return kept
    return kept.noting(f"This deletes {listing(unused, 3)}, with any objects that are only in the cluster.")
