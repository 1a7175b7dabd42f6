"""Every rule about one side, in the order in which the server would meet the faults."""

from collections.abc import Callable, Iterator

from driftcheck.linter import definition, hazards, packaging, structure
from driftcheck.linter.visit import Node, schema_nodes
from driftcheck.model import Claim
from driftcheck.normalize.crd import Crd, Rendering
from driftcheck.rules import RULES
from driftcheck.values import identity, kind_of
from driftcheck.versions import KubeVersion

CRD_RULES: tuple[Callable[[Crd, KubeVersion], Iterator[Claim]], ...] = (
    definition.api_version,
    definition.metadata,
    definition.names,
    definition.versions,
    definition.conversion,
    hazards.dropped_keys,
    hazards.duplicate_keys,
    hazards.unkept_values,
    hazards.newer_fields,
    packaging.apply_size,
    packaging.ca_bundle,
)
NODE_RULES: tuple[Callable[[Node, KubeVersion], Iterator[Claim]], ...] = (
    structure.types,
    structure.unsupported_keywords,
    structure.junctors,
    structure.resource_fields,
    structure.lists,
    structure.pattern,
    structure.default,
    structure.validation_rules,
    hazards.ports,
    hazards.boolean_enum,
    hazards.newer_keywords,
    hazards.empty_keywords,
)
_BEYOND_SPEC = ("too-big-for-apply", "key-duplicated", "webhook-service-missing")


def lint(crd: Crd, kube: KubeVersion, rendering: Rendering | None = None) -> list[Claim]:
    claims = [claim for rule in CRD_RULES for claim in rule(crd, kube)]
    claims += packaging.webhook_service(crd, rendering)
    for version, node in schema_nodes(crd):
        claims += (claim._replace(version=version) for rule in NODE_RULES for claim in rule(node, kube))
    if crd.decoded.mistyped:
        # The server stops at these, and other faults may only be their echo.
        claims = [*_mistyped(crd), *(claim for claim in claims if RULES[claim.rule].effect != "invalid")]
    return [claim._replace(crd=crd.name) for claim in claims]


def lint_changes(
    old: Crd, new: Crd, kube: KubeVersion, renderings: tuple[Rendering | None, Rendering | None]
) -> list[Claim]:
    """Why the server would refuse the new CRD, and the hazards that only it has."""
    claims = lint(new, kube, renderings[1])
    if old.fingerprint == new.fingerprint:
        # Equal specs share all hazards but these, so the old one need not be walked.
        claims = [
            claim
            for claim in claims
            if not _is_hazard(claim) or claim.rule in _BEYOND_SPEC or claim.keys[:1] == ("metadata",)
        ]
    if not any(map(_is_hazard, claims)):
        return claims
    if old.fingerprint == new.fingerprint and {claim.rule for claim in claims} == {"too-big-for-apply"}:
        known = list(packaging.apply_size(old, kube))
    else:
        known = lint(old, kube, renderings[0])
    shared = set(map(_signature, known))
    return [claim for claim in claims if not _is_hazard(claim) or _signature(claim) not in shared]


def _is_hazard(claim: Claim) -> bool:
    return RULES[claim.rule].effect == "hazard"


def _signature(claim: Claim) -> tuple[object, ...]:
    return claim.rule, claim.version, claim.steps, claim.rule == "too-big-for-apply" or identity(claim.candidate)


def _mistyped(crd: Crd) -> Iterator[Claim]:
    for keys, wanted, value in crd.decoded.mistyped:
        version, steps, rest = crd.place_of(keys)
        name = ".".join(map(str, rest or keys[-1:]))
        advice = "Quote it." if wanted == "string" and not isinstance(value, dict | list) else "Correct its value."
        message = f"The CRD is refused: {name} must be of type {wanted}, not {kind_of(value)}. {advice}"
        yield Claim("value-mistyped", message, steps, None, value, version=version, keys=rest)
