"""A CRD that one side defines more than once."""

from collections.abc import Iterator

from driftcheck.crd.definition import Crd
from driftcheck.errors import listing
from driftcheck.rules.drift.crds import conflicts
from driftcheck.rules.rule import Claim, Line, Rule

CRD_CONFLICT = Rule(
    "crd-conflict",
    "unknown",
    "One CRD is defined twice in ways that differ, and the order of installation decides which counts.",
    "Remove one copy, or make them the same.",
    line=Line.INSTALL,
)


def conflicting_copies(copies: list[Crd]) -> Iterator[Claim]:
    if conflicts(copies):
        places = listing(crd.document.file for crd in copies)
        message = (
            f"The CRD is defined in {len(copies)} different ways, in {places}, and the order of installation decides "
            "which counts."
        )
        yield Claim(CRD_CONFLICT, message, crd=copies[0].name)
