"""Account for every file. Each that a change touches ends as understood, as irrelevant, or as not read."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem
from driftcheck.fetcher.tree import is_below
from driftcheck.manifests.checkout import Checkout, MissingPart
from driftcheck.manifests.clusters import scope_for_path
from driftcheck.manifests.inventory import Inventory
from driftcheck.manifests.texts import is_named_as_data, is_prose
from driftcheck.manifests.units import Applier, DeployUnit, Pin, UnitForm
from driftcheck.manifests.unread_pins import UnreadPin, find_unread_pins, may_hold_pin_or_object, name_unread_form
from driftcheck.model import ChangedFile, Unchecked
from driftcheck.runtime.files import KUSTOMIZATIONS

_ADVICE = "Render it with its own tool, and give the result to driftcheck diff."


class FileAccount:
    """Says what became of the files of one commit of a repository."""

    def __init__(self, inventory: Inventory, checkout: Checkout) -> None:
        self._inventory, self._checkout, self._tree = inventory, checkout, inventory.applied.tree

    def list_hiding_places(self, pin: Pin, groups: Collection[str]) -> Iterator[Unchecked]:
        """Yield a gap for each part of the repository that was not read, and may hold objects of these API groups."""
        yield from map(report_missing, self._checkout.missing_parts)
        for directory in self._inventory.clusters.list_archives(pin):
            detail = (
                f"{directory}/ is hidden, and nothing here deploys it. If it is in use, give it an [[environment]]."
            )
            yield Unchecked("skipped", "", detail)
        for name, unread in self._unread_everywhere:
            is_near = self._inventory.clusters.serves(pin, scope_for_path(name))
            if is_near and (unread.hides_any_object or any(f"{group}/" in unread.content for group in groups)):
                yield _report_unread(name, unread.form)

    def list_unread_forms(self) -> list[Unchecked]:
        """Return a gap for each file that pins or deploys something in a form that is not read."""
        return [_report_unread(name, each.form) for name, each in self._unread_everywhere if each.hides_any_object]

    def may_have_pins(self) -> bool:
        """Return whether the commit has a pin, or something that was not read and may be one."""
        return self._inventory.has_pins() or bool(self._checkout.missing_parts or self._unread_everywhere)

    def find_unit(self, name: str) -> DeployUnit | None:
        """Return a unit that is made from a file, if any is."""
        return self._units_by_file.get(name)

    def find_unread(self, name: str) -> list[UnreadPin]:
        """Return what a file holds that no reader took."""
        unit = self.find_unit(name)
        # A chart's or a helmfile's files are read by the real program, whatever they hold.
        if unit and (unit.form is not UnitForm.MANIFESTS or unit.applier is Applier.NOTHING):
            return find_unread_pins(self._tree, name) if name_unread_form(name) else []
        found = find_unread_pins(self._tree, name)
        if unit:
            # So is what a kustomization lists, but an object there can be another deployer's.
            found = [each for each in found if not each.is_unparsed]
        return [each for each in found if each.chart is None or each.chart not in self._pinned_charts]

    def find_unread_user(self, name: str) -> str | None:
        """Return a file in an unread form that may take settings from this one."""
        return next((each for each, text in self._unread_sources if posixpath.basename(name) in text), None)

    def may_matter(self, problem: FileProblem) -> bool:
        """Return whether what could not be read of a file may hold a pin, a CRD or a custom object."""
        applied, unit = self._inventory.applied, self.find_unit(problem.file)
        if unit and unit.form is UnitForm.CHART:
            text = applied.text(unit)
            return "dependencies" in text or may_hold_pin_or_object(text)
        # A kustomization that names a plugin or a remote patch was itself read.
        is_read = posixpath.basename(problem.file) in KUSTOMIZATIONS and not problem.is_fault
        text = applied.texts.text(problem.file)
        return not is_read and (not text or "chart" in text.lower() or may_hold_pin_or_object(text))

    @cached_property
    def _units_by_file(self) -> dict[str, DeployUnit]:
        units = self._inventory.units
        found = {name: unit for unit in units for name in self._inventory.applied.files(unit)}
        if helmfiles := [unit for unit in units if unit.form is UnitForm.HELMFILE]:
            # Most repositories have none, and need not load its reader.
            from driftcheck.manifests.readers.helmfile import load_helmfile  # noqa: PLC0415

            for unit in helmfiles:
                try:
                    found |= dict.fromkeys(load_helmfile(self._inventory.applied, unit).files, unit)
                except CheckError:
                    continue  # Its reader reports that.
        return found

    @cached_property
    def _pinned_charts(self) -> set[tuple[str, str | None]]:
        return {(pin.chart, pin.version) for pin in self._inventory.pins()}

    @cached_property
    def _unread_everywhere(self) -> list[tuple[str, UnreadPin]]:
        return [(name, each) for name in self._checkout.list_files(self._tree) for each in self.find_unread(name)]

    @cached_property
    def _unread_sources(self) -> list[tuple[str, str]]:
        names = filter(name_unread_form, self._checkout.list_files(self._tree))
        return [(name, self._inventory.applied.texts.text(name)) for name in names]


def account_for_changes(
    base: FileAccount, head: FileAccount, checkout: Checkout, changed: Iterable[str], problems: Iterable[FileProblem]
) -> tuple[list[ChangedFile], list[Unchecked]]:
    """Say what became of each changed file, and return a blocking gap for each whose change may have been missed."""
    by_file = {problem.file: problem for problem in problems}
    files, gaps = [], []
    for name in sorted(changed):
        unit = head.find_unit(name) or base.find_unit(name)
        gap = None
        if missing := checkout.find_missing_part(name):
            gap = report_missing(missing, blocking=not is_prose(name))
        elif problem := by_file.get(name):
            gap = Unchecked("repository", "", problem.detail, blocking=head.may_matter(problem))
        elif unit or is_below(name, checkout.directory):
            gap = _find_unread_change(base, head, name, is_deployed=unit is not None)
        if gap:
            files.append(ChangedFile(name, "not read", gap.detail))
            gaps.append(gap)
        else:
            files.append(_describe_read_file(name, unit, checkout))
    return files, gaps


def report_missing(part: MissingPart, *, blocking: bool = False) -> Unchecked:
    """Make the gap for a submodule that is not checked out, or for what a sparse checkout leaves out."""
    return Unchecked("checkout", "", part.detail, blocking=blocking)


def _find_unread_change(base: FileAccount, head: FileAccount, name: str, *, is_deployed: bool) -> Unchecked | None:
    """Return a blocking gap if a file's change is in a form that is not read."""
    if differing := set(base.find_unread(name)) ^ set(head.find_unread(name)):
        return _report_unread(name, min(each.form for each in differing), blocking=True)
    if not is_deployed and not is_prose(name) and (user := head.find_unread_user(name)):
        return _report_unread(name, f"settings for {user}", blocking=True)
    return None


def _describe_read_file(name: str, unit: DeployUnit | None, checkout: Checkout) -> ChangedFile:
    if unit and unit.applier is Applier.NOTHING:
        return ChangedFile(name, "irrelevant", "The kustomization beside it does not list it.")
    if unit:
        return ChangedFile(name, "understood", f"It is part of {unit.path or '.'}." if unit.path != name else "")
    if not is_below(name, checkout.directory):
        return ChangedFile(name, "irrelevant", f"It is outside {checkout.given}.")
    if is_named_as_data(name):
        return ChangedFile(name, "understood", "It holds no object. The pins that can take values from it were read.")
    return ChangedFile(name, "irrelevant", "It holds no pin or object, and nothing deploys it.")


def _report_unread(name: str, form: str, *, blocking: bool = False) -> Unchecked:
    return Unchecked("unread-form", "", f"{name} holds {form}, which driftcheck does not read. {_ADVICE}", blocking)
