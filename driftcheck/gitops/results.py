"""Make the report of a `gitops` run: a result for each pin, named so that no two are alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from driftcheck import versions
from driftcheck.config.ignore import format_ignore
from driftcheck.engine import judge
from driftcheck.engine.accepting import offer_ignore_entries
from driftcheck.engine.gaps import list_breaking_changes
from driftcheck.errors import join_names
from driftcheck.gitops.pin_check import CheckedPin
from driftcheck.inputs.request import Policy
from driftcheck.manifests.units import Pin
from driftcheck.model import ChangedFile, Finding, Report, Result, Side, Unchecked
from driftcheck.values import group_by

_DISTINCTIONS: tuple[Callable[[Pin], str], ...] = (
    lambda pin: pin.home.cluster,
    lambda pin: pin.variant,
    lambda pin: pin.location.file,
    lambda pin: pin.home.root,
    lambda pin: pin.release.namespace,
    lambda pin: f"{pin.location.file}:{pin.location.line}",
)


def build_pin_results(checked: list[CheckedPin], policy: Policy, shared_gaps: Sequence[Unchecked]) -> list[Result]:
    """Give each checked pin its verdict. The `shared_gaps` block every pin whose change is breaking."""
    results = []
    check_runs = judge.screen_runs([each.run for each in checked], policy)
    names = _name_uniquely([each.pair.pin for each in checked])
    for each, check_run, name in zip(checked, check_runs, names, strict=True):
        # A warning that another pin's copy of a CRD lags behind the chart's is about no change to the cluster.
        is_breaking = shared_gaps and any(one.crd not in each.kept_apart for one in list_breaking_changes(check_run))
        result = judge.build_result(offer_ignore_entries(check_run, policy), policy, shared_gaps if is_breaking else ())
        if result.was_stopped:
            result = replace(result, unchecked=(*result.unchecked, _offer_skip(each.pair.pin)))
        elif result.error and (changes := list_breaking_changes(check_run)):
            result = replace(result, notes=(*result.notes, _describe_breaking(changes)))
        reference = _describe_side(each.pair.old, result.reference)
        candidate = _describe_side(each.pair.new, result.candidate)
        results.append(replace(result, target=name, reference=reference, candidate=candidate))
    return results


def build_report(
    results: Sequence[Result], gaps: Iterable[Unchecked], files: Iterable[ChangedFile], policy: Policy
) -> Report:
    """Make the report. It has no place outside its results, so what is about the repository goes with the first."""
    told = {entry.detail for result in results for entry in result.unchecked}
    more = {gap.detail: gap for gap in sorted(gaps, key=lambda gap: gap.blocking) if gap.detail not in told}
    first = judge.add_gaps(results[0], more.values(), policy)
    return Report((replace(first, changed_files=tuple(files)), *results[1:]))


def _describe_breaking(changes: Sequence[Finding]) -> str:
    """Say what is breaking in a pin whose gaps block it, since the report hides the changes that have no victim."""
    places = dict.fromkeys(f"{each.crd} {each.path or ''}".strip() for each in changes)
    return (
        f"What could not be checked may hold an object that the change breaks, in {join_names(places, 3)}. "
        "--verbose says how."
    )


def _offer_skip(pin: Pin) -> Unchecked:
    """Make the gap for a changed pin that could not be checked, with the entry that skips it."""
    detail = f"{pin.name}. Mend what its error names, or give a [[mirror]] if its chart is out of reach."
    return Unchecked("pin", "", detail, blocking=True, ignore_entry=format_ignore(target=pin.name))


def _describe_side(pin: Pin | None, fetched: Side | None) -> Side | None:
    """Describe a pin as one side of a result, with the range that it was written as."""
    if pin is None:
        return None
    if fetched is None or fetched.digest is None or pin.source is None or not pin.source.has_versions:
        return Side(pin.address, pin.version, fetched.digest if fetched else None)
    if pin.source.selector or not fetched.version:
        return replace(fetched, version=fetched.version or pin.version)
    written = (pin.version or "*").partition("@")[0]
    is_exact = written.replace("_", "+") in versions.spellings(fetched.version) or written.startswith("sha256:")
    return replace(fetched, range=None if is_exact else written)


def _name_uniquely(pins: list[Pin]) -> list[str]:
    """Name each pin. Those of one name get a suffix: the first of their cluster, environment or file that differs."""
    namesakes = group_by(pins, lambda pin: pin.name)

    def name(pin: Pin) -> str:
        for describe in _DISTINCTIONS if len(namesakes[pin.name]) > 1 else ():
            if describe(pin) and list(map(describe, namesakes[pin.name])).count(describe(pin)) == 1:
                return f"{pin.name} ({describe(pin)})"
        return pin.name

    return list(map(name, pins))
