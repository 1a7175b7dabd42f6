"""Plans the edits that mend a chart directory's CRDs from the release."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from driftcheck.apiserver.admit import value_at
from driftcheck.config.target import Target
from driftcheck.errors import CheckError
from driftcheck.inputs.fetch import FetchedSide
from driftcheck.inputs.load import read_crd_set
from driftcheck.inputs.request import Policy
from driftcheck.model import Finding, format_path
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.normalizer.documents import ParseCache
from driftcheck.rules.effects import DRIFT_EFFECTS
from driftcheck.runtime.changes import FileChanges
from driftcheck.runtime.context import Runtime
from driftcheck.sync import checks
from driftcheck.sync.bump import raise_chart_version
from driftcheck.sync.draft import ChartDraft
from driftcheck.sync.edit.additions import add_crd
from driftcheck.sync.edit.crd_locations import find_crd_file, find_defining_files
from driftcheck.sync.edit.existing import UpstreamCrd, update_crd
from driftcheck.sync.edit.free_form import find_free_form_places
from driftcheck.sync.edit.release_text import find_source_entry
from driftcheck.sync.edit.siblings import choose_sibling
from driftcheck.sync.edit.text import UnsafeEditError
from driftcheck.sync.edit.wanted import versions_by_name
from driftcheck.sync.missing_rules import list_missing_rules
from driftcheck.sync.notes import describe_leftovers
from driftcheck.sync.release import choose_app_version
from driftcheck.sync.repair import Repair
from driftcheck.sync.switches import AddedCrd, IntendedEdits
from driftcheck.values import decode


class SyncScope(NamedTuple):
    """What `sync` changes beside the drift: cosmetic differences, and the appVersion."""

    brings_all: bool = False
    app_version: str | None = None


class SyncPlan(NamedTuple):
    """The changed files of all targets, and each target's repair."""

    changes: FileChanges
    repairs: list[Repair]


def plan_sync(runtime: Runtime, targets: list[Target], policy: Policy, scope: SyncScope) -> SyncPlan:
    """Work out the edits for all targets.

    Return them once every chart has been rendered with all of them and has passed.
    """
    changes: FileChanges = {}
    intent, specs = IntendedEdits(), ParseCache()
    drafts = [ChartDraft(runtime, target.chart, changes) for target in targets]
    repairs = []
    for target, draft in zip(targets, drafts, strict=True):
        if scope.app_version:
            with _refuse_unsafe(draft, "Chart.yaml"):
                draft.change(choose_app_version(runtime, target, draft, scope.app_version))
        found = checks.check_target(runtime, replace(target, chart=draft.source), policy)
        repairs.append(Repair(draft, found))
        _Mender(repairs[-1], intent, specs, scope.brings_all).mend()
    for repair in repairs:
        if repair.target.bump and repair.draft.changed_files:
            with _refuse_unsafe(repair.draft, "Chart.yaml"):
                repair.notes += filter(None, [raise_chart_version(runtime.programs, repair.draft, repair.target.bump)])
    for repair in repairs:
        repair.notes += describe_leftovers(repair, repairs)
        verified = checks.verify_edits(runtime, repair.draft, repair.drift, intent, repair.free_form, specs, policy)
        repair.upgrade, repair.missing_rules = verified.upgrade, list_missing_rules(verified.drift, repair.added)
    return SyncPlan(changes, repairs)


@contextmanager
def _refuse_unsafe(draft: ChartDraft, what: str) -> Iterator[None]:
    """Turn an edit that cannot be made safely into an error which says that the chart is untouched."""
    try:
        yield
    except UnsafeEditError as error:
        raise CheckError(f"{draft.on_disk} is untouched: {what} cannot be edited safely, as {error}.") from None


