"""The order of the steps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from driftcheck.model import Report
from driftcheck.pipeline import judge, resolve
from driftcheck.pipeline.examination import Examination, Observed
from driftcheck.pipeline.object_files import read_objects
from driftcheck.pipeline.paths import on_disk
from driftcheck.pipeline.request import Policy, Request
from driftcheck.pipeline.resolve import Sides
from driftcheck.report.saved import from_plain, to_plain
from driftcheck.runtime.cache import digest
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.files import Files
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
        found = Examination(request, candidate, references, _observed(runtime, request, sides))
        if runtime.offline and any(side.source.is_remote for side in (*references, candidate)):
            found = found.noting("Offline: what is remote was read from the cache, and may have changed since.")
        if request.why or request.suspects:
            from driftcheck.pipeline.trace import traced

            return traced(runtime, found, sides)
        return found
    except Exception as error:
        return Examination(request, candidate, references, error=error_text(error))


def _observed(runtime: Runtime, request: Request, sides: Sides) -> Observed:
    """An earlier run's answer is used only where every input has the same content."""
    manifests = read_objects(runtime.memo, request.target.manifests, "--manifests")
    key = [
        "result",
        request.question.name,
        request.kube_version,
        [
            (side.key, side.source.is_cluster, side.content.is_traceable)
            for side in (*sides.references, sides.candidate)
        ],
        [(name, digest(data)) for name, data in manifests.items()],
    ]
    if not request.prove and (cached := runtime.cache.get_json(key)):
        observed = from_plain(Observed, cached)
    else:
        observed = _observe(runtime, request, sides, manifests)
        if not request.prove:
            runtime.cache.put_json(key, to_plain(observed))
    return replace(observed, findings=tuple(on_disk(each, sides.candidate.content.root) for each in observed.findings))


def _observe(runtime: Runtime, request: Request, sides: Sides, manifests: Files) -> Observed:
    # A cached answer needs none of these, and importing them takes a fifth of a render.
    from driftcheck.pipeline.examine import examine
    from driftcheck.pipeline.load import load
    from driftcheck.pipeline.locate import Locator
    from driftcheck.pipeline.prove import prove

    runtime.progress.step(f"comparing {sides.candidate.source}")
    bundles = load(runtime.cache, sides, manifests)
    claims = examine(request, bundles)
    findings = prove(runtime, request, bundles, claims, Locator(sides.candidate.content, manifests))
    old, new = bundles.old.keys(), bundles.new.keys()
    return Observed(
        findings,
        tuple(dict.fromkeys(claims.unchecked)),
        tuple(claims.notes),
        crds_compared=len(old & new if bundles.reference else new),
        crds=tuple(sorted(old | new)),
        uncompared=tuple(sorted(new - old)) if bundles.reference else (),
    )


def _since_base(runtime: Runtime, current: Examination) -> Examination:
    from driftcheck.pipeline import baseline

    request = current.request
    if request.base is None or current.error:
        return current
    earlier = baseline.target_at(runtime, request.target, request.base)
    if earlier == request.target:
        return current.noting("--base has no effect: none of this target's sources is local.")
    before = examination(runtime, replace(request, target=earlier, base=None, why=False, suspects=()))
    return baseline.without_known(current, before, request.base)
