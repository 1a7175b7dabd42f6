"""The effects that a finding can have on users' objects, and their order."""

from driftcheck.model import Effect

EFFECTS: dict[Effect, str] = {
    "deleted": "an upgrade deletes the CRD and all its objects",
    "invalid": "the CRD itself is refused, on install or upgrade",
    "pruned": "a field that the reference stores is dropped",
    "rejected": "an object or request that the reference accepts is refused",
    "unknown": "something changed, and which way cannot be decided",
    "altered": "objects are accepted, but defaulted or merged differently",
    "loosened": "the candidate accepts or keeps what the reference does not",
    "hazard": "legal, but a known trap",
    "cosmetic": "no object is treated differently",
}
"""Worst first."""
EFFECT_RANK = {effect: rank for rank, effect in enumerate(EFFECTS)}

DRIFT_EFFECTS: tuple[Effect, ...] = ("pruned", "rejected", "unknown", "altered", "loosened")
"""Those by which the two sides treat an object differently."""
