"""Every rule, by id. Each module of a subject is read, so a rule that is declared is also registered."""

import importlib
import json
import pkgutil
from collections.abc import Iterator
from types import ModuleType

from driftcheck import objects
from driftcheck.model import Finding
from driftcheck.rules import ignores, targets
from driftcheck.rules.effects import EFFECT_RANK
from driftcheck.rules.rule import Rule

SUBJECTS = (drift, lint, upgrade, charts, objects, targets, ignores)


def _find_rules(subject: ModuleType) -> Iterator[Rule]:
    """Yield every rule in a module, or in any module of a package."""
    found = pkgutil.iter_modules(getattr(subject, "__path__", []), f"{subject.__name__}.")
    for module in (subject, *(importlib.import_module(entry.name) for entry in found)):
        yield from (value for value in vars(module).values() if isinstance(value, Rule))


def _group_rules() -> dict[str, list[Rule]]:
    """Group the rules under their subjects' headings. A rule that a later subject imports stays with the first."""
    seen: set[Rule] = set()
    groups = {}
    for subject in SUBJECTS:
        own = set(_find_rules(subject)) - seen
        groups[subject.__doc__ or subject.__name__] = sorted(own, key=lambda rule: (EFFECT_RANK[rule.effect], rule.id))
        seen |= own
    return groups


GROUPS = _group_rules()
RULES = {rule.id: rule for group in GROUPS.values() for rule in group}


def rule_of(finding: Finding) -> Rule:
    """Return a finding's rule, or a stand-in for an unknown one: a saved report may come from a later release."""
    return RULES.get(finding.rule) or Rule(finding.rule, finding.effect, finding.rule, "See driftcheck explain.")


def signature(finding: Finding) -> str:
    """Return a text that is equal for the same fault in two runs. Tracking issues store a hash of it."""
    values = [] if rule_of(finding).is_measurement else [finding.reference, finding.candidate]
    # Two faults in one place may differ only in their words.
    words = finding.message if finding.effect == "invalid" or finding.object else ""
    return json.dumps([finding.rule, finding.crd, finding.version, finding.path, *values, words], sort_keys=True)
