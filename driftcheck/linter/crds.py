"""Lint one CRD, from the tables that list the checks."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from driftcheck.apiserver.nodes import RULES
from driftcheck.linter import cel_entries, defaults, definition, hazards, junctors, lists, packaging, structure
from driftcheck.linter.cel_rules import compile_rules
from driftcheck.linter.visit import LintNode, LintResult, NodeChecks, schema_nodes
from driftcheck.normalizer.definition import Crd
from driftcheck.rules.rule import Rule, Violation, without_known
from driftcheck.values import schema_type_of
from driftcheck.versions import KubeVersion


class LintChecks(NamedTuple):
    """A group of checks: those on a whole CRD, and those on each schema node."""

    for_crd: tuple[Callable[[Crd, KubeVersion], Iterator[Violation]], ...]
    for_node: NodeChecks

    def apply(self, crd: Crd, kube: KubeVersion, nodes: Iterable[tuple[str, LintNode]] = ()) -> list[Violation]:
        """Run the checks on a CRD and on these nodes of its schemas."""
        violations = [violation for check in self.for_crd for violation in check(crd, kube)]
        for version, node in nodes:
            for check in self.for_node.needed_at(node):
                for violation in check(node, kube):
                    violations.append(violation._replace(version=version))
        return violations


REFUSALS = LintChecks(
    (
        definition.check_api_version,
        definition.check_metadata,
        definition.check_names,
        definition.check_versions,
        definition.check_conversion,
        packaging.check_stored_size,
    ),
    NodeChecks(),
)
SCHEMA_REFUSALS = LintChecks(
    (),
    NodeChecks(
        structure.check_type,
        structure.check_keywords,
        structure.check_root_keywords,
        junctors.check_junctors,
        structure.check_resource_fields,
        lists.check_list_types,
        structure.check_pattern,
        defaults.check_default,
        cel_entries.check_entries,
    ),
)
WHEN_RULES_COMPILE = LintChecks((), NodeChecks(defaults.check_default_rules))
SPEC_HAZARDS = LintChecks(
    (hazards.check_unknown_keys, hazards.check_unkept_values, hazards.check_newer_fields, packaging.check_ca_bundle),
    NodeChecks(
        hazards.check_ports,
        hazards.check_boolean_enum,
        hazards.check_cast_bounds,
        hazards.check_newer_keywords,
        hazards.check_empty_keywords,
    ),
)
FILE_HAZARDS = LintChecks((hazards.check_duplicate_keys, packaging.check_apply_size), NodeChecks())


def lint(crd: Crd, kube: KubeVersion, *, known: Crd | None = None) -> list[Violation]:
    """Return why the server would refuse the CRD, and its hazards, without the hazards that the `known` CRD has too."""
    return lint_in_full(crd, kube, known=known).violations


def find_refusals(crd: Crd, kube: KubeVersion, *, known: Crd | None = None) -> list[Violation]:
    """Return why the server would refuse to create the CRD. It is quicker beside a `known` copy that was linted."""
    return _find_refusals(crd, kube, known, is_upgrade=False).violations


def lint_in_full(crd: Crd, kube: KubeVersion, *, known: Crd | None = None, is_upgrade: bool = False) -> LintResult:
    """Lint a CRD as `lint` does, and also return what could not be decided.

    In an upgrade, `known` is the installed CRD.
    """
    refusals, unchecked = _find_refusals(crd, kube, known, is_upgrade=is_upgrade)
    violations = [*refusals, *_find_hazards(crd, kube, known)]
    if is_upgrade:
        # In a new field it refuses nothing that worked, and the differ reports a list that became a map.
        violations = [
            each.with_severity("info") if each.rule is hazards.PORTS_LIST_MAP else each for each in violations
        ]
    if any(violation.rule is packaging.CA_BUNDLE_REFUSED for violation in refusals):
        violations = [violation for violation in violations if violation.rule is not packaging.CA_BUNDLE_PLACEHOLDER]
    return LintResult([violation._replace(crd=crd.name) for violation in violations], unchecked)


def _find_refusals(crd: Crd, kube: KubeVersion, known: Crd | None, *, is_upgrade: bool) -> LintResult:
    """Run the checks for which the server refuses a CRD, stopping where one fault would cause others."""
    # The server stops at a value of the wrong type, and other faults may only be its echo.
    if mistyped := list(_check_value_types(crd)):
        return LintResult(mistyped, [])
    violations = REFUSALS.apply(crd, kube)
    installed = known if is_upgrade else None
    if installed:
        violations += packaging.check_ca_bundle_upgrade(crd, kube, installed)
    if any(violation.rule is definition.VERSIONS_INVALID for violation in violations):
        return LintResult(violations + SCHEMA_REFUSALS.apply(crd, kube, schema_nodes(crd)), [])
    has_known_schemas = known and not is_upgrade and known.has_schemas_of(crd)
    in_schemas = _check_schemas(known if has_known_schemas else crd, kube, None)
    if installed and (in_schemas.violations or in_schemas.unchecked):
        # An update may keep a rule that a new CRD could not have.
        in_schemas = _check_schemas(crd, kube, installed)
    return LintResult(violations + in_schemas.violations, list(in_schemas.unchecked))


@lru_cache(maxsize=64)
def _check_schemas(crd: Crd, kube: KubeVersion, installed: Crd | None) -> LintResult:
    """Return why the server would refuse the CRD's schemas or their CEL rules.

    The answer is kept, because the other side often has the same schemas.
    """
    nodes = schema_nodes(crd)
    violations = SCHEMA_REFUSALS.apply(crd, kube, nodes)
    if any(violation.rule is structure.TYPE_INVALID for violation in violations):
        return LintResult(violations, [])  # Rules cannot be compiled against such a schema.
    with_rules = [(version, node) for version, node in nodes if RULES in node.schema]
    about_rules = compile_rules(crd, kube, with_rules, installed)
    violations += about_rules.violations
    if with_rules and not violations:
        violations = WHEN_RULES_COMPILE.apply(crd, kube, nodes)
    return LintResult(violations, about_rules.unchecked)


def _find_hazards(crd: Crd, kube: KubeVersion, known: Crd | None) -> list[Violation]:
    """Run the checks for traps, and leave out those that the `known` CRD has too."""
    if known and known.has_spec_of(crd):
        outside = SPEC_HAZARDS.apply(crd, kube)
        in_spec = [violation for violation in outside if violation.version is None and violation.keys[:1] != ("spec",)]
    else:
        in_spec = SPEC_HAZARDS.apply(crd, kube, schema_nodes(crd))
    in_file = FILE_HAZARDS.apply(crd, kube)
    if known and in_spec:
        in_spec = without_known(in_spec, SPEC_HAZARDS.apply(known, kube, schema_nodes(known)))
    if known and in_file:
        in_file = without_known(in_file, FILE_HAZARDS.apply(known, kube))
    return in_spec + in_file


VALUE_MISTYPED = Rule.stopping_install(
    "value-mistyped",
    "A value has the wrong type, so the server cannot decode the CRD.",
    "Quote strings that look like numbers or booleans. Give `type` and `items` one value, not a list.",
)


def _check_value_types(crd: Crd) -> Iterator[Violation]:
    for keys, wanted, value in crd.decoded.mistyped:
        version, steps, rest = crd.split_keys(keys)
        name = ".".join(map(str, rest or keys[-1:]))
        advice = "Quote it." if wanted == "string" and not isinstance(value, dict | list) else "Correct its value."
        message = f"The CRD is refused: {name} must be of type {wanted}, not {schema_type_of(value)}. {advice}"
        yield Violation(VALUE_MISTYPED, message, steps, None, value, version=version, keys=rest)
