"""Rules that tie a change of a CRD to the objects that it reaches, though each can still be created and updated."""

from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import (
    MISSING,
    admit,
    find_lost_keys,
    format_keys,
    to_schema_steps,
    to_storage,
    value_at,
    version_of,
)
from driftcheck.apiserver.coerce import apply_defaults
from driftcheck.model import Steps, format_path
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.resource import Origin
from driftcheck.objects.attempts import Attempt
from driftcheck.objects.writers import find_writers
from driftcheck.rules.rule import DiffContext, Rule, Violation
from driftcheck.values import json_equal, omit_keys, quote_value
from driftcheck.witness.replay import simulate_label

OBJECT_HARMED_BY_KUBECTL = Rule(
    "object-harmed-by-kubectl",
    "pruned",
    "kubectl now prefers another version, and no webhook converts. A write through it, even `kubectl label`, erases a "
    "field that one of your objects has, or is refused.",
    "Stop using the field before the upgrade, or name the old version in each command, as `kubectl label "
    "PLURAL.VERSION.GROUP`.",
)
OBJECT_DEFAULTED = Rule(
    "object-defaulted",
    "altered",
    "One of your objects leaves a field unset, and an upgrade gives that field a new or another default. A new default "
    "that is empty, zero or false is left out.",
    "Set the field, if the default is not what you want.",
)
OBJECT_VERSION_DEPRECATED = Rule(
    "object-version-deprecated",
    "hazard",
    "One of your objects is written in a version that becomes deprecated, or is added in one that is.",
    "Move it while both versions are served.",
)


def check_preferred_version(attempt: Attempt, old: Crd, new: Crd, context: DiffContext) -> Iterator[Violation]:
    """Report what `kubectl label` does to an object now that it goes through another version."""
    if not (nodes.served_versions(old.spec) and nodes.served_versions(new.spec)) or nodes.has_webhook(new.spec):
        return
    preferred = nodes.preferred_version(new.spec)
    if preferred == nodes.preferred_version(old.spec) or nodes.has_webhook(old.spec):
        return
    # A manifest is stored under the new CRD, and an object that has none stays as the old CRD stored it.
    body = admit(attempt.manifest.body, new.spec).stored if attempt.manifest else attempt.subject.body
    if body is None or not isinstance(body.get("metadata"), dict):
        return
    after = simulate_label(to_storage(body, (new if attempt.manifest else old).spec), new.spec, context.kube)
    before = simulate_label(to_storage(body, old.spec), old.spec, context.kube)
    if after is None or (before and before.answer.refusals):
        return
    through = f"kubectl label, or any other write through {preferred}, which kubectl now prefers"
    found = Violation(OBJECT_HARMED_BY_KUBECTL, "", crd=new.name, version=preferred)
    if refusals := after.answer.refusals:
        reason = f"{format_keys(refusals[0].keys)} {refusals[0].discreet or refusals[0].reason}"
        yield found._replace(message=f"refuses {through}: {reason}.", keys=refusals[0].keys, own_effect="rejected")
        return
    schema = nodes.find_root_schema(old.spec, version_of(body))
    for keys in find_lost_keys(attempt.subject.body, after.answer.stored):
        was_kept = before is None or value_at(before.answer.stored, keys) is not MISSING
        if keys[0] != "metadata" and was_kept and value_at(body, keys) not in (MISSING, None):
            message = f"loses {format_keys(keys)} at the next {through}."
            yield found._replace(message=message, steps=to_schema_steps(keys, schema), keys=keys)


def check_defaults(attempt: Attempt, old: Crd, new: Crd, context: DiffContext) -> Iterator[Violation]:
    """Report each field that an object leaves unset, and whose default is new or another."""
    body, version = attempt.subject.body, version_of(attempt.subject.body)
    if version not in old.spec["versions"] or version not in nodes.served_versions(new.spec):
        return
    schemas = [nodes.root_schema(crd.spec, version) for crd in (old, new)]
    content = omit_keys(body, "metadata", "status")
    before, after = (apply_defaults(content, schema) for schema in schemas)
    found: dict[Steps, Violation] = {}
    for keys, was, now in _find_changes(before, after, ()):
        if keys[0] == "status" or (was in (MISSING, None) and not now):
            continue
        steps = to_schema_steps(keys, schemas[1])
        gets = f"leaves {format_path(steps)} unset, and gets {quote_value(now)}"
        if was in (MISSING, None):
            message = f"{gets}: {context.new} adds that default."
        else:
            message = f"{gets} whenever it is created again, where {context.old} gave {quote_value(was)}."
        found.setdefault(steps, Violation(OBJECT_DEFAULTED, message, steps, crd=new.name, version=version, keys=keys))
    yield from found.values()


def _find_changes(before: Any, after: Any, keys: Steps) -> Iterator[tuple[Steps, Any, Any]]:
    """Yield the highest places at which `after` has a value that `before` has not, each with both values."""
    if isinstance(after, dict) and isinstance(before, dict):
        for name, value in after.items():
            yield from _find_changes(before.get(name, MISSING), value, (*keys, name))
    elif isinstance(after, list) and isinstance(before, list) and len(before) == len(after):
        for index, value in enumerate(after):
            yield from _find_changes(before[index], value, (*keys, index))
    elif after is not None and not json_equal(before, after):
        yield keys, before, after


def check_deprecation(attempt: Attempt, old: Crd | None, new: Crd, *, is_new: bool) -> Iterator[Violation]:
    """Warn of an object in a deprecated version, if the change deprecates it or, with `is_new`, adds the object."""
    deprecated = _list_deprecated(new)
    if not deprecated:
        return
    subject = attempt.subject
    if attempt.manifest or not (
        subject.origin is Origin.CLUSTER or "managedFields" in subject.body.get("metadata", {})
    ):
        written = {version_of(subject.body)}
    else:
        written = {writer.version for writer in find_writers(subject)}
    known = _list_deprecated(old) if old and not is_new else set()
    current = {name: each for name, each in new.spec["versions"].items() if name not in deprecated}
    others = new.spec | {"versions": current}
    advice = f" Move it to {nodes.preferred_version(others)}." if nodes.served_versions(others) else ""
    for version in sorted(written & deprecated - known):
        message = f"is written as {version}, which is deprecated.{advice}"
        yield Violation(OBJECT_VERSION_DEPRECATED, message, crd=new.name, version=version, keys=("apiVersion",))


def _list_deprecated(crd: Crd) -> set[str]:
    return {name for name in nodes.served_versions(crd.spec) if crd.spec["versions"][name].get("deprecated")}
