"""The tables of rules about one side."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from driftcheck.linter import definition, hazards, packaging, structure
from driftcheck.linter.visit import Node, schema_nodes
from driftcheck.model import Claim
from driftcheck.normalize.crd import Crd, Rendering
from driftcheck.values import identity, kind_of
from driftcheck.versions import KubeVersion


class Rules(NamedTuple):
    for_crd: tuple[Callable[[Crd, KubeVersion], Iterator[Claim]], ...]
    for_node: tuple[Callable[[Node, KubeVersion], Iterator[Claim]], ...] = ()

    def apply(self, crd: Crd, kube: KubeVersion, nodes: list[tuple[str, Node]]) -> list[Claim]:
        claims = [claim for rule in self.for_crd for claim in rule(crd, kube)]
        for version, node in nodes:
            for rule in self.for_node:
                for claim in rule(node, kube):
                    claims.append(claim._replace(version=version))
        return claims


REFUSALS = Rules(
    (definition.api_version, definition.metadata, definition.names, definition.versions, definition.conversion),
    (
        structure.types,
        structure.unsupported_keywords,
        structure.junctors,
        structure.resource_fields,
        structure.lists,
        structure.pattern,
        structure.default,
        structure.validation_rules,
    ),
)
SPEC_HAZARDS = Rules(
    (hazards.dropped_keys, hazards.unkept_values, hazards.newer_fields, packaging.ca_bundle),
    (hazards.ports, hazards.boolean_enum, hazards.cast_bounds, hazards.newer_keywords, hazards.empty_keywords),
)
FILE_HAZARDS = Rules((hazards.duplicate_keys, packaging.apply_size))


def lint(
    crd: Crd,
    kube: KubeVersion,
    rendering: Rendering | None = None,
    *,
    known: Crd | None = None,
    known_rendering: Rendering | None = None,
) -> list[Claim]:
    """Why the server would refuse the CRD, and its hazards, but for those that the `known` CRD has too."""
    nodes = list(schema_nodes(crd))
    # The server stops at a value of the wrong type, and other faults may only be its echo.
    refusals = list(_mistyped(crd)) or REFUSALS.apply(crd, kube, nodes)
    in_spec = SPEC_HAZARDS.apply(crd, kube, nodes)
    in_file = FILE_HAZARDS.apply(crd, kube, [])
    in_chart = list(packaging.webhook_service(crd, rendering))
    if known and known.has_spec_of(crd):
        in_spec = [claim for claim in in_spec if claim.version is None and claim.keys[:1] != ("spec",)]
    if known and in_spec:
        in_spec = _without(in_spec, SPEC_HAZARDS.apply(known, kube, list(schema_nodes(known))))
    if known and in_file:
        in_file = _without(in_file, FILE_HAZARDS.apply(known, kube, []))
    if known and in_chart:
        in_chart = _without(in_chart, list(packaging.webhook_service(known, known_rendering)))
    return [claim._replace(crd=crd.name) for claim in (*refusals, *in_spec, *in_file, *in_chart)]


def _without(claims: list[Claim], known: list[Claim]) -> list[Claim]:
    def mark(claim: Claim) -> tuple[object, ...]:
        return claim.rule, claim.version, claim.steps, claim.rule == "too-big-for-apply" or identity(claim.candidate)

    shared = set(map(mark, known))
    return [claim for claim in claims if mark(claim) not in shared]


def _mistyped(crd: Crd) -> Iterator[Claim]:
    for keys, wanted, value in crd.decoded.mistyped:
        version, steps, rest = crd.place_of(keys)
        name = ".".join(map(str, rest or keys[-1:]))
        advice = "Quote it." if wanted == "string" and not isinstance(value, dict | list) else "Correct its value."
        message = f"The CRD is refused: {name} must be of type {wanted}, not {kind_of(value)}. {advice}"
        yield Claim("value-mistyped", message, steps, None, value, version=version, keys=rest)
