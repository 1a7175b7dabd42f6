"""Reads the fetched sides as sets of CRDs, and gathers them with the user's objects."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from driftcheck.differ.crds import copies_conflict
from driftcheck.errors import CheckError, join_names
from driftcheck.helm.rendered_crds import crds_from_render
from driftcheck.inputs.fetch import FetchedSide, FetchedSides
from driftcheck.inputs.operator_setup import read_operator_setup, read_setup_objects
from driftcheck.inputs.parse_ahead import parse_ahead
from driftcheck.inputs.request import CheckRequest, DriftRequest, UpgradeRequest
from driftcheck.inputs.rollouts import ParsedSide, build_install, plan_rollouts
from driftcheck.inputs.while_rendering import work_while_rendering
from driftcheck.model import Unchecked
from driftcheck.normalizer.collect import build_crd_set, read_crd_documents
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.normalizer.documents import DocumentReader, ParseCache
from driftcheck.normalizer.joined import Joined
from driftcheck.normalizer.resource import ResourceSet
from driftcheck.rollout.checks import RolloutPlan
from driftcheck.rollout.deployers import DeploySettings
from driftcheck.rollout.images import ChartImages
from driftcheck.rollout.job_copies import drop_overwritten_copies
from driftcheck.rollout.operator_setup import OperatorSetup
from driftcheck.rollout.records import RecordedObjects, list_retired_versions
from driftcheck.rollout.rollout import Rollout
from driftcheck.runtime.context import Runtime


class CheckInputs(NamedTuple):
    """All that the rules look at: both sides' CRDs, the user's objects, and the installs and upgrades."""

    reference: CrdSet | None
    """All references as one, or None where the check has none."""
    candidate: CrdSet
    manifests: ResourceSet
    stored: ResourceSet
    plan: RolloutPlan
    unchecked: tuple[Unchecked, ...] = ()
    recorded: RecordedObjects = RecordedObjects()
    """What a live cluster's Helm releases hold, where the upgrade stops serving a version."""
    images: ChartImages | None = None
    old_images: ChartImages | None = None
    setup: OperatorSetup = OperatorSetup()
    """Both sides' roles and admission webhooks, where a chart is compared with its release."""

    @property
    def old(self) -> dict[str, Crd]:
        return self.reference.in_force if self.reference else {}

    @property
    def new(self) -> dict[str, Crd]:
        return self.candidate.in_force

    @property
    def crds_for_objects(self) -> dict[str, Crd]:
        """The candidate's CRDs, with those that an upgrade leaves behind and without those that it deletes."""
        upgrade = self.plan.upgrade
        if upgrade is None:
            return self.old | self.new if self.install.options.leaves_crds else self.new
        return {name: crd for name, crd in (self.old | self.new).items() if name not in upgrade.deleted}

    @property
    def install(self) -> DeploySettings:
        return self.plan.first.install