class _Mender:
    """Edits one chart's CRDs to match the release's."""

    def __init__(self, repair: Repair, intent: IntendedEdits, specs: ParseCache, brings_all: bool) -> None:
        self._repair, self._intent, self._brings_all = repair, intent, brings_all
        self._draft, found = repair.draft, repair.drift
        assert found.candidate is not None
        self._shipped = read_crd_set(found.candidate, specs)
        self._release: dict[str, tuple[Crd, FetchedSide]] = {}
        for side in found.references:
            for crd in read_crd_set(side, specs, may_be_empty=True).crds:
                self._release.setdefault(crd.name, (crd, side))

    def mend(self) -> None:
        """Mend each CRD that has drifted, and add those that the chart lacks."""
        shipped = self._shipped.placements
        self._repair.rendered |= {(crd.name, crd.document.file) for crd in self._shipped.crds}
        self._repair.free_form += self._find_free_form()
        drifted = {finding.crd for finding in self._repair.mended}
        for name in self._release:
            if name in shipped and name in drifted:
                with _refuse_unsafe(self._draft, name):
                    self._mend_crd(name)
            elif name in shipped and self._brings_all:
                self._refresh(name)
        for name in self._release:
            if name in drifted and name not in shipped:
                with _refuse_unsafe(self._draft, name):
                    self._add_crd(name)

    def _find_free_form(self) -> Iterator[checks.FreeFormPlace]:
        for crd in (crd for crd in self._shipped.crds if crd.name in self._release):
            released = versions_by_name(self._release[crd.name][0].body["spec"])
            for name, version in versions_by_name(crd.body.get("spec", {})).items():
                own, theirs = (value_at(each, ("schema", "openAPIV3Schema")) for each in (version, released.get(name)))
                for steps in find_free_form_places(own, theirs):
                    yield checks.FreeFormPlace(crd.name, name, format_path(steps))

    def _refresh(self, name: str) -> None:
        """Bring over a CRD's cosmetic changes, for `--all`.

        One that cannot be edited stops nothing, and a dependency's is left alone.
        """
        if all(self._draft.has_on_disk(crd.document.file) for crd in self._shipped.placements[name]):
            try:
                self._mend_crd(name)
            except UnsafeEditError as error:
                self._repair.notes.append(f"{name} has no drift, and --all leaves it as it is, as {error}.")

    def _read_upstream(self, name: str) -> UpstreamCrd:
        """Return the release's CRD with its text."""
        crd, side = self._release[name]
        data = side.output() if side.output else side.content.unpacked_files()[crd.document.file]
        return UpstreamCrd(crd, find_source_entry(crd, decode(data)))

    def _mend_crd(self, name: str) -> None:
        upstream, held = self._read_upstream(name), _find_ignored_places(self._repair.drift.findings, name)
        files = self._draft.files
        placed = self._shipped.placements[name]
        texts = {text.name: (text, crd) for crd in placed for text in [find_crd_file(files, crd)]}
        for text, crd in texts.values():
            data, unserved = update_crd(text, crd, upstream, held, brings_all=self._brings_all)
            self._draft.change({text.name: data})
            self._repair.rendered.add((name, text.name))
            if data != files[text.name]:
                self._repair.edited.add(name)
                self._intent.edited.add(name)
            self._repair.notes += (
                f"{name}: the release dropped {version}, in which objects are stored. {text.name} keeps it unserved; "
                "remove it once they are migrated."
                for version in unserved
            )

    def _add_crd(self, name: str) -> None:
        """Add a CRD that the chart lacks, modelled on the most similar one that it has."""
        files, upstream = self._draft.files, self._read_upstream(name)
        if found := find_defining_files(files, name):
            raise UnsafeEditError(
                f"{found[0]} defines it, but it is not rendered with these values. Switch it on with --set"
            )
        model = choose_sibling(files, upstream.crd, self._shipped.crds)
        its_release = self._read_upstream(model.crd.name) if model.crd.name in self._release else None
        for copy in _pick_copies(self._shipped, model.crd.name):
            sibling = model if copy is model.crd else choose_sibling(files, upstream.crd, [copy])
            self._draft.change(add_crd(self._draft.files, sibling, upstream, its_release, list(self._release)))
        self._repair.added.add(name)
        self._intent.added[name] = AddedCrd(model.crd.name, model.has_own_switch)


def _pick_copies(shipped: CrdSet, name: str) -> list[Crd]:
    """Return one copy of a CRD for each file that defines it."""
    return list({crd.document.file: crd for crd in shipped.placements[name]}.values())


def _find_ignored_places(findings: tuple[Finding, ...], name: str) -> set[tuple[str | None, str]]:
    """Return the places in a CRD where all drift is ignored."""
    own = [each for each in findings if each.crd == name and each.effect in DRIFT_EFFECTS and each.severity != "info"]
    active = {(each.version, each.path) for each in own if each.ignored is None}
    return {(each.version, each.path) for each in own} - active
