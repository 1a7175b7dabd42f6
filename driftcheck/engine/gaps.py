"""Decides which gaps block a verdict. A gap is something that was not checked, and it blocks if it could hide a victim.

There are three such cases:

1. A change is breaking, and the gap holds objects that the change could reach.
2. A change is breaking, only harm to the user's objects counts, and there is no object to try.
3. The change under review is itself in what was not read. Only the code that met the gap can know that, so it makes
   the gap with `blocking=True`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from driftcheck.config.ignore import format_ignore
from driftcheck.config.loading import Config
from driftcheck.engine.check_run import CheckRun
from driftcheck.errors import join_names
from driftcheck.inputs.request import Policy, UpgradeRequest
from driftcheck.model import BLOCKED_BY_GAPS, Command, Finding, Unchecked, lies_in

_REFUSING = ("rejected", "unknown")
_BREAKING = ("deleted", "pruned", *_REFUSING)
# These gaps hide no object of the checked CRDs. Any other is taken to, so that a new kind of gap is safe by default.
_HIDING_NO_OBJECT = (
    *("reference", "install", "upgrade", "job", "server", "rehearsal"),
    *("object", "kind", "ownership", "examples", "skipped", "copy", "roles", "webhooks"),
)
# These hide objects that a repository would deploy. A live cluster shows them all.
_SHOWN_BY_A_CLUSTER = ("repository", "pin", "values", "checkout", "unread-form")
# Here an object was tried, except for one rule or one value.
_OF_ONE_FIELD = ("cel", "value")


def weigh_gaps(check_run: CheckRun, policy: Policy, shared: Iterable[Unchecked] = ()) -> tuple[Unchecked, ...]:
    """Return a check's gaps, with those marked that block it or that the config accepts.

    `shared` are the gaps of the whole run, such as a file that cannot be read. Those that bear on this check are added.
    """
    if check_run.error:
        return tuple(replace(gap, blocking=False) for gap in check_run.unchecked)
    shared = tuple(shared)
    can_hide = any(gap.what not in _HIDING_NO_OBJECT for gap in (*check_run.unchecked, *shared))
    changes = list_breaking_changes(check_run) if can_hide or policy.harm == "affected" else []
    hides_victim = partial(can_hide_victim, check_run, changes)
    own = [
        replace(gap, blocking=True) if hides_victim(gap) or _hides_all_crds(gap, check_run) else gap
        for gap in check_run.unchecked
    ]
    own += (replace(gap, blocking=True) for gap in shared if hides_victim(gap))
    if policy.harm == "affected" and (lack := _find_lack_of_objects(check_run, changes)):
        own.append(lack)
    return accept_gaps(own, policy.config, check_run.name)


def can_hide_victim(check_run: CheckRun, changes: Sequence[Finding], gap: Unchecked) -> bool:
    """Tell whether a gap may hold an object that one of a check's breaking changes harms."""
    is_shown = gap.what in _SHOWN_BY_A_CLUSTER and check_run.request.target.stored.contexts
    return not is_shown and _can_reach(changes, gap)


def list_breaking_changes(check_run: CheckRun) -> list[Finding]:
    """Return the changes that would harm an object which uses what they touch.

    One that was made a warning for want of a likely victim counts too, since the victim may be in a gap.
    """
    found = check_run.active("error", "warning")
    return [each for each in found if not each.object and _effects_of(each) & set(_BREAKING)]


def _effects_of(finding: Finding) -> set[str]:
    """Return a finding's effect, and the usual one of its rule."""
    # A cached result that has no gap is judged without the rules, which take a fifth of a render to import.
    from driftcheck.catalog import rule_of  # noqa: PLC0415

    return {finding.effect, rule_of(finding).effect}


def accept_gaps(gaps: Iterable[Unchecked], config: Config, target: str | None = None) -> tuple[Unchecked, ...]:
    """Unblock the gaps that an [[ignore]] accepts, and give each that still blocks the entry that would accept it."""
    ignores = [each for each in config.ignores if each.target in (None, target) and not each.is_expired]

    def accept(gap: Unchecked) -> Unchecked:
        if reason := next((each.reason for each in ignores if each.accepts(gap)), None):
            return replace(gap, blocking=False, ignored=reason, ignore_entry=None)
        if not gap.blocking:
            return gap
        return replace(gap, ignore_entry=format_ignore(target=target, unchecked=gap.what))

    return tuple(dict.fromkeys(map(accept, gaps)))


def describe_blocking(gaps: Iterable[Unchecked]) -> str | None:
    """Return the error of a result that has blocking gaps, or None if it has none."""
    kinds = dict.fromkeys(gap.what for gap in gaps if gap.blocking)
    return f"{BLOCKED_BY_GAPS} ({join_names(kinds)})." if kinds else None


def _can_reach(changes: Sequence[Finding], gap: Unchecked) -> bool:
    """Tell whether one of the breaking changes could reach an object in the gap."""
    if gap.what in _HIDING_NO_OBJECT:
        return False
    reaching = [change for change in changes if not gap.crd or change.crd in (gap.crd, "")]
    if gap.what in _OF_ONE_FIELD:
        return bool(gap.path) and any(_can_refuse(change, gap.path) for change in reaching)
    return bool(reaching)


def _can_refuse(change: Finding, path: str) -> bool:
    """Tell whether a change can refuse the value at a path. What is pruned does not depend on the value."""
    return lies_in(path, change.path) and bool(_effects_of(change) & set(_REFUSING))


def _hides_all_crds(gap: Unchecked, check_run: CheckRun) -> bool:
    """Tell whether an upgrade's only CRDs are those that a Job brings with it, which makes them the unread change."""
    return gap.what == "job" and isinstance(check_run.request, UpgradeRequest) and not check_run.crds


def _find_lack_of_objects(check_run: CheckRun, changes: Sequence[Finding]) -> Unchecked | None:
    """Return a gap if a change is breaking and no object was tried. A live cluster that has none is an answer."""
    # A warning has no likely victim, unless that is because the change could not be decided.
    serious = (each for each in changes if each.severity == "error" or each.effect == "unknown")
    crds = dict.fromkeys(each.crd for each in serious if not each.affects)
    if not crds or check_run.objects_tried or check_run.request.target.stored.contexts:
        return None
    place = "the repository has" if check_run.request.command is Command.GITOPS else "you gave"
    detail = (
        f"{join_names(crds, 3)} {'has' if len(crds) == 1 else 'have'} breaking changes, and {place} no object of these "
        "CRDs to try. Give the cluster's with --stored kube:, or the files that hold them with --manifests."
    )
    return Unchecked("objects", "", detail, blocking=True)
