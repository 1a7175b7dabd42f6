"""Step 2. The sides' files as bundles of CRDs, and the user's files as objects."""

import threading
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from driftcheck.crd.collect import bundle_of, crd_documents
from driftcheck.crd.definition import Bundle, Crd
from driftcheck.crd.documents import Reader, Specs
from driftcheck.crd.joined import Joined
from driftcheck.crd.resource import Objects
from driftcheck.errors import CheckError, listing
from driftcheck.helm.bundle import from_render
from driftcheck.model import Unchecked
from driftcheck.pipeline.course import Loaded, charted, install_of
from driftcheck.pipeline.locate import Locator
from driftcheck.pipeline.request import Question, Request
from driftcheck.pipeline.resolve import Fetched, Sides
from driftcheck.rules.charts.claims import Course
from driftcheck.rules.charts.deployers import Install
from driftcheck.rules.charts.rollout import Rollout
from driftcheck.rules.drift.crds import conflicts
from driftcheck.runtime.context import Runtime
from driftcheck.targets.target import names_cluster


class Bundles(NamedTuple):
    reference: Bundle | None
    """All references as one. None where the question has none."""
    candidate: Bundle
    manifests: Objects
    stored: Objects
    course: Course
    unchecked: tuple[Unchecked, ...] = ()

    @property
    def old(self) -> dict[str, Crd]:
        return self.reference.in_force if self.reference else {}

    @property
    def new(self) -> dict[str, Crd]:
        return self.candidate.in_force

    @property
    def install(self) -> Install:
        return self.course.first.install


def load(
    runtime: Runtime, request: Request, sides: Sides, manifests: Objects, stored: Objects, locator: Locator
) -> Bundles:
    specs: Specs = {}
    # Between charts, one with no CRDs is a first CRD or a deletion.
    is_chart_upgrade = request.question is Question.UPGRADE and all(
        side.output or (side.source.is_cluster and side is not sides.candidate)
        for side in (*sides.references, sides.candidate)
    )
    may_be_empty = request.may_lack_crds or is_chart_upgrade
    # The references are parsed first, while helm is still rendering the candidate.
    references = [Loaded(side, bundle_from(side, specs, may_be_empty=may_be_empty)) for side in sides.references]
    _while_rendering(sides.candidate, references, locator)
    # A file in crds/ that cannot be read is a finding about the install, but leaves nothing to compare with a release.
    read = partial(bundle_from, may_be_empty=True) if request.question is Question.DRIFT else _read
    new = Loaded(sides.candidate, read(sides.candidate, specs))
    if new.bundle.rendering:
        course, old, unchecked = charted(runtime, request, new, references, specs)
        candidate = _in_any_render(course)
    else:
        candidate = _within_groups(new, [each.bundle for each in references])
        course, old, unchecked = Course(Rollout(candidate, install_of(request, references))), None, ()
    if not (candidate.crds or request.may_lack_crds or (old and old.crds) or candidate.has_unusable_files):
        raise _no_crds(sides.candidate, candidate)
    if old is None and references:
        old = _merged(sides.references, [_within_groups(each, [candidate]) for each in references])
    bundles = Bundles(old, candidate, manifests, stored, course, unchecked)
    if old and not old.crds and bundles.install.is_live and not _meets_neighbours(course):
        raise _no_crds(sides.references[0])
    return bundles._replace(stored=_with_live_objects(runtime, request, bundles))


def _while_rendering(candidate: Fetched, references: list[Loaded], locator: Locator) -> None:
    """Spend the wait for helm on what findings will need. Among several targets there is better work to do."""
    if candidate.output and threading.current_thread() is threading.main_thread():
        for crd in (crd for each in references for crd in each.bundle.crds):
            if candidate.output.is_under_way and locator.read_ahead(crd.name):
                _ = crd.spec


def _in_any_render(course: Course) -> Bundle:
    """The chart as it is rendered for the upgrade, with the CRDs that only a first install renders."""
    first = course.first.chart
    if course.upgrade is None or (chart := course.upgrade.chart) is first:
        return first
    return replace(chart, crds=[*chart.crds, *(crd for crd in first.crds if crd.name not in chart.placements)])


