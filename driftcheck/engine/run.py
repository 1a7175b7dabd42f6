"""Runs checks. `check_request` names every step of one, and `run_requests` makes a report of several."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from driftcheck.config.target import Target
from driftcheck.engine import copies, judge, reuse
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.options import CheckOptions
from driftcheck.inputs.example_tree import find_example_tree
from driftcheck.inputs.fetch import FetchedSide, FetchedSides, fetch_candidate, fetch_reference
from driftcheck.inputs.findings import add_disk_paths
from driftcheck.inputs.request import CheckRequest, DriftRequest, InstallRequest, Policy
from driftcheck.model import Command, Report
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.parallel import map_in_parallel
from driftcheck.versions import parse_kube_version

if TYPE_CHECKING:
    from driftcheck.normalizer.resource import ResourceSet


def check_request(runtime: Runtime, request: CheckRequest) -> CheckRun:
    """Take one request through every step of a check. This never raises: a check that cannot be made has an error.

    A step is imported where it starts, because a cached answer needs few of them and imports would be most of its cost.
    """
    candidate = None
    references: tuple[FetchedSide, ...] = ()
    try:
        parse_kube_version(request.kube_version)

        # 1. The fetcher gets the chart, and then what it is compared with, at the matching version.
        candidate = fetch_candidate(runtime, request)
        references = tuple(fetch_reference(runtime, request, source, candidate) for source in request.references)
        sides = FetchedSides(candidate, references)

        # 2. The user's own objects are read.
        if request.base and request.target.manifests and not request.target.stored:
            request = _store_base_objects(runtime, request, request.base)
        objects = read_object_files(runtime, request.target)

        # Steps 3 to 6 depend on content alone, so an earlier run may have their answer.
        key = reuse.build_key(request, sides, objects)
        tree = find_example_tree(runtime.programs, request, sides)
        # A witness's words also tell which of a finding's words may be a secret value.
        with_witnesses = request.shows_witnesses or request.prove or bool(runtime.secrets)
        key = key and [*key, tree and tree.commit, with_witnesses]
        analysis = reuse.load_analysis(runtime.cache, key) if key else None
        if analysis is None:
            from driftcheck.engine.evidence import attach_evidence  # noqa: PLC0415
            from driftcheck.engine.rules import diff_and_lint  # noqa: PLC0415
            from driftcheck.inputs.examples import read_examples  # noqa: PLC0415
            from driftcheck.inputs.load import normalize_inputs  # noqa: PLC0415
            from driftcheck.inputs.locate import Locator  # noqa: PLC0415
            from driftcheck.inputs.unrendered import list_unrendered_copies  # noqa: PLC0415

            # 3. The normalizer makes canonical CRDs of both sides.
            runtime.progress.step(f"comparing {candidate.source}")
            inputs = normalize_inputs(runtime, request, sides, objects)

            # 4. The differ compares them, and the other rules judge the CRDs, the rollout and the objects.
            outcomes = diff_and_lint(request, inputs, partial(read_examples, runtime, tree) if tree else None)

            # 5. Each violation becomes a finding, with its line and an object that shows the harm.
            locator = Locator(candidate.content)
            analysis = attach_evidence(sides, inputs, outcomes, locator, with_witnesses=with_witnesses)
            if isinstance(request, DriftRequest):
                places = list_unrendered_copies(candidate.content.unpacked_files(), inputs.candidate, locator)
                analysis = replace(analysis, unchecked=(*analysis.unchecked, *map(copies.report_copy, places)))

            # 6. With --prove, a real API server confirms or refutes each finding.
            if request.prove:
                from driftcheck.prove.findings import prove_findings  # noqa: PLC0415

                analysis = prove_findings(runtime, request, sides, inputs, analysis, locator)
            # Examples that could not be fetched may be there the next time.
            if key and all(gap.what != "examples" for gap in analysis.unchecked):
                runtime.cache.put_json(key, analysis)

        found = CheckRun(request, candidate, references, **vars(analysis))
        found = replace(found, findings=add_disk_paths(found.findings, candidate.content.root))
        if isinstance(request, DriftRequest) and not references:
            found = found.add_notes("The target has no release, so its CRDs were not compared with any.")
        if runtime.offline and any(side.source.is_remote for side in (*references, candidate)):
            found = found.add_notes("Offline: what is remote was read from the cache, and may have changed since.")

        # 7. With --why or --suspect, other copies are searched for the one that the drift came from.
        if request.why or request.suspects:
            from driftcheck.engine.trace import trace_causes  # noqa: PLC0415

            found = trace_causes(runtime, found, sides)
        return found
    except Exception as error:
        return CheckRun(request, candidate, references, error=error_text(error))


def run_requests(runtime: Runtime, requests: Sequence[CheckRequest], policy: Policy) -> Report:
    """Check every request, and give each its verdict."""
    return Report(tuple(judge.build_result(each, policy) for each in check_all(runtime, requests, policy)))


def check_all(runtime: Runtime, requests: Sequence[CheckRequest], policy: Policy) -> list[CheckRun]:
    """Check every request and apply the policy, but give no verdict.

    This is for a command that makes one result of several checks.
    """
    return apply_policy(runtime, map_in_parallel(partial(check_request, runtime), requests, runtime.progress), policy)


def apply_policy(runtime: Runtime, check_runs: list[CheckRun], policy: Policy) -> list[CheckRun]:
    """Apply the ignores, and drop the findings that the base has too."""
    check_runs = judge.screen_runs([_cover_copies(runtime, each, policy) for each in check_runs], policy)
    if not any(each.request.base for each in check_runs):
        return check_runs
    return map_in_parallel(partial(_compare_with_base, runtime), check_runs, runtime.progress)


def _cover_copies(runtime: Runtime, check_run: CheckRun, policy: Policy) -> CheckRun:
    """Keep only those of the chart's unrendered copies that none of the config's other targets renders."""
    if not copies.list_copies(check_run):
        return check_run
    own = check_run.request.target
    others = (each for each in policy.config.targets if each.chart == own.chart and each.values != own.values)
    siblings = [check_request(runtime, DriftRequest(each, check_run.request.command)) for each in others]
    return copies.drop_covered_copies(check_run, siblings)


def _store_base_objects(runtime: Runtime, request: CheckRequest, ref: str) -> CheckRequest:
    """Let the manifests as they were at the base stand for what the cluster holds."""
    from driftcheck.engine import baseline  # noqa: PLC0415
    from driftcheck.inputs.base_objects import read_base_objects  # noqa: PLC0415

    earlier = baseline.move_to_base(runtime, request, ref)
    stored = read_base_objects(runtime, request.target.manifests, earlier.target.manifests)
    return replace(request, target=replace(request.target, stored=stored))


def read_object_files(runtime: Runtime, target: Target) -> tuple[ResourceSet, ResourceSet] | None:
    """Read the manifests, and the stored objects that are not in a live cluster. Return None if there are none."""
    if not (target.manifests or target.stored.paths or target.stored.loaded):
        return None
    from driftcheck.inputs.object_files import read_objects  # noqa: PLC0415

    manifests = read_objects(runtime, target.manifests, "--manifests", target.deployer)
    return manifests, read_objects(runtime, target.stored, "--stored", target.deployer)


def _compare_with_base(runtime: Runtime, current: CheckRun) -> CheckRun:
    """Check the target as it was at the base, and keep the findings that are new."""
    from driftcheck.engine import baseline  # noqa: PLC0415

    request = current.request
    if request.base is None or current.error:
        return current
    earlier = baseline.move_to_base(runtime, request, request.base)
    if earlier == request:
        return current.add_notes("--base has no effect: none of this target's sources is in a git checkout.")
    # Objects that stand for the base are no part of the base's own check.
    target = replace(earlier.target, stored=replace(earlier.target.stored, loaded=()))
    before = check_request(runtime, replace(earlier, target=target, base=None, why=False, suspects=()))
    return baseline.drop_known_findings(current, before, request.base)


def run_check(runtime: Runtime, options: CheckOptions) -> Report:
    """Compare each target's chart with its release."""
    policy = options.build_policy(runtime, reports_unused=not options.base)
    targets = options.select_targets(policy.config)
    requests = [options.build_request(DriftRequest, target, Command.CHECK) for target in targets]
    return run_requests(runtime, requests, policy)


def run_diff(runtime: Runtime, options: CheckOptions, old: str, new: str) -> Report:
    """Say what the upgrade from `old` to `new` breaks."""
    request = options.build_upgrade_request(old, new)
    policy = options.build_policy(runtime)
    (upgrade,) = check_all(runtime, [request], policy)
    if upgrade.active("error", "warning"):
        from driftcheck.engine.accepting import offer_ignore_entries  # noqa: PLC0415

        upgrade = offer_ignore_entries(upgrade, policy)
    return Report((judge.build_result(upgrade, policy),))


def run_lint(runtime: Runtime, options: CheckOptions, source: str) -> Report:
    """Say whether the CRDs of one source will install."""
    request = options.build_request(InstallRequest, options.build_target(source), Command.LINT)
    return run_requests(runtime, [request], options.build_policy(runtime))
