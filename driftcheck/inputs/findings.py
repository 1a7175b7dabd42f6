"""Turns the rules' violations into findings, sorts them, and gives them the paths of their files on disk."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftcheck.model import Finding, Location, Report, Unchecked, format_path, join_message
from driftcheck.rules.effects import EFFECT_RANK
from driftcheck.runtime.files import boundary_of

if TYPE_CHECKING:
    from driftcheck.rules.rule import Violation


def make_finding(violation: Violation, location: Location | None = None, **details: Any) -> Finding:
    """Make a finding of a violation. `details` are further fields of it. An `object` there begins the message."""
    label = details.get("object")
    is_named_by_path = label and violation.keys != ("apiVersion",)
    return Finding(
        rule=violation.rule.id,
        severity=violation.severity,
        effect=violation.effect,
        crd=violation.crd,
        version=violation.version,
        path=format_path(violation.steps),
        message=join_message(label, violation.message, violation.commands),
        reference=violation.reference,
        candidate=violation.candidate,
        location=location,
        commands=violation.commands,
        explanation=violation.message,
        key="" if is_named_by_path else ".".join(key for key in violation.keys if isinstance(key, str)),
        harmed_examples=violation.harmed_examples,
        **details,
    )


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """The findings and gaps that follow from the sides' content alone, and so can be cached."""

    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    notes: tuple[str, ...] = ()
    objects_tried: int = 0
    crds_compared: int = 0
    crds: tuple[str, ...] = ()
    uncompared: tuple[str, ...] = ()


def sort_findings(findings: list[Finding]) -> tuple[Finding, ...]:
    """Sort findings, and keep once those that copies of a CRD repeat.

    Objects of one name are told apart by their place.
    """
    unique: dict[object, Finding] = {}
    for finding in sorted(findings, key=_rank):
        unique.setdefault((_rank(finding), finding.location if finding.object else None), finding)
    return tuple(unique.values())


def _rank(finding: Finding) -> tuple[Any, ...]:
    """Return the key by which findings are sorted: by CRD and version, and then worst first."""
    is_mild, effect = finding.severity != "error", EFFECT_RANK[finding.effect]
    return finding.crd, finding.version or "", is_mild, effect, finding.path, finding.rule, finding.message


def add_disk_paths(findings: tuple[Finding, ...], root: str | None) -> tuple[Finding, ...]:
    """Give each finding the path of its file. That is no part of a source's content, so it is not cached.

    `root` is where the candidate's file names start; a manifest's name is already a path.
    """

    @cache
    def find_on_disk(start: str, file: str) -> str | None:
        path = os.path.join(start, file)
        return _make_relative(path, os.getcwd()) if os.path.isfile(path) else None

    def add_path(finding: Finding) -> Finding:
        start, location = "" if finding.object else root, finding.location
        if location and start is not None and (path := find_on_disk(start, location.file)):
            return replace(finding, location=replace(location, path=path))
        return finding

    return tuple(map(add_path, findings))


def rebase_paths(report: Report) -> Report:
    """Make a report's paths relative to the repository's root, from where GitHub reads annotations and SARIF."""
    top = str(boundary_of(Path.cwd()))

    def rebase(location: Location | None) -> Location | None:
        return replace(location, path=_make_relative(location.path, top)) if location and location.path else location

    results = []
    for result in report.results:
        findings = tuple(replace(finding, location=rebase(finding.location)) for finding in result.findings)
        results.append(replace(result, findings=findings, anchor=rebase(result.anchor)))
    return Report(tuple(results))


def _make_relative(path: str, start: str) -> str:
    """Return a file's real path, from `start` if it lies below that. `start` is a real path itself."""
    return os.path.realpath(path).removeprefix(os.path.join(start, "")).replace(os.sep, "/")