def _meets_neighbours(course: Course) -> bool:
    return bool(course.upgrade and course.upgrade.neighbours.keys() & course.upgrade.sent.keys())


def _with_live_objects(runtime: Runtime, request: Request, bundles: Bundles) -> Objects:
    stored = bundles.stored
    for entry in dict.fromkeys(filter(names_cluster, request.target.stored)):
        from driftcheck.pipeline.stored_in_cluster import live_objects

        live = live_objects(runtime, entry, (bundles.old or bundles.new).values())
        stored = replace(
            stored, resources=stored.resources + live.resources, unchecked=stored.unchecked + live.unchecked
        )
    return stored


def bundle_from(side: Fetched, specs: Specs | None = None, *, may_be_empty: bool = False) -> Bundle:
    """One side's CRDs, all of which must be readable."""
    found = _read(side, specs)
    for file in found.rendering.unusable if found.rendering else ():
        if file.unread:
            raise CheckError(f"{side.source}: {file.location.file}:{file.location.line} {file.reason}. {file.cure}.")
    if not found.crds and not may_be_empty:
        raise _no_crds(side, found)
    return found


def _read(side: Fetched, specs: Specs | None) -> Bundle:
    reader = Reader(specs)
    with side.source.naming():
        files = side.content.spread()
        if side.output and side.inputs:
            return from_render(files, side.output(), reader, side.inputs.namespace)
        documents = (each for name, data in files.items() for each in crd_documents(reader, name, data, Joined.DUMPS))
        return bundle_of([Crd(document) for document in documents])


def _no_crds(side: Fetched, found: Bundle | None = None) -> CheckError:
    from driftcheck.helm.switches import no_crds_hint

    if found and found.rendering and (jobs := found.rendering.blind_jobs):
        return CheckError(
            f"{side.source}: the chart renders no CRDs. The Job in {jobs[0]} applies them from elsewhere: check those "
            "files, or have the chart render them with --set or --values."
        )
    with side.source.naming():
        files = side.content.spread()
        if side.content.chart:
            return CheckError(f"{side.source}: the chart renders no CRDs. {no_crds_hint(files)}")
        # Broken YAML in what was passed over is the better explanation.
        reader = Reader()
        documents = [document for name, data in files.items() for document in reader.file(name, data)]
    kinds = {str(document.body.get("kind", "")) for document in documents} - {"", "CustomResourceDefinition"}
    held = f" It holds: {listing(sorted(kinds))}." if kinds else ""
    hint = side.content.hint or "Point at the files that define them."
    return CheckError(f"{side.source}: it has no CRDs.{held} {hint}")


def _within_groups(loaded: Loaded, others: list[Bundle]) -> Bundle:
    """A cluster counts only for the API groups of the other side."""
    if not loaded.side.source.is_cluster or not others:
        return loaded.bundle
    from driftcheck.pipeline.installed import within_groups

    found = within_groups(loaded.bundle, others)
    if not found.crds:
        raise _no_crds(loaded.side)
    return found


def _merged(references: tuple[Fetched, ...], bundles: list[Bundle]) -> Bundle:
    """A reference must say one thing about each CRD, or there is nothing to hold the candidate to."""
    source = " + ".join(str(reference.source) for reference in references)
    merged = Bundle([crd for each in bundles for crd in each.crds], bundles[0].rendering)
    for name, copies in merged.by_name.items():
        if conflicts(copies):
            places = listing(f"{crd.document.file}:{crd.document.line + 1}" for crd in copies)
            raise CheckError(
                f"{source}: {name} is defined in different ways, in {places}. Select one of them with #NAME."
            )
        spec = copies[0].document.body.get("spec")
        if not (isinstance(spec, dict) and (spec.get("versions") or spec.get("version"))):
            raise CheckError(
                f"{source}: {name} in {copies[0].document.file} has no versions. Is it a patch, or cut short?"
            )
    documents = (copies[0].document for copies in merged.by_name.values())
    run_together = [document for document in documents if any(keys == ("kind",) for keys, _ in document.duplicate_keys)]
    run_together += (document for each in bundles for document in each.swallowed)
    if run_together:
        raise CheckError(
            f"{source}: {run_together[0].file}:{run_together[0].line + 1} has a CRD and another object with no --- "
            "between them. Add one."
        )
    return merged
