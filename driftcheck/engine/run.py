"""Runs requests: each from its sources to its findings, and then all of them to a report."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from driftcheck.engine import judge
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.reuse import analyze_cached
from driftcheck.inputs import fetch
from driftcheck.inputs.fetch import FetchedSides
from driftcheck.inputs.request import CheckRequest, Policy
from driftcheck.model import Report
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.parallel import map_in_parallel
from driftcheck.versions import parse_kube_version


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
    check_runs = judge.screen_runs(check_runs, policy)
    if not any(each.request.base for each in check_runs):
        return check_runs
    return map_in_parallel(partial(_compare_with_base, runtime), check_runs, runtime.progress)


def check_request(runtime: Runtime, request: CheckRequest) -> CheckRun:
    """Fetch a request's sides and analyze them. This never raises: a target that cannot be checked has an error."""
    candidate = None
    references: tuple[fetch.FetchedSide, ...] = ()
    try:
        parse_kube_version(request.kube_version)
        candidate = fetch.fetch_candidate(runtime, request)
        references = tuple(
            fetch.fetch_reference(runtime, request, source, candidate) for source in request.target.release
        )
        sides = FetchedSides(candidate, references)
        if request.base and request.target.manifests and not request.target.stored:
            request = _store_base_objects(runtime, request, request.base)
        found = CheckRun(request, candidate, references, analyze_cached(runtime, request, sides))
        if runtime.offline and any(side.source.is_remote for side in (*references, candidate)):
            found = found.add_notes("Offline: what is remote was read from the cache, and may have changed since.")
        if request.why or request.suspects:
            from driftcheck.engine.trace import trace_causes

            return trace_causes(runtime, found, sides)
        return found
    except Exception as error:
        return CheckRun(request, candidate, references, error=error_text(error))


def _store_base_objects(runtime: Runtime, request: CheckRequest, ref: str) -> CheckRequest:
    """Let the manifests as they were at the base stand for what the cluster holds."""
    from driftcheck.engine import baseline
    from driftcheck.inputs.base_objects import read_base_objects

    stored = read_base_objects(runtime, request, baseline.move_to_base(runtime, request.target, ref))
    return replace(request, target=replace(request.target, stored=stored))


def _compare_with_base(runtime: Runtime, current: CheckRun) -> CheckRun:
    """Check the target as it was at the base, and keep the findings that are new."""
    from driftcheck.engine import baseline

    request = current.request
    if request.base is None or current.error:
        return current
    earlier = baseline.move_to_base(runtime, request.target, request.base)
    if earlier == request.target:
        return current.add_notes("--base has no effect: none of this target's sources is in a git checkout.")
    # Objects that stand for the base are no part of the base's own check.
    earlier = replace(earlier, stored=tuple(entry for entry in earlier.stored if isinstance(entry, str)))
    before = check_request(runtime, replace(request, target=earlier, base=None, why=False, suspects=()))
    return baseline.drop_known_findings(current, before, request.base)
