"""sync: mend a chart directory's CRDs from the release."""

import difflib
import os
import posixpath
import shutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from driftcheck.config import Target
from driftcheck.errors import CheckError
from driftcheck.fetch.content import from_files
from driftcheck.fetch.files import Files
from driftcheck.jobs.compare import blank_result, examined, with_candidate
from driftcheck.jobs.ignores import apply_ignores
from driftcheck.jobs.settings import Settings
from driftcheck.jobs.sides import Fetched, fetch_candidate, fetch_reference
from driftcheck.mend.additions import new_file
from driftcheck.mend.edits import UnsafeError, mended
from driftcheck.model import Finding
from driftcheck.net.session import Session
from driftcheck.normalize.crd import Crd
from driftcheck.normalize.outline import Definitions
from driftcheck.report.wording import full_text
from driftcheck.rules import DRIFT_EFFECTS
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


def plan(session: Session, target: Target, settings: Settings) -> Repair:
    """The edits, once the edited chart has been rendered and has passed."""
    if target.chart.kind != "local" or not os.path.isdir(target.chart.location):
        raise CheckError(f"{target.chart} is not a directory. sync edits a chart's source; unpack or clone it first.")
    chart = fetch_candidate(session, target, is_matched=True)
    if chart.content.chart is None or chart.content.root is None:
        raise CheckError(f"{target.chart} has no Chart.yaml. Give the chart's own directory.")
    references = [fetch_reference(session, target, source, chart, is_matched=True) for source in target.release]

    def drift(side: Fetched) -> list[Finding]:
        result = examined(
            session,
            replace(target, manifests=()),
            with_candidate(blank_result(target, "check"), target, side),
            references,
            side,
            settings,
        )
        (result,) = apply_ignores([result], settings.config, reports_unused=False)
        return [
            finding
            for finding in result.active("error", "warning")
            if finding.effect in _TO_MEND or finding.rule == "release-too-big"
        ]

    directory, before = Path(chart.content.root), chart.content.files()
    wanted = {crd.name: crd for reference in references for crd in reversed(reference.bundle().crds)}
    files = dict(before)
    for name in sorted({finding.crd for finding in drift(chart)} & wanted.keys()):
        try:
            files |= _edits(
                files, [crd for crd in chart.bundle().crds if crd.name == name], wanted[name], chart.bundle().crds
            )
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
        left = drift(Fetched(session, target, from_files(session, target.chart, files)))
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
