"""`--why` and `--suspect`: finds which other copy a drifted CRD came from."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from driftcheck import versions
from driftcheck.engine.check_run import CheckRun
from driftcheck.errors import CheckError
from driftcheck.fetcher import placeholders
from driftcheck.fetcher.source import Source
from driftcheck.inputs import fetch
from driftcheck.inputs.fetch import FetchedSide, FetchedSides
from driftcheck.inputs.load import read_crd_set
from driftcheck.inputs.request import DriftRequest
from driftcheck.model import Cause
from driftcheck.rules.effects import DRIFT_EFFECTS
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.values import find_unequal_values

MOST_RELEASES = 30
_WORDING = ("description", "title")


def trace_causes(runtime: Runtime, check_run: CheckRun, sides: FetchedSides) -> CheckRun:
    """Look for the suspect or earlier release that is nearest to each drifted CRD, and add it as a cause."""
    request, copies = check_run.request, read_crd_set(sides.candidate).by_name
    names = (each.crd for each in check_run.findings if each.effect in DRIFT_EFFECTS)
    drifted = {name: copies[name][0].spec for name in names if name in copies}

    def measure(side: FetchedSide) -> dict[str, tuple[int, int]]:
        crds = read_crd_set(side, may_be_empty=side in sides.references).by_name
        return {name: _count_differences(spec, crds[name][0].spec) for name, spec in drifted.items() if name in crds}

    # A copy is named only if it is nearer than the release that the chart should hold.
    from_references = list(map(measure, sides.references))
    best = {name: distance for each in from_references for name, distance in each.items()}
    causes: dict[str, Cause] = {}
    notes: list[str] = []

    def consider(side: FetchedSide) -> None:
        for name, distance in measure(side).items():
            if name in best and distance < best[name] and (distance[0] < best[name][0] or name in causes):
                best[name], causes[name] = distance, Cause(name, side.side, distance[0] == 0)

    matched = DriftRequest(request.target, request.command)
    for suspect in request.suspects:
        consider(fetch.fetch_reference(runtime, matched, suspect, sides.candidate))
    searches = zip(request.references, sides.references, from_references, strict=True)
    for written, reference, own in searches if request.why and best else ():
        try:
            earlier = list(_list_earlier(runtime, written, reference, sides.candidate))
        except CheckError as error:
            notes.append(f"--why found no earlier releases: {error_text(error)}")
            continue
        for source in earlier:
            if all(best[name][0] == 0 for name in own):
                break
            try:
                consider(fetch.fetch_side(runtime, request, source))
            except CheckError as error:
                notes = notes or [f"--why passed over a release: {error_text(error)}"]
    notes += [f"No other copy is nearer to {name} than the release is." for name in sorted(best.keys() - causes.keys())]
    return replace(check_run.add_notes(*notes), causes=tuple(causes[name] for name in sorted(causes)))


def _list_earlier(
    runtime: Runtime, written: Source, reference: FetchedSide, candidate: FetchedSide
) -> Iterator[Source]:
    """Yield the releases before the reference, newest first."""
    app_version = candidate.content.app_version
    if written.has_versions and not placeholders.has_any(written.location):
        prefix, current = versions.split_tag(reference.side.version or "")
        tags = [item.version for item in written.list_versions(runtime)]
        siblings = (tag.removeprefix(prefix) for tag in tags if tag.startswith(prefix))
        for version in versions.older_than(siblings, current)[:MOST_RELEASES]:
            yield written.at(prefix + version).fill_placeholders(candidate.content, version, candidate.inputs)
        return
    is_listed = placeholders.has_any(written.text) and candidate.source.has_versions
    published = candidate.source.list_versions(runtime) if is_listed else []
    charts = {item.app_version: item.version for item in reversed(published) if item.app_version}
    if not charts or not app_version:
        raise CheckError(f"{written} has no list of versions. Name other copies with --suspect.")
    for version in versions.older_than(charts, app_version)[:MOST_RELEASES]:
        yield written.fill_placeholders(replace(candidate.content, version=charts[version]), version)


def _count_differences(left: Any, right: Any) -> tuple[int, int]:
    """Count the values that differ: first those that matter, then descriptions."""
    unequal = find_unequal_values(left, right)
    is_wording = [keys[-1] in _WORDING and not isinstance(value, dict) for keys, value in unequal]
    return is_wording.count(False), is_wording.count(True)
