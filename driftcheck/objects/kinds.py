"""Check objects that name one of the CRDs' groups, but none of their kinds."""

from collections import Counter
from collections.abc import Iterable

from driftcheck.apiserver.admit import version_of
from driftcheck.errors import did_you_mean, join_names
from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.rules.rule import Rule, Violation

OBJECT_KIND_UNKNOWN = Rule(
    "object-kind-unknown",
    "hazard",
    "An object is of the CRDs' group, and its kind is one slip away from one of theirs. Unless another CRD defines "
    "that kind, the server refuses it.",
    "Correct the kind.",
)


def check_unknown_kind(resource: Resource, crds: Iterable[Crd]) -> tuple[Violation | None, Unchecked | None]:
    """Return a violation if the object's kind looks misspelt, and the note that the object was not tried.

    Several projects can share a group, so only a near miss is a finding.
    """
    kinds = {str(crd.kind): crd.name for crd in crds if crd.group == resource.group}
    if not kinds:
        return None, None
    detail = (
        f"{resource.label} in {resource.document.file} was not tried: these CRDs have only {join_names(kinds)} in "
        f"{resource.group}. Correct its kind, or check the chart that defines it."
    )
    meant = next((kind for kind in kinds if _is_typo(resource.kind, kind)), None)
    if meant is None:
        return None, Unchecked("object", "", detail)
    message = f"is refused: no CRD here has the kind {resource.kind}. Did you mean {meant!r}?"
    version = version_of(resource.body)
    violation = Violation(OBJECT_KIND_UNKNOWN, message, crd=kinds[meant], version=version, keys=("kind",))
    return violation, Unchecked("object", kinds[meant], detail)


def _is_typo(written: str, kind: str) -> bool:
    """Tell whether two kinds differ only in case, in the order of letters, or by one letter."""
    ours, theirs = Counter(written.lower()), Counter(kind.lower())
    is_close = bool(did_you_mean(written.lower(), [kind.lower()], closeness=0.7))
    return is_close and max((ours - theirs).total(), (theirs - ours).total()) <= 1
