"""The tables of checks about one side."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from driftcheck.apiserver.nodes import RULES
from driftcheck.crd.definition import Crd
from driftcheck.rules.lint import cel_entries, defaults, definition, hazards, junctors, lists, packaging, structure
from driftcheck.rules.lint.cel_rules import compile_rules
from driftcheck.rules.lint.visit import Linted, Node, NodeChecks, schema_nodes
from driftcheck.rules.rule import Claim, Line, Rule, without_known
from driftcheck.values import kind_of
from driftcheck.versions import KubeVersion


class Checks(NamedTuple):
    for_crd: tuple[Callable[[Crd, KubeVersion], Iterator[Claim]], ...]
    for_node: NodeChecks

    def apply(self, crd: Crd, kube: KubeVersion, nodes: list[tuple[str, Node]]) -> list[Claim]:
        claims = [claim for check in self.for_crd for claim in check(crd, kube)]
        for version, node in nodes:
            for check in self.for_node.needed_at(node):
                for claim in check(node, kube):
                    claims.append(claim._replace(version=version))
        return claims


REFUSALS = Checks(
    (
        definition.api_version,
        definition.metadata,
        definition.names,
        definition.versions,
        definition.conversion,
        packaging.stored_size,
    ),
    NodeChecks(
        structure.types,
        structure.unsupported_keywords,
        structure.root_keywords,
        junctors.junctors,
        structure.resource_fields,
        lists.list_types,
        structure.pattern,
        defaults.default,
        cel_entries.entries,
    ),
)
WHEN_RULES_COMPILE = Checks((), NodeChecks(defaults.default_meets_rules))
SPEC_HAZARDS = Checks(
    (hazards.dropped_keys, hazards.unkept_values, hazards.newer_fields, packaging.ca_bundle),
    NodeChecks(
        hazards.ports, hazards.boolean_enum, hazards.cast_bounds, hazards.newer_keywords, hazards.empty_keywords
    ),
)
FILE_HAZARDS = Checks((hazards.duplicate_keys, packaging.apply_size), NodeChecks())


def lint(crd: Crd, kube: KubeVersion, *, known: Crd | None = None) -> list[Claim]:
    """Why the server would refuse the CRD, and its hazards, but for those that the `known` CRD has too."""
    return linted(crd, kube, known=known).claims


def linted(crd: Crd, kube: KubeVersion, *, known: Crd | None = None, is_upgrade: bool = False) -> Linted:
    """`lint`, with what it could not decide. In an upgrade, `known` is the CRD that is installed."""
    nodes = list(schema_nodes(crd))
    refusals, unchecked = _refusals(crd, kube, nodes, known if is_upgrade else None)
    claims = [*refusals, *_hazards(crd, kube, nodes, known)]
    if any(claim.rule is packaging.CA_BUNDLE_REFUSED for claim in refusals):
        claims = [claim for claim in claims if claim.rule is not packaging.CA_BUNDLE_PLACEHOLDER]
    return Linted([claim._replace(crd=crd.name) for claim in claims], unchecked)


def _refusals(crd: Crd, kube: KubeVersion, nodes: list[tuple[str, Node]], installed: Crd | None) -> Linted:
    # The server stops at a value of the wrong type, and other faults may only be its echo.
    if mistyped := list(_mistyped(crd)):
        return Linted(mistyped, [])
    claims = REFUSALS.apply(crd, kube, nodes)
    if any(claim.rule in (structure.TYPE_INVALID, definition.VERSIONS_INVALID) for claim in claims):
        return Linted(claims, [])  # Rules cannot be compiled against such a schema.
    with_rules = [(version, node) for version, node in nodes if RULES in node.schema]
    about_rules = compile_rules(crd, kube, with_rules, installed)
    claims += about_rules.claims
    if with_rules and not claims:
        claims = WHEN_RULES_COMPILE.apply(crd, kube, nodes)
    if installed:
        claims += packaging.ca_bundle_in_upgrade(crd, kube, installed)
    return Linted(claims, about_rules.unchecked)


def _hazards(crd: Crd, kube: KubeVersion, nodes: list[tuple[str, Node]], known: Crd | None) -> list[Claim]:
    if known and known.has_spec_of(crd):
        outside = SPEC_HAZARDS.apply(crd, kube, [])
        in_spec = [claim for claim in outside if claim.version is None and claim.keys[:1] != ("spec",)]
    else:
        in_spec = SPEC_HAZARDS.apply(crd, kube, nodes)
    in_file = FILE_HAZARDS.apply(crd, kube, [])
    if known and in_spec:
        in_spec = without_known(in_spec, SPEC_HAZARDS.apply(known, kube, list(schema_nodes(known))))
    if known and in_file:
        in_file = without_known(in_file, FILE_HAZARDS.apply(known, kube, []))
    return in_spec + in_file


VALUE_MISTYPED = Rule(
    "value-mistyped",
    "invalid",
    "A value has the wrong type, so the server cannot decode the CRD.",
    "Quote strings that look like numbers or booleans. Give `type` and `items` one value, not a list.",
    line=Line.INSTALL,
)


def _mistyped(crd: Crd) -> Iterator[Claim]:
    for keys, wanted, value in crd.decoded.mistyped:
        version, steps, rest = crd.place_of(keys)
        name = ".".join(map(str, rest or keys[-1:]))
        advice = "Quote it." if wanted == "string" and not isinstance(value, dict | list) else "Correct its value."
        message = f"The CRD is refused: {name} must be of type {wanted}, not {kind_of(value)}. {advice}"
        yield Claim(VALUE_MISTYPED, message, steps, None, value, version=version, keys=rest)
