"""--why and --suspect: which other copy a drifted CRD came from."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from driftcheck import versions
from driftcheck.config import Target
from driftcheck.errors import CheckError
from driftcheck.fetch import sources
from driftcheck.fetch.source import PLACEHOLDER, Source
from driftcheck.jobs.compare import error_text
from driftcheck.jobs.settings import Settings
from driftcheck.jobs.sides import Fetched, fetch_reference
from driftcheck.model import Cause, Result
from driftcheck.net.session import Session
from driftcheck.rules import DRIFT_EFFECTS
from driftcheck.values import same

MOST_RELEASES = 30
_WORDING = ("description", "title")


def traced(
    session: Session, target: Target, result: Result, references: list[Fetched], candidate: Fetched, settings: Settings
) -> Result:
    copies = candidate.bundle().by_name
    drifted = {
        finding.crd: copies[finding.crd][0].spec
        for finding in result.findings
        if finding.effect in DRIFT_EFFECTS and finding.crd in copies
    }
    suspects = [fetch_reference(session, target, source, candidate, is_matched=True) for source in settings.suspects]
    notes: list[str] = []
    causes: dict[str, Cause] = {}
    # A copy is named only if it is nearer than the release that the chart should hold.
    best = {
        name: _distance(spec, crds[0].spec)
        for name, spec in drifted.items()
        for reference in references
        if (crds := reference.bundle().by_name.get(name))
    }

    def consider(side: Fetched) -> None:
        for name in best.keys() & side.bundle().by_name.keys():
            distance = _distance(drifted[name], side.bundle().by_name[name][0].spec)
            if distance < best[name] and (distance[0] < best[name][0] or name in causes):
                best[name], causes[name] = distance, Cause(name, side.content.side, distance[0] == 0)

    for suspect in suspects:
        consider(suspect)
    for written, reference in zip(target.release, references, strict=True) if settings.why and best else ():
        try:
            for source in _earlier(session, target, written, reference, candidate):
                if all(best[name][0] == 0 for name in best.keys() & reference.bundle().by_name.keys()):
                    break
                try:
                    consider(Fetched(session, target, sources.fetch(session, source)))
                except CheckError as error:
                    notes += [f"--why passed over a release: {error_text(error)}"] * (not notes)
        except CheckError as error:
            notes.append(f"--why found no earlier releases: {error_text(error)}")
    notes += [f"No other copy is nearer to {name} than the release is." for name in sorted(best.keys() - causes.keys())]
    return replace(result, causes=tuple(causes[name] for name in sorted(causes)), notes=result.notes + tuple(notes))


def _earlier(
    session: Session, target: Target, written: Source, reference: Fetched, candidate: Fetched
) -> Iterator[Source]:
    """The releases before the reference, newest first."""
    chart = candidate.content.chart
    if written.kind in sources.LISTABLE and not PLACEHOLDER.search(written.location):
        # A tag such as operator-v1.2.3 has its version after a prefix that its siblings share.
        current = reference.content.side.version or ""
        prefix = current[
            : next(
                (index for index, letter in enumerate(current) if letter.isdigit() and versions.parse(current[index:])),
                0,
            )
        ].removesuffix("v")
        tags = [
            item.version.removeprefix(prefix)
            for item in sources.published(session, written)
            if item.version.startswith(prefix)
        ]
        for version in versions.older(tags, current.removeprefix(prefix))[:MOST_RELEASES]:
            yield written._replace(version=prefix + version).filled(version, chart.version if chart else None)
    elif PLACEHOLDER.search(written.text) and chart and chart.app_version and target.chart.kind == "helm":
        charts = {item.app_version or "": item.version for item in reversed(sources.published(session, target.chart))}
        for version in versions.older(charts, chart.app_version)[:MOST_RELEASES]:
            yield written.filled(version, charts[version])
    else:
        raise CheckError(f"{written} has no list of versions. Name other copies with --suspect.")


def _distance(left: Any, right: Any) -> tuple[int, int]:
    """How many values differ: first those that matter, then descriptions."""
    if same(left, right):
        return 0, 0
    if not (isinstance(left, dict) and isinstance(right, dict)):
        return 1, 0
    total, wording = 0, 0
    for key in left.keys() | right.keys():
        inner = _distance(left.get(key), right.get(key))
        is_wording = key in _WORDING and not isinstance(left.get(key, right.get(key)), dict)
        total, wording = (total, wording + inner[0]) if is_wording else (total + inner[0], wording + inner[1])
    return total, wording
