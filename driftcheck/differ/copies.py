"""Check a CRD that one side defines more than once."""

from collections.abc import Iterator

from driftcheck.differ.crds import copies_conflict
from driftcheck.errors import join_names
from driftcheck.normalizer.definition import Crd
from driftcheck.rules.rule import ChecklistSection, Rule, Violation

CRD_CONFLICT = Rule(
    "crd-conflict",
    "unknown",
    "One CRD is defined twice in ways that differ, and the order of installation decides which counts.",
    "Remove one copy, or make them the same.",
    line=ChecklistSection.INSTALL,
)


def check_copies(copies: list[Crd]) -> Iterator[Violation]:
    """Report a CRD whose copies treat objects differently."""
    if copies_conflict(copies):
        places = join_names(crd.document.file for crd in copies)
        message = (
            f"The CRD is defined in {len(copies)} different ways, in {places}, and the order of installation decides "
            "which counts."
        )
        yield Violation(CRD_CONFLICT, message, crd=copies[0].name)
