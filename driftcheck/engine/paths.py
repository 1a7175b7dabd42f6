"""Adds to findings the paths of their files on disk.

Those are no part of a source's content, so they are not cached.
"""

import os
from dataclasses import replace
from pathlib import Path

from driftcheck.model import Finding, Location, Report
from driftcheck.runtime.files import boundary_of


def add_disk_path(finding: Finding, root: str | None) -> Finding:
    """Give a finding the path of its file.

    `root` is where the candidate's file names start; a manifest's name is already a path.
    """
    location = finding.location
    if location is None or (root is None and finding.object is None):
        return finding
    path = Path("" if finding.object else root or "", location.file)
    return (
        replace(finding, location=replace(location, path=_make_relative(path, Path.cwd())))
        if os.path.isfile(path)
        else finding
    )


def rebase_paths(report: Report) -> Report:
    """Make a report's paths relative to the repository's root, from where GitHub reads annotations and SARIF."""
    top = boundary_of(Path.cwd())

    def rebase(location: Location | None) -> Location | None:
        return (
            replace(location, path=_make_relative(Path(location.path), top)) if location and location.path else location
        )

    results = []
    for result in report.results:
        findings = tuple(replace(finding, location=rebase(finding.location)) for finding in result.findings)
        results.append(replace(result, findings=findings, anchor=rebase(result.anchor)))
    return Report(tuple(results))


def _make_relative(path: Path, start: Path) -> str:
    real, start = Path(os.path.realpath(path)), start.resolve()
    return (real.relative_to(start) if real.is_relative_to(start) else real).as_posix()