def normalize_inputs(
    runtime: Runtime,
    request: CheckRequest,
    sides: FetchedSides,
    objects: tuple[ResourceSet, ResourceSet] | None,
) -> CheckInputs:
    """Normalize both sides' CRDs, render a chart for each install and upgrade, and read a live cluster's objects."""
    specs = ParseCache()
    # Between charts, one with no CRDs is a first CRD or a deletion.
    is_chart_upgrade = isinstance(request, UpgradeRequest) and all(
        side.output or (side.source.is_cluster and side is not sides.candidate)
        for side in (*sides.references, sides.candidate)
    )
    may_be_empty = request.may_lack_crds or is_chart_upgrade
    parse_ahead([side for side in (*sides.references, sides.candidate) if not side.output], specs)
    # The references are parsed first, while helm is still rendering the candidate.
    references = [
        ParsedSide(side, _read_reference(side, sides, specs, may_be_empty=may_be_empty)) for side in sides.references
    ]
    work_while_rendering(request, sides.candidate, [crd for each in references for crd in each.crd_set.crds], specs)
    setup, unread = read_operator_setup(sides) if isinstance(request, DriftRequest) else (OperatorSetup(), ())
    # A file in crds/ that cannot be read is a finding about the install, but leaves nothing to compare with a release.
    read = partial(read_crd_set, may_be_empty=True) if isinstance(request, DriftRequest) else _parse_side
    new = ParsedSide(sides.candidate, read(sides.candidate, specs))
    if new.crd_set.rendering:
        plan, old, unchecked = plan_rollouts(runtime, request, new, references, specs)
        candidate = merge_renders(plan)
    else:
        candidate = _narrow_cluster(new, [each.crd_set for each in references])
        plan, old, unchecked = RolloutPlan(Rollout(candidate, build_install(request, references))), None, ()
    if not (candidate.crds or request.may_lack_crds or (old and old.crds) or candidate.has_unusable_files):
        raise _explain_no_crds(sides.candidate, candidate)
    if old is None and references:
        old = _merge_references(sides.references, [_narrow_cluster(each, [candidate]) for each in references])
    manifests, stored = objects or (ResourceSet(), ResourceSet())
    inputs = CheckInputs(old, candidate, manifests, stored, plan, unchecked)
    if old and not old.crds and inputs.install.is_live and not _meets_neighbours(plan):
        raise _explain_no_crds(sides.references[0])
    inputs = inputs._replace(stored=_add_live_objects(runtime, request, inputs))
    if isinstance(request, DriftRequest):
        return inputs._replace(setup=setup, unchecked=(*inputs.unchecked, *unread))
    return inputs._replace(
        recorded=_read_records(runtime, request, sides.candidate, inputs),
        images=_describe_images(sides.candidate, candidate),
        old_images=_describe_images(sides.references[0], old) if old else None,
    )


def _read_reference(side: FetchedSide, sides: FetchedSides, specs: ParseCache, *, may_be_empty: bool) -> CrdSet:
    """Parse a reference's CRDs. Beside other references, one may hold only roles or admission webhooks."""
    found = read_crd_set(side, specs, may_be_empty=True)
    if found.crds or may_be_empty or (len(sides.references) > 1 and any(read_setup_objects(side))):
        return found
    raise _explain_no_crds(side, found)


def _read_records(runtime: Runtime, request: CheckRequest, side: FetchedSide, inputs: CheckInputs) -> RecordedObjects:
    """Read Helm's records if a cluster was named, and only if a version goes, since they are Secrets."""
    if not (inputs.install.is_live or request.target.stored.contexts):
        return RecordedObjects()
    old = inputs.old
    crds = [crd for name, crd in inputs.new.items() if name in old and list_retired_versions(old[name], crd)]
    if not crds:
        return RecordedObjects()
    from driftcheck.inputs.recorded_objects import read_recorded_objects  # noqa: PLC0415

    return read_recorded_objects(runtime, inputs.install, side.content.chart.name if side.content.chart else None, crds)


def _describe_images(side: FetchedSide, crd_set: CrdSet) -> ChartImages | None:
    """Gather what the rule about the operator's image needs of a chart. One without an appVersion gives None."""
    chart = side.content.chart
    if not (chart and chart.app_version and crd_set.rendering):
        return None
    return ChartImages(chart.name, chart.app_version, side.content.unpacked_files(), crd_set.rendering)


def merge_renders(plan: RolloutPlan) -> CrdSet:
    """Return the chart as it is rendered for the upgrade, with the CRDs that only a first install renders."""
    first = plan.first.chart
    if plan.upgrade is None or (chart := plan.upgrade.chart) is first:
        return first
    return replace(chart, crds=[*chart.crds, *(crd for crd in first.crds if crd.name not in chart.placements)])


def _meets_neighbours(plan: RolloutPlan) -> bool:
    """Tell whether the upgrade sends a CRD that the cluster has from elsewhere."""
    return bool(plan.upgrade and plan.upgrade.neighbours.keys() & plan.upgrade.sent.keys())


