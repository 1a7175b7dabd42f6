"""Rules about CRDs that a chart ships, and that the cluster never comes to serve."""

from collections.abc import Iterator

from driftcheck.errors import join_names
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.rendering import HOOK
from driftcheck.rollout.rollout import LocatedViolation, Rollout
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import quote_value

CRD_NEVER_INSTALLED = Rule.stopping_install(
    "crd-never-installed",
    "A CRD is a hook, or is applied by one, that does not run on install. Helm 2's `crd-install` never runs.",
    "Add `pre-install` to the hook, or make the CRD a plain template.",
)
CRD_NEVER_SERVED = Rule.stopping_install(
    "crd-never-served",
    "Two CRDs of one group share a name, a short name or a kind. The server stores both, and serves only the first.",
    "Rename one.",
)


def check_never_installed(rollout: Rollout, again: Rollout | None) -> Iterator[LocatedViolation]:
    """Report each CRD that an install never creates.

    `again` is the upgrade to the same chart, which may render more.
    """
    for name, (crd, *_) in ((again.chart.placements if again else {}) | rollout.chart.placements).items():
        if name not in rollout.after:
            message = f"{rollout.name} never creates this CRD: {_explain_not_installed(crd, rollout)}"
            yield Violation(CRD_NEVER_INSTALLED, message, crd=name, keys=("metadata", "annotations", HOOK)), crd


def _explain_not_installed(crd: Crd, rollout: Rollout) -> str:
    if crd.name not in rollout.chart.placements:
        return "its template renders it only in an upgrade. Render it always."
    if not crd.timing.events:
        return f"Helm drops the hook {quote_value(crd.annotations.get(HOOK))}, which it does not know. Remove {HOOK}."
    hook = "it is" if crd.placement == "hook" else "the Job that applies it is"
    events = join_names(sorted(crd.timing.events))
    return f"{hook} a hook for {events} only. Add pre-install, or ship the CRD as a plain template."


def check_name_clashes(rollout: Rollout) -> Iterator[LocatedViolation]:
    """Report CRDs of one group that share a name.

    Whichever has the name first keeps it. A CRD that is served already stays so, without the name.
    """
    groups = {crd.group for crd in rollout.chart.crds}
    crds = [crd for crd in rollout.after.values() if crd.group in groups]
    holders = {
        word: crd.name
        for crd in crds
        if (old := rollout.present.get(crd.name))
        for word in (
            _names_taken(crd).keys() if old.has_spec_of(crd) else _names_taken(crd).keys() & _names_taken(old).keys()
        )
    }
    for crd in sorted((crd for crd in crds if crd.name in rollout.sent), key=lambda crd: rollout.sent[crd.name][0][0]):
        for word, key in _names_taken(crd).items():
            if (other := holders.setdefault(word, crd.name)) != crd.name:
                yield _report_clash(crd, key, word[2], other, is_served=crd.name in rollout.present), crd
                break


def _report_clash(crd: Crd, key: str, word: str, other: str, *, is_served: bool) -> Violation:
    cause = f"{other} has the name {quote_value(word)} too. Change names.{key}."
    violation = Violation(CRD_NEVER_SERVED, "", None, other, word, crd=crd.name, keys=("spec", "names", key))
    if is_served:
        return violation._replace(message=f"The server does not accept this CRD's new names: {cause}").as_hazard()
    return violation._replace(message=f"Whichever of two CRDs comes second is never served: {cause}")


def _names_taken(crd: Crd) -> dict[tuple[str, bool, str], str]:
    """Map each name that the CRD takes to its key in `names`. In a group, kinds and resources are two separate sets."""
    names = crd.names
    kind = names.get("kind", "")
    written = [
        ("kind", kind),
        ("plural", names.get("plural")),
        ("singular", names.get("singular") or kind.lower()),
        ("listKind", names.get("listKind") or (kind and f"{kind}List")),
        *(("shortNames", word) for word in names.get("shortNames", [])),
    ]
    return {(crd.group, key in ("kind", "listKind"), word): key for key, word in written if word}
