"""Lists the gaps that come of a pin's values which only its cluster has."""

from dataclasses import replace

from driftcheck.config.target import ChartValues
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.gaps import list_breaking_changes
from driftcheck.engine.run import check_request
from driftcheck.errors import join_names
from driftcheck.helm.switches import find_crd_switches
from driftcheck.inputs.request import UpgradeRequest
from driftcheck.manifests.stand_ins import describe_unknown_values
from driftcheck.manifests.units import InstallSettings
from driftcheck.model import Unchecked
from driftcheck.runtime.context import Runtime
from driftcheck.values import nest_value, to_json_bytes

_ADVICE = "Give the objects that they make with --stored kube:."


def list_value_gaps(runtime: Runtime, release: InstallSettings, check_run: CheckRun) -> list[Unchecked]:
    """Return a checked pin's gaps for its unknown values. They block if they may switch on CRDs that break."""
    if not (release.gaps or release.unknown_keys) or check_run.candidate is None:
        return []
    sides = (*check_run.references, check_run.candidate)
    described = (gap for side in sides for gap in describe_unknown_values(release, side.content.unpacked_files))
    gaps = list(dict.fromkeys(described))
    if not gaps:
        return []
    switch_lists = (find_crd_switches(side.content.unpacked_files()) for side in sides)
    switches = {each.removesuffix("=true") for found in switch_lists for each in found}
    if not release.gaps:
        unknown = tuple(f"{key}." for key, _ in release.unknown_keys)
        switches = {each for each in switches if f"{each}.".startswith(unknown)}
    if harm := _find_switched_harm(runtime, check_run, sorted(switches)):
        detail = f"{gaps[0]}, and may switch on {harm}. If the CRDs are off, say so in the pin's own values."
        advice = f"{detail} If they are on, say that, and their objects are tried."
        return [Unchecked("values", "", advice, blocking=True)]
    return [Unchecked("values", "", f"{gap}. {_ADVICE}") for gap in gaps]


def _find_switched_harm(runtime: Runtime, check_run: CheckRun, switches: list[str]) -> str | None:
    """Check the upgrade again with the CRDs switched on, and describe those that then have breaking changes."""
    request = check_run.request
    if not (switches and isinstance(request, UpgradeRequest)):
        return None

    def switch_on(values: ChartValues) -> ChartValues:
        # They come first, so that a switch which the pin itself sets stays as it is.
        return replace(values, files=(*(to_json_bytes(nest_value(key, True)) for key in switches), *values.files))

    target = replace(request.target, values=switch_on(request.target.values))
    old_values = switch_on(request.old_values or request.target.values)
    switched = check_request(runtime, replace(request, target=target, old_values=old_values, prove=False))
    if switched.error:
        return f"CRDs that could not be rendered with {join_names(switches, 3)} set"
    crds = dict.fromkeys(each.crd for each in list_breaking_changes(switched) if each.crd not in check_run.crds)
    return f"{join_names(crds, 3)}, where the change is breaking" if crds else None
