"""sync: mend a chart directory's CRDs from the release."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from driftcheck.commands import sync_checks
from driftcheck.commands.sync_draft import Draft
from driftcheck.commands.sync_release import with_release
from driftcheck.commands.sync_switches import Addition, Intent
from driftcheck.crd.definition import Bundle, Crd
from driftcheck.crd.documents import Specs
from driftcheck.errors import CheckError, listing
from driftcheck.mend.additions import added
from driftcheck.mend.existing import Upstream, mended
from driftcheck.mend.holders import defining, text_of
from driftcheck.mend.original import original_of
from driftcheck.mend.siblings import sibling_for
from driftcheck.mend.text import UnsafeError
from driftcheck.model import Finding
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.load import bundle_from
from driftcheck.pipeline.request import Policy, Question
from driftcheck.pipeline.resolve import Fetched
from driftcheck.report.wording import full_text
from driftcheck.rules.effects import DRIFT_EFFECTS
from driftcheck.runtime.changes import Changes
from driftcheck.runtime.context import Runtime
from driftcheck.targets.target import Target
from driftcheck.values import decode


class Scope(NamedTuple):
    brings_all: bool = False
    app_version: str | None = None


@dataclass
class Repair:
    """One target's."""

    draft: Draft
    found: Examination
    """The chart against the release, before its CRDs were edited."""
    notes: list[str] = field(default_factory=list)
    upgrade: Examination | None = None
    """From the chart as it was. None where nothing changes."""

    def warnings(self) -> list[str]:
        """The release's own changes can hurt those who upgrade, which no repair helps."""
        errors = self.upgrade.active("error") if self.upgrade else []
        if not errors:
            return []
        number = f"{len(errors)} breaking changes, such as" if errors[1:] else "a breaking change, in"
        return [
            f"For those who upgrade, the release's CRDs bring {number} "
            f"{full_text(errors[0])} For the upgrade notes, run driftcheck checklist --base HEAD on the edited chart."
        ]


class Plan(NamedTuple):
    changes: Changes
    repairs: list[Repair]


def plan(runtime: Runtime, targets: list[Target], policy: Policy, scope: Scope) -> Plan:
    """The changes, once every chart has been rendered with all of them and has passed."""
    changes: Changes = {}
    intent, specs = Intent(), Specs()
    drafts = [Draft(runtime, target.chart, changes) for target in targets]
    repairs = []
    for target, draft in zip(targets, drafts, strict=True):
        if scope.app_version:
            with _refusing(draft, "Chart.yaml"):
                draft.change(with_release(runtime, target, draft, scope.app_version))
        found = sync_checks.examined(runtime, replace(target, chart=draft.source), Question.DRIFT, policy)
        repairs.append(Repair(draft, found))
        _Mender(repairs[-1], intent, specs, scope.brings_all).mend()
    for repair in repairs:
        repair.notes += _about_dropped(repair.found, [each.found for each in repairs])
        repair.upgrade = sync_checks.checked(runtime, repair.draft, repair.found, intent, specs, policy)
    return Plan(changes, repairs)


def _about_dropped(found: Examination, every: list[Examination]) -> list[str]:
    """The chart's CRDs that are in the release's domains, and in no target's release."""
    compared = {name for each in every for name in each.observed.crds if name not in each.observed.uncompared}
    domains = set(map(_domain, compared))
    gone = [name for name in found.observed.uncompared if name not in compared and _domain(name) in domains]
    note = f"The release lacks {listing(gone)}. sync removes no CRD, since its objects would be deleted with it."
    return [note] if gone else []


def _domain(crd: str) -> str:
    """Many projects share k8s.io and x-k8s.io."""
    return ".".join(crd.split(".")[-3 if crd.endswith("k8s.io") else -2 :])


@contextmanager
def _refusing(draft: Draft, what: str) -> Iterator[None]:
    try:
        yield
    except UnsafeError as error:
        raise CheckError(f"{draft.on_disk} is untouched: {what} cannot be edited safely, as {error}.") from None


