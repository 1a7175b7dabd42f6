"""Makes a plan, from the command's arguments to the chain and its rehearsal."""

from dataclasses import replace

from driftcheck import versions
from driftcheck.engine.options import CheckOptions
from driftcheck.errors import CheckError
from driftcheck.fetcher.source import Source
from driftcheck.helm.render import FLAG_ADVICE
from driftcheck.plan.hop import HopPlanner
from driftcheck.plan.live_release import add_release_values, find_record
from driftcheck.plan.model import Hop, Step, UpgradePlan
from driftcheck.plan.search import Chain, ChainSearch
from driftcheck.plan.start import Start, read_start
from driftcheck.runtime.context import Runtime

_ONLY_CRDS = (
    "The plan covers CRDs and their objects. Read each version's release notes for what the operator itself needs, "
    "and let it become ready before you go on."
)


def run_plan(runtime: Runtime, options: CheckOptions, old: str, new: str) -> UpgradePlan:
    """Find the fewest upgrades that lead from `old` to `new`."""
    policy = options.build_policy(runtime)
    request = options.build_upgrade_request(old, new)
    versions.parse_kube_version(request.kube_version)
    if not request.target.chart.has_versions:
        raise CheckError(
            f"{request.target.chart} has no list of versions to choose from. Give NEW as helm:URL/CHART or "
            "oci://REGISTRY/CHART, or check this one upgrade with driftcheck diff."
        )
    record = find_record(runtime, request) if request.old.is_cluster else None
    request = add_release_values(runtime, request, record) if record else request
    try:
        start = read_start(runtime, request, record)
    except CheckError as error:
        if record and record.values and str(error).endswith(FLAG_ADVICE):
            raise CheckError(f"{error} It had the values of the release {record.release}.") from None
        raise
    chart, wanted = start.new.content.chart, start.new.content.label
    assert chart and wanted
    sources = _list_sources(runtime, start, wanted)
    ignores = [each for each in policy.config.ignores if each.target in (None, chart.name) and not each.is_expired]
    planner = HopPlanner(runtime, request, sources, start.wanted_crds.in_force, ignores)
    plan = UpgradePlan(
        chart=chart.name, installed=start.state.version, wanted=wanted, unchecked=start.unchecked, notes=start.notes
    )
    if versions.parse(start.state.version or "") == versions.parse(wanted):
        return _add_leftovers(plan, start, planner, wanted)

    search = ChainSearch(start.state, list(sources), planner.try_hop)
    chain = search.find_chain()
    plan = replace(plan, furthest=search.find_furthest(), skipped=tuple(search.list_skipped(chain or [])))
    if chain is None:
        return replace(plan, obstacles=tuple(search.explain_failure()))
    plan = _add_chain(plan, chain)
    if options.prove:
        from driftcheck.plan.rehearsal import rehearse_plan  # noqa: PLC0415

        return rehearse_plan(runtime, request, start, planner, chain, plan)
    return plan


def _list_sources(runtime: Runtime, start: Start, wanted: str) -> dict[str, Source]:
    """List the stable versions after the installed one, oldest first, and last the wanted one."""
    source, installed = start.new.source, start.state.version
    first, last = versions.parse(installed or ""), versions.parse(wanted)
    if last is None:
        raise CheckError(
            f"{source} has the version {wanted}, which is not SemVer and so has no place among the others."
        )
    if first and first > last:
        raise CheckError(
            f"{installed} is installed, which is newer than {wanted}. A plan leads only forward: name a later version, "
            "or check the downgrade with driftcheck diff."
        )
    tags = source.tags(runtime, source.chart_name(runtime))
    older = versions.older_than(tags, wanted)
    between = [each for each in older if not first or first < (versions.parse(each) or first)]
    return {each: source.at(tags[each]) for each in reversed(between)} | {wanted: source.pinned_to(start.new.content)}


def _add_leftovers(plan: UpgradePlan, start: Start, planner: HopPlanner, wanted: str) -> UpgradePlan:
    """Finish a plan that needs no upgrade. A cluster may still have CRDs that earlier upgrades did not send."""
    if not start.state.install.is_live:
        return plan
    draft = planner.try_hop(start.state, wanted)
    if draft.obstacles:
        lead = f"{wanted} is installed, but its CRDs cannot be applied."
        return replace(plan, obstacles=tuple(f"{lead} {reason}" for reason in draft.obstacles))
    return replace(plan, after=(*draft.steps, *draft.after))


def _add_chain(plan: UpgradePlan, chain: Chain) -> UpgradePlan:
    """Write a chain into the plan. What must wait for one upgrade is the first thing to do before the next."""
    hops = []
    waiting: list[Step] = []
    for draft in chain:
        hops.append(Hop(draft.version, (*waiting, *draft.steps), draft.command))
        waiting = draft.after
    gaps = dict.fromkeys((*plan.unchecked, *(gap for draft in chain for gap in draft.unchecked)))
    return replace(plan, hops=tuple(hops), after=tuple(waiting), unchecked=tuple(gaps), notes=(*plan.notes, _ONLY_CRDS))
