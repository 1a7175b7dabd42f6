"""Where a finding's file is on disk. That is no part of a source's content, so it is added after the cache."""

import os
from dataclasses import replace
from pathlib import Path

from driftcheck.model import Finding, Location, Report
from driftcheck.runtime.files import boundary_of


def on_disk(finding: Finding, root: str | None) -> Finding:
    """`root` is the directory that the candidate's file names start at. A manifest's name is already a path."""
    location = finding.location
    if location is None or (root is None and finding.object is None):
        return finding
    path = Path("" if finding.object else root or "", location.file)
    return (
        replace(finding, location=replace(location, path=_relative(path, Path.cwd())))
        if os.path.isfile(path)
        else finding
    )


def from_top_of_checkout(report: Report) -> Report:
    """GitHub reads the paths in annotations and SARIF from the repository's root, wherever the command ran."""
    top = boundary_of(Path.cwd())

    def moved(location: Location | None) -> Location | None:
        return replace(location, path=_relative(Path(location.path), top)) if location and location.path else location

    results = []
    for result in report.results:
        findings = tuple(replace(finding, location=moved(finding.location)) for finding in result.findings)
        results.append(replace(result, findings=findings, anchor=moved(result.anchor)))
    return Report(tuple(results))


def _relative(path: Path, start: Path) -> str:
    real, start = Path(os.path.realpath(path)), start.resolve()
    return (real.relative_to(start) if real.is_relative_to(start) else real).as_posix()
