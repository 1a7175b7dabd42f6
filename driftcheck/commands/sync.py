"""sync: mend a chart directory's CRDs from the release."""

import difflib
import os
import posixpath
import shutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from driftcheck.crd.definition import Crd
from driftcheck.crd.outline import Definitions
from driftcheck.errors import CheckError
from driftcheck.mend.additions import new_file
from driftcheck.mend.edits import UnsafeError, mended
from driftcheck.model import Command, Finding
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.load import bundle
from driftcheck.pipeline.request import Policy, Question, Request
from driftcheck.pipeline.run import examine_all
from driftcheck.report.wording import full_text
from driftcheck.rules.charts.size import RELEASE_TOO_BIG
from driftcheck.rules.effects import DRIFT_EFFECTS
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files
from driftcheck.sources.local import InMemory
from driftcheck.targets.target import Target
from driftcheck.values import decode

_TO_MEND = (*DRIFT_EFFECTS, "invalid")


class Repair(NamedTuple):
    directory: Path
    before: Files
    after: Files
    """Only the files that change."""

    def patch(self) -> str:
        lines: list[str] = []
        for name, data in self.after.items():
            path = os.path.relpath(self.directory / name).replace(os.sep, "/")
            old, new = (content.decode().split("\n") for content in (self.before.get(name, b""), data))
            ends = (
                [line + "\n" for line in text[:-1]] + [text[-1] + "\n\\ No newline at end of file\n"] * bool(text[-1])
                for text in (old, new)
            )
            lines += difflib.unified_diff(
                next(ends), next(ends), f"a/{path}" if name in self.before else "/dev/null", f"b/{path}"
            )
        return "".join(lines)


def _examined(runtime: Runtime, target: Target, policy: Policy) -> Examination:
    (found,) = examine_all(runtime, [Request(replace(target, manifests=()), Question.DRIFT, Command.CHECK)], policy)
    if found.error:
        raise CheckError(found.error)
    return found


def _drift(found: Examination) -> list[Finding]:
    return [
        each for each in found.active("error", "warning") if each.effect in _TO_MEND or each.rule == RELEASE_TOO_BIG.id
    ]


def plan(runtime: Runtime, target: Target, policy: Policy) -> Repair:
    """The edits, once the edited chart has been rendered and has passed."""
    if not os.path.isdir(target.chart.path or ""):
        raise CheckError(f"{target.chart} is not a directory. sync edits a chart's source; unpack or clone it first.")
    found = _examined(runtime, target, policy)
    chart = found.candidate
    if chart is None or chart.content.chart is None or chart.content.root is None:
        raise CheckError(f"{target.chart} has no Chart.yaml. Give the chart's own directory.")
    directory, before, shipped = Path(chart.content.root), chart.content.files(), bundle(runtime.cache, chart)
    wanted = {crd.name: crd for each in found.references for crd in reversed(bundle(runtime.cache, each).crds)}
    files = dict(before)
    for name in sorted({finding.crd for finding in _drift(found)} & wanted.keys()):
        try:
            files |= _edits(files, shipped.placements.get(name, []), wanted[name], shipped.crds)
        except UnsafeError as error:
            raise CheckError(f"{target.chart} is untouched: {name} cannot be edited safely, as {error}.") from None
    changed = {name: data for name, data in sorted(files.items()) if data != before.get(name)}
    for name in changed:
        is_ours = (directory / name).resolve() == directory.resolve() / name and (name in before) == os.path.lexists(
            directory / name
        )
        if not is_ours:
            raise CheckError(
                f"{target.chart} is untouched: {name} is a link, is ignored by helm, or belongs to a dependency. Mend "
                "it at its source."
            )
    try:
        left = _drift(_examined(runtime, replace(target, chart=InMemory(str(target.chart), files=files)), policy))
    except CheckError as error:
        raise CheckError(f"{target.chart} is untouched: the edited chart could not be checked. {error}") from None
    if left:
        faults = " ".join(full_text(finding) for finding in left[:2])
        raise CheckError(f"{target.chart} is untouched: it would still not pass. {faults}")
    return Repair(directory, before, changed)


def _edits(files: Files, copies: list[Crd], wanted: Crd, siblings: list[Crd]) -> Files:
    def holders(is_template: bool) -> list[str]:
        plural = wanted.name.partition(".")[0]
        texts = ((name, decode(data)) for name, data in files.items() if not name.endswith(".tgz"))
        return [
            name
            for name, text in texts
            if plural in text
            and "openAPIV3Schema" in text
            and any(Definitions(text, is_template=is_template).places(wanted.name))
        ]

    if not copies:
        if found := holders(is_template=True):
            raise UnsafeError(
                f"{found[0]} defines it, but it is not rendered with these values. Switch it on with --set"
            )
        sibling = max(siblings, key=lambda crd: (crd.document.file in files, crd.group == wanted.group))
        beside = (
            sibling.document.file
            if sibling.document.file in files
            else f"{'crds' if sibling.placement == 'crds' else 'templates'}/"
        )
        name = posixpath.join(posixpath.dirname(beside), f"{wanted.name.replace('/', '_')}.yaml")
        if name in files:
            raise UnsafeError(f"{name} is there already, with something else in it")
        return {name: new_file(wanted, sibling, files.get(beside, b""))}
    edited: Files = {}
    for crd in copies:
        own, is_template = crd.document.file, crd.placement != "crds"
        found = holders(is_template)
        # A template may only pull the CRD in from one other file.
        if own not in found and (len(found) != 1 or not is_template):
            raise UnsafeError(
                f"its text was not found in just one file; {own} may build it, or lie in a packed subchart"
            )
        name = own if own in found else found[0]
        is_evaluated = is_template and (name == own or b"tpl" in files.get(own, b""))
        if name not in edited:
            edited[name] = mended(name, files[name], crd, wanted, is_template=is_evaluated)
    return edited


def write(repair: Repair) -> None:
    """Every new file is staged before any is replaced, so that a full disk leaves the chart as it was."""
    staged: dict[Path, Path] = {}
    try:
        for name, data in repair.after.items():
            path = repair.directory / name
            if name in repair.before and path.read_bytes() != repair.before[name]:
                raise CheckError(f"{repair.directory} is untouched: {name} changed in the meantime. Run sync again.")
            path.parent.mkdir(parents=True, exist_ok=True)
            staged[path] = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
            staged[path].write_bytes(data)
            if name in repair.before:
                shutil.copymode(path, staged[path])
        for path, partial in staged.items():
            partial.replace(path)
    except OSError as error:
        raise CheckError(f"{repair.directory} could not be written: {error}.") from None
    finally:
        for partial in staged.values():
            partial.unlink(missing_ok=True)