def _add_live_objects(runtime: Runtime, request: CheckRequest, inputs: CheckInputs) -> ResourceSet:
    stored = inputs.stored
    for context in dict.fromkeys(request.target.stored.contexts):
        from driftcheck.inputs.cluster_objects import read_live_objects  # noqa: PLC0415

        live = read_live_objects(runtime, context, (inputs.old or inputs.new).values())
        resources = stored.resources + live.resources
        stored = replace(stored, resources=resources, unchecked=stored.unchecked + live.unchecked)
    return stored


def read_crd_set(side: FetchedSide, specs: ParseCache | None = None, *, may_be_empty: bool = False) -> CrdSet:
    """Parse one side's CRDs, all of which must be readable."""
    found = _parse_side(side, specs)
    for file in found.rendering.unusable if found.rendering else ():
        if file.unread:
            raise CheckError(f"{side.source}: {file.location.file}:{file.location.line} {file.reason}. {file.cure}.")
    if not found.crds and not may_be_empty:
        raise _explain_no_crds(side, found)
    return found


def _parse_side(side: FetchedSide, specs: ParseCache | None) -> CrdSet:
    reader = DocumentReader(specs)
    with side.source.named_in_errors():
        files = side.content.unpacked_files()
        if side.output and side.inputs:
            return crds_from_render(files, side.output(), reader, side.inputs.namespace)
        patched = side.patched_files() if side.patched_files else files
        documents = (
            # A patched CRD's line is not that of its text, which is then looked for from the top of the file.
            each if data is files[name] else each._replace(line=0)
            for name, data in patched.items()
            for each in read_crd_documents(reader, name, data, Joined.DUMPS)
        )
        return build_crd_set([Crd(document) for document in documents])


def _explain_no_crds(side: FetchedSide, found: CrdSet | None = None) -> CheckError:
    """Make the error for a side without CRDs, with the likeliest cause."""
    from driftcheck.helm.switches import no_crds_hint  # noqa: PLC0415

    if found and found.rendering and (jobs := found.rendering.blind_jobs):
        return CheckError(
            f"{side.source}: the chart renders no CRDs. The Job in {jobs[0]} applies them from elsewhere: check those "
            "files, or have the chart render them with --set or --values."
        )
    with side.source.named_in_errors():
        files = side.content.unpacked_files()
        if side.content.chart:
            return CheckError(f"{side.source}: the chart renders no CRDs. {no_crds_hint(files)}")
        # Broken YAML in what was passed over is the better explanation.
        reader = DocumentReader()
        documents = [document for name, data in files.items() for document in reader.file(name, data)]
    kinds = {str(document.body.get("kind", "")) for document in documents} - {"", "CustomResourceDefinition"}
    held = f" It holds: {join_names(sorted(kinds))}." if kinds else ""
    hint = side.content.hint or "Point at the files that define them."
    return CheckError(f"{side.source}: it has no CRDs.{held} {hint}")


def _narrow_cluster(loaded: ParsedSide, others: list[CrdSet]) -> CrdSet:
    """Keep only those of a cluster's CRDs that are in the other side's API groups."""
    if not loaded.side.source.is_cluster or not others:
        return loaded.crd_set
    from driftcheck.inputs.installed import narrow_to_groups  # noqa: PLC0415

    found = narrow_to_groups(loaded.crd_set, others)
    if not found.crds:
        raise _explain_no_crds(loaded.side)
    return found


def _merge_references(references: tuple[FetchedSide, ...], inputs: list[CrdSet]) -> CrdSet:
    """Join the references' CRDs.

    They must say one thing about each CRD, or there is nothing to hold the candidate to.
    """
    source = " + ".join(str(reference.source) for reference in references)
    merged = CrdSet([crd for each in inputs for crd in each.crds], inputs[0].rendering)
    for name, copies in merged.by_name.items():
        if copies_conflict(drop_overwritten_copies(merged, name, DeploySettings())):
            places = join_names(f"{crd.document.file}:{crd.document.line + 1}" for crd in copies)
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
    run_together += (document for each in inputs for document in each.swallowed)
    if run_together:
        raise CheckError(
            f"{source}: {run_together[0].file}:{run_together[0].line + 1} has a CRD and another object with no --- "
            "between them. Add one."
        )
    return merged
