"""One target through check, diff or lint. A result is reused only where every input has the same content."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from driftcheck.config import Target
from driftcheck.errors import CheckError, NotFoundError
from driftcheck.fetch.files import Budget, Files, read_file, read_manifests
from driftcheck.jobs.paths import on_disk
from driftcheck.jobs.settings import Settings
from driftcheck.jobs.sides import Fetched, fetch_candidate, fetch_reference, kube_version
from driftcheck.model import Report, Result, Side
from driftcheck.net.access import redact
from driftcheck.net.cache import digest
from driftcheck.net.session import Session
from driftcheck.report import saved


def run_target(session: Session, target: Target, command: str, settings: Settings) -> Result:
    """Never raises: a target that cannot be checked is a result too."""
    result = blank_result(target, command)
    try:
        result = replace(result, kube_version=kube_version(target))
        candidate = fetch_candidate(session, target, is_matched=command != "diff")
        result = with_candidate(result, target, candidate)
        references = [
            fetch_reference(session, target, source, candidate, is_matched=command != "diff")
            for source in target.release
        ]
        result = with_references(result, references)
        return examined(session, target, result, references, candidate, settings)
    except Exception as error:
        return failed(result, error)


def blank_result(target: Target, command: str) -> Result:
    reference = Side(" + ".join(map(str, target.release))) if target.release else None
    candidate = Side(str(target.chart._replace(version=None)), target.chart.version)
    return Result(
        target.name or target.chart.name, "pass", None, 0, reference, candidate, command=command, anchor=target.anchor
    )


def with_candidate(result: Result, target: Target, candidate: Fetched) -> Result:
    chart = candidate.content.chart
    return replace(
        result, target=target.name or (chart.name if chart else result.target), candidate=candidate.content.side
    )


def with_references(result: Result, references: list[Fetched]) -> Result:
    sides = [reference.content.side for reference in references]
    if len(sides) < 2:
        return replace(result, reference=sides[0] if sides else None)
    version = (
        " + ".join(side.version or "unversioned" for side in sides) if any(side.version for side in sides) else None
    )
    combined = digest(" ".join(side.digest or "" for side in sides).encode())
    return replace(result, reference=Side(" + ".join(side.source for side in sides), version, combined))


def failed(result: Result, error: Exception) -> Result:
    return replace(result, status="error", error=error_text(error))


def error_report(command: str, error: Exception) -> Report:
    """For a run that failed before it had any target."""
    return Report((failed(Result("driftcheck", "error", command=command), error),))


def error_text(error: Exception) -> str:
    """What is shown of an error. Set DRIFTCHECK_DEBUG to see the traceback of a bug."""
    from driftcheck.net.github import TOKEN_VARIABLES

    if isinstance(error, CheckError):
        text = str(error)
    elif isinstance(error, OSError):
        text = f"{error}. Check the path, its permissions and the free disk space."
    elif os.environ.get("DRIFTCHECK_DEBUG"):
        raise error
    else:
        text = f"driftcheck failed with {type(error).__name__}: {error}. This is a bug; DRIFTCHECK_DEBUG=1 shows where."
    for token in filter(lambda token: len(token) > 5, (os.environ.get(name, "").strip() for name in TOKEN_VARIABLES)):
        text = text.replace(token, "***")
    return redact(text).encode(errors="replace").decode()


def examined(
    session: Session, target: Target, result: Result, references: list[Fetched], candidate: Fetched, settings: Settings
) -> Result:
    manifests = _manifests(session, target)
    command = "check" if result.command in ("history", "checklist") else result.command

    sides = [
        (side.key, side.content.source.kind == "kube", side.content.is_traceable) for side in (*references, candidate)
    ]
    key = ["result", command, sides, kube_version(target), [(name, digest(data)) for name, data in manifests.items()]]
    if not settings.prove and (cached := session.cache.get_json(key)):
        found = saved.from_plain(Result, cached)
    else:
        from driftcheck.jobs.examine import examine

        session.progress(f"comparing {result.target}")
        found = examine(
            session, command, references, candidate, manifests, kube_version(target), is_proved=settings.prove
        )
        if not settings.prove:
            session.cache.put_json(key, saved.to_plain(found))
    result = replace(
        result,
        crds_compared=found.crds_compared,
        crds=found.crds,
        uncompared=found.uncompared,
        findings=tuple(on_disk(finding, candidate.content.root) for finding in found.findings),
        notes=found.notes
        + ("Offline: what is remote was read from the cache, and may have changed since.",)
        * _is_stale(session, references, candidate),
    )
    if settings.why or settings.suspects:
        from driftcheck.jobs.trace import traced

        return traced(session, target, result, references, candidate, settings)
    return result


def _is_stale(session: Session, references: list[Fetched], candidate: Fetched) -> bool:
    sources = (side.content.source for side in (*references, candidate))
    return session.offline and any(source.kind != "local" and not source.is_on_disk for source in sources)


def _manifests(session: Session, target: Target) -> Files:
    budget = Budget()
    files: Files = {}
    for path in target.manifests:
        if path == "-":
            from driftcheck.fetch.local import standard_input

            found = {"stdin": standard_input(session)}
        elif os.path.isdir(path):
            found = {os.path.join(path, name): data for name, data in read_manifests(Path(path), budget).items()}
        else:
            found = {path: session.once(("manifests", path), partial(read_file, path, budget))}
        if not found:
            raise NotFoundError(f"--manifests {path} holds no YAML or JSON files. Check the path.")
        files |= found
    return files
