"""Plans the edits that mend a chart directory's CRDs from the release."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from driftcheck.config.target import Target
from driftcheck.engine.check_run import CheckRun
from driftcheck.errors import CheckError, join_names
from driftcheck.inputs.fetch import FetchedSide
from driftcheck.inputs.load import read_crd_set
from driftcheck.inputs.request import Policy
from driftcheck.model import Finding
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.normalizer.documents import ParseCache
from driftcheck.report.wording import full_text
from driftcheck.rules.effects import DRIFT_EFFECTS
from driftcheck.runtime.changes import FileChanges
from driftcheck.runtime.context import Runtime
from driftcheck.sync import checks
from driftcheck.sync.draft import ChartDraft
from driftcheck.sync.edit.additions import add_crd
from driftcheck.sync.edit.crd_locations import find_crd_file, find_defining_files
from driftcheck.sync.edit.existing import UpstreamCrd, update_crd
from driftcheck.sync.edit.release_text import find_source_entry
from driftcheck.sync.edit.siblings import choose_sibling
from driftcheck.sync.edit.text import UnsafeEditError
from driftcheck.sync.release import choose_app_version
from driftcheck.sync.switches import AddedCrd, IntendedEdits
from driftcheck.values import decode


class SyncScope(NamedTuple):
    """What `sync` changes beside the drift: cosmetic differences, and the appVersion."""

    brings_all: bool = False
    app_version: str | None = None


@dataclass
class Repair:
    """The edits planned for one target's chart, with the checks made before and after them."""

    draft: ChartDraft
    drift: CheckRun
    """The chart against the release, before its CRDs were edited."""
    notes: list[str] = field(default_factory=list)
    upgrade: CheckRun | None = None
    """The upgrade from the chart as it was, or None where nothing changes."""

    def describe_breaks(self) -> list[str]:
        """Warn of the release's own breaking changes, which no repair can spare those who upgrade."""
        errors = self.upgrade.active("error") if self.upgrade else []
        if not errors:
            return []
        number = f"{len(errors)} breaking changes, such as" if errors[1:] else "a breaking change, in"
        return [
            f"For those who upgrade, the release's CRDs bring {number} "
            f"{full_text(errors[0])} For the upgrade notes, run driftcheck checklist --base HEAD on the edited chart."
        ]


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
        repair.notes += _describe_dropped(repair.drift, [each.drift for each in repairs])
        repair.upgrade = checks.verify_edits(runtime, repair.draft, repair.drift, intent, specs, policy)
    return SyncPlan(changes, repairs)


def _describe_dropped(found: CheckRun, every: list[CheckRun]) -> list[str]:
    """Name the chart's CRDs that are in the release's domains, but in no target's release."""
    compared = {name for each in every for name in each.crds if name not in each.uncompared}
    domains = set(map(_find_domain, compared))
    gone = [name for name in found.uncompared if name not in compared and _find_domain(name) in domains]
    note = f"The release lacks {join_names(gone)}. sync removes no CRD, since its objects would be deleted with it."
    return [note] if gone else []


def _find_domain(crd: str) -> str:
    """Return the domain of the project that owns a CRD.

    Many projects share k8s.io and x-k8s.io, so those take one more label.
    """
    return ".".join(crd.split(".")[-3 if crd.endswith("k8s.io") else -2 :])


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
            for crd in read_crd_set(side, specs).crds:
                self._release.setdefault(crd.name, (crd, side))

    def mend(self) -> None:
        """Mend each CRD that has drifted, and add those that the chart lacks."""
        shipped = self._shipped.placements
        drifted = {finding.crd for finding in checks.select_drift(self._repair.drift)}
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
        texts = {
            text.name: (text, crd) for crd in self._shipped.placements[name] for text in [find_crd_file(files, crd)]
        }
        for text, crd in texts.values():
            data, unserved = update_crd(text, crd, upstream, held, brings_all=self._brings_all)
            self._draft.change({text.name: data})
            if data != files[text.name]:
                self._intent.edited.add(name)
            self._repair.notes += (
                f"{name}: the release dropped {version}, in which objects are stored. {text.name} keeps it unserved; "
                "remove it once they are migrated."
                for version in unserved
            )
        if name in self._intent.edited:
            changed = self._draft.changed_files
            stale = [each for each in find_defining_files(files, name) if each not in changed]
            if stale:
                self._repair.notes.append(
                    f"{name} is also in {join_names(stale, 3)}, which these values do not render, and stays there as "
                    "it was. Switch that on with --set to mend it."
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
        self._intent.added[name] = AddedCrd(model.crd.name, model.has_own_switch)


def _pick_copies(shipped: CrdSet, name: str) -> list[Crd]:
    """Return one copy of a CRD for each file that defines it."""
    return list({crd.document.file: crd for crd in shipped.placements[name]}.values())


def _find_ignored_places(findings: tuple[Finding, ...], name: str) -> set[tuple[str | None, str]]:
    """Return the places in a CRD where all drift is ignored."""
    own = [each for each in findings if each.crd == name and each.effect in DRIFT_EFFECTS and each.severity != "info"]
    active = {(each.version, each.path) for each in own if each.ignored is None}
    return {(each.version, each.path) for each in own} - active
