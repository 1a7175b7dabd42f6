"""Lists every rule. The packages are searched for `Rule`s, so declaring one is all it takes to register it."""

import importlib
import json
import pkgutil
from collections.abc import Iterator
from types import ModuleType

from driftcheck import differ, linter, objects, rollout
from driftcheck.model import Finding
from driftcheck.rules import ignores
from driftcheck.rules.effects import EFFECT_RANK
from driftcheck.rules.rule import Rule

HEADINGS: dict[ModuleType, str] = {
    differ: "Differences between two copies of a CRD",
    linter: "One CRD alone: will it install, and which traps does it hold",
    objects: "Your own objects",
    rollout: "Charts, and what their deployer does with them",
    ignores: "Your config",
}
"""The packages that declare rules, each with its heading in the docs. Each comes after those that it imports."""


def _find_rules(package: ModuleType) -> Iterator[Rule]:
    """Yield the rules that a module declares or imports, or those of all the modules of a package."""
    found = pkgutil.iter_modules(getattr(package, "__path__", []), f"{package.__name__}.")
    for module in (package, *(importlib.import_module(entry.name) for entry in found)):
        yield from (value for value in vars(module).values() if isinstance(value, Rule))


def _group_rules() -> dict[ModuleType, list[Rule]]:
    """Group the rules by the package that declares them, worst first."""
    seen: set[Rule] = set()
    groups = {}
    for package in HEADINGS:
        own = set(_find_rules(package)) - seen
        groups[package] = sorted(own, key=lambda rule: (EFFECT_RANK[rule.effect], rule.id))
        seen |= own
    return groups


RULES_BY_PACKAGE = _group_rules()
RULES = {rule.id: rule for group in RULES_BY_PACKAGE.values() for rule in group}


def rule_of(finding: Finding) -> Rule:
    """Return a finding's rule, or a stand-in for an unknown one: a saved report may come from a later release."""
    return RULES.get(finding.rule) or Rule(finding.rule, finding.effect, finding.rule, "See driftcheck explain.")


def signature(finding: Finding) -> str:
    """Return a text that is equal for the same fault in two runs, however its message is worded.

    Tracking issues store a hash of it. Two faults of one rule in one place can share it, so count them.
    """
    values = [] if rule_of(finding).is_measurement else [finding.reference, finding.candidate]
    subject = finding.object or (finding.key if finding.effect == "invalid" else "")
    return json.dumps([finding.rule, finding.crd, finding.version, finding.path, *values, subject], sort_keys=True)