class _Mender:
    def __init__(self, repair: Repair, intent: Intent, specs: Specs, brings_all: bool) -> None:
        self._repair, self._intent, self._brings_all = repair, intent, brings_all
        self._draft, found = repair.draft, repair.found
        assert found.candidate is not None
        self._shipped = bundle_from(found.candidate, specs)
        self._release: dict[str, tuple[Crd, Fetched]] = {}
        for side in found.references:
            for crd in bundle_from(side, specs).crds:
                self._release.setdefault(crd.name, (crd, side))

    def mend(self) -> None:
        shipped = self._shipped.placements
        drifted = {finding.crd for finding in sync_checks.drift_of(self._repair.found)}
        for name in self._release:
            if name in shipped and name in drifted:
                with _refusing(self._draft, name):
                    self._mend(name)
            elif name in shipped and self._brings_all:
                self._refresh(name)
        for name in self._release:
            if name in drifted and name not in shipped:
                with _refusing(self._draft, name):
                    self._add(name)

    def _refresh(self, name: str) -> None:
        """One that has no drift is no reason to refuse the rest. A dependency's is not this chart's to refresh."""
        if all(self._draft.has_on_disk(crd.document.file) for crd in self._shipped.placements[name]):
            try:
                self._mend(name)
            except UnsafeError as error:
                self._repair.notes.append(f"{name} has no drift, and --all leaves it as it is, as {error}.")

    def _upstream(self, name: str) -> Upstream:
        crd, side = self._release[name]
        data = side.output() if side.output else side.content.spread()[crd.document.file]
        return Upstream(crd, original_of(crd, decode(data)))

    def _mend(self, name: str) -> None:
        upstream, held = self._upstream(name), _held(self._repair.found.findings, name)
        files = self._draft.files
        texts = {text.name: (text, crd) for crd in self._shipped.placements[name] for text in [text_of(files, crd)]}
        for text, crd in texts.values():
            data, unserved = mended(text, crd, upstream, held, brings_all=self._brings_all)
            self._draft.change({text.name: data})
            if data != files[text.name]:
                self._intent.edited.add(name)
            self._repair.notes += (
                f"{name}: the release dropped {version}, in which objects are stored. {text.name} keeps it unserved; "
                "remove it once they are migrated."
                for version in unserved
            )
        if name in self._intent.edited:
            changed = self._draft.changed
            stale = [each for each in defining(files, name) if each not in changed]
            if stale:
                self._repair.notes.append(
                    f"{name} is also in {listing(stale, 3)}, which these values do not render, and stays there as it "
                    "was. Switch that on with --set to mend it."
                )

    def _add(self, name: str) -> None:
        files, upstream = self._draft.files, self._upstream(name)
        if found := defining(files, name):
            raise UnsafeError(
                f"{found[0]} defines it, but it is not rendered with these values. Switch it on with --set"
            )
        model = sibling_for(files, upstream.crd, self._shipped.crds)
        its_release = self._upstream(model.crd.name) if model.crd.name in self._release else None
        for copy in _one_in_each_file(self._shipped, model.crd.name):
            sibling = model if copy is model.crd else sibling_for(files, upstream.crd, [copy])
            self._draft.change(added(self._draft.files, sibling, upstream, its_release, list(self._release)))
        self._intent.added[name] = Addition(model.crd.name, model.has_own_switch)


def _one_in_each_file(shipped: Bundle, name: str) -> list[Crd]:
    return list({crd.document.file: crd for crd in shipped.placements[name]}.values())


def _held(findings: tuple[Finding, ...], name: str) -> set[tuple[str | None, str]]:
    """The places where all drift is ignored."""
    own = [each for each in findings if each.crd == name and each.effect in DRIFT_EFFECTS and each.severity != "info"]
    active = {(each.version, each.path) for each in own if each.ignored is None}
    return {(each.version, each.path) for each in own} - active
