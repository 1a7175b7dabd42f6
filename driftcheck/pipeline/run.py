"""The order of the steps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from driftcheck.model import Report
from driftcheck.pipeline import judge, resolve
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.request import Policy, Request
from driftcheck.pipeline.resolve import Sides
from driftcheck.pipeline.reuse import observed
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.parallel import in_parallel
from driftcheck.versions import kube_minor


def run(runtime: Runtime, requests: Sequence[Request], policy: Policy) -> Report:
    return Report(tuple(judge.result(each, policy) for each in examine_all(runtime, requests, policy)))


def examine_all(runtime: Runtime, requests: Sequence[Request], policy: Policy) -> list[Examination]:
    """All but the verdict, for a command that makes one result of several examinations."""
    return screened(runtime, in_parallel(partial(examination, runtime), requests, runtime.progress), policy)


def screened(runtime: Runtime, examinations: list[Examination], policy: Policy) -> list[Examination]:
    """With the ignores applied, and without what the base has too."""
    examinations = judge.screened(examinations, policy)
    if not any(each.request.base for each in examinations):
        return examinations
    return in_parallel(partial(_since_base, runtime), examinations, runtime.progress)


def examination(runtime: Runtime, request: Request) -> Examination:
    """Resolve, load, examine and prove. Never raises: a target that cannot be checked has its error."""
    candidate = None
    references: tuple[resolve.Fetched, ...] = ()
    try:
        kube_minor(request.kube_version)
        candidate = resolve.candidate_of(runtime, request)
        references = tuple(
            resolve.reference_of(runtime, request, source, candidate) for source in request.target.release
        )
        sides = Sides(candidate, references)
        if request.base and request.target.manifests and not request.target.stored:
            request = _storing_base(runtime, request, request.base)
        found = Examination(request, candidate, references, observed(runtime, request, sides))
        if runtime.offline and any(side.source.is_remote for side in (*references, candidate)):
            found = found.noting("Offline: what is remote was read from the cache, and may have changed since.")
        if request.why or request.suspects:
            from driftcheck.pipeline.trace import traced

            return traced(runtime, found, sides)
        return found
    except Exception as error:
        return Examination(request, candidate, references, error=error_text(error))


def _storing_base(runtime: Runtime, request: Request, ref: str) -> Request:
    """The manifests as they were at the base stand for what the cluster holds."""
    from driftcheck.pipeline import baseline
    from driftcheck.pipeline.stored_at_base import stored_at_base

    stored = stored_at_base(runtime, request, baseline.target_at(runtime, request.target, ref))
    return replace(request, target=replace(request.target, stored=stored))


def _since_base(runtime: Runtime, current: Examination) -> Examination:
    from driftcheck.pipeline import baseline

    request = current.request
    if request.base is None or current.error:
        return current
    earlier = baseline.target_at(runtime, request.target, request.base)
    if earlier == request.target:
        return current.noting("--base has no effect: none of this target's sources is in a git checkout.")
    # Objects that stand for the base are no part of the base's own check.
    earlier = replace(earlier, stored=tuple(entry for entry in earlier.stored if isinstance(entry, str)))
    before = examination(runtime, replace(request, target=earlier, base=None, why=False, suspects=()))
    return baseline.without_known(current, before, request.base)
