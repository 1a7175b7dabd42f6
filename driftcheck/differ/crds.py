"""Rules about a CRD as a whole."""

from collections.abc import Iterator
from typing import Any

from driftcheck.differ.site import Sides
from driftcheck.differ.versions import Spec, compare_versions, other_key
from driftcheck.model import VALUES, Claim
from driftcheck.normalize import legacy
from driftcheck.normalize.crd import Crd
from driftcheck.rules import RULES
from driftcheck.schema import nodes
from driftcheck.values import same, show

_HANDLED = {"versions", "group", "scope", "names", "conversion", "preserveUnknownFields"}
# Tools that install a CRD set these, so they are expected to differ.
_INSTALLERS = ("kubectl.kubernetes.io/", "meta.helm.sh/")


def compare(old: Crd | None, new: Crd | None, sides: Sides) -> list[Claim]:
    """The claims about one CRD, which either side may lack."""
    if old is None or new is None:
        present = old or new
        assert present is not None
        if new is None:
            claim = Claim(
                "crd-missing", f"Every object of this kind is refused: {sides.new} lacks the CRD.", None, present.name
            )
        else:
            claim = Claim("crd-extra", f"Only {sides.new} has this CRD.", None, None, present.name)
        return [claim._replace(crd=present.name)]
    claims = [] if old.has_spec_of(new) else compare_specs(old.spec, new.spec, sides)
    return [claim._replace(crd=new.name) for claim in (*claims, *_metadata(old, new))]


def compare_specs(old: Spec, new: Spec, sides: Sides) -> list[Claim]:
    if same(old, new):
        return []
    claims = [*_around_versions(old, new, sides), *compare_versions(old, new, sides)]
    return claims or [Claim("schema-equivalent", "The CRDs differ, but no object is treated differently.")]


def conflicts(copies: list[Crd]) -> bool:
    """Whether it matters to any object which of the copies is installed."""
    claims = (claim for other in copies[1:] for claim in compare_specs(copies[0].spec, other.spec, Sides()))
    return any(RULES[claim.rule].effect != "cosmetic" for claim in claims)


def _around_versions(old: Spec, new: Spec, sides: Sides) -> Iterator[Claim]:
    def differs(rule: str, consequence: str, before: Any, after: Any, *keys: str) -> Iterator[Claim]:
        if before != after:
            message = f"{consequence}: {sides.new} has {keys[-1]} {show(after)} where {sides.old} has {show(before)}."
            yield Claim(rule, message, None, before, after, keys=("spec", *keys))

    yield from differs(
        "scope-changed", "Requests go to the wrong address and are refused", old.get("scope"), new.get("scope"), "scope"
    )
    yield from differs("names-changed", "Every request is refused", old.get("group"), new.get("group"), "group")
    for key in sorted(old["names"].keys() | new["names"].keys()):
        pair = old["names"].get(key), new["names"].get(key)
        if key in ("kind", "plural"):
            yield from differs("names-changed", "Every object is refused", *pair, "names", key)
        elif old["names"].get("kind") == new["names"].get("kind"):
            yield from differs("presentation-changed", "Clients know this CRD by other names", *pair, "names", key)
    strategies = old["conversion"]["strategy"], new["conversion"]["strategy"]
    if nodes.has_one_version(old, new):
        rule, consequence = "schema-equivalent", "With one version, no object is converted"
    else:
        rule, consequence = "conversion-strategy-changed", "Objects are converted between versions differently"
    yield from differs(rule, consequence, *strategies, "conversion", "strategy")
    if strategies[0] == strategies[1]:
        before, after = (spec["conversion"]["conversionReviewVersions"] for spec in (old, new))
        yield from differs(
            "presentation-changed",
            "The webhook may be called in another format",
            before,
            after,
            "conversion",
            "webhook",
            "conversionReviewVersions",
        )
    if old.get("preserveUnknownFields") != new.get("preserveUnknownFields"):
        yield from _pruning(old, new, sides)
    for key in sorted((old.keys() | new.keys()) - _HANDLED):
        if not same(old.get(key), new.get(key)):
            is_leftover = key == "version" or key in legacy.SHARED_KEYS
            yield other_key(key, old.get(key), new.get(key), ("spec", key), is_known=is_leftover)


def _pruning(old: Spec, new: Spec, sides: Sides) -> Iterator[Claim]:
    values = bool(old.get("preserveUnknownFields")), bool(new.get("preserveUnknownFields"))
    if values[1]:
        yield Claim("other-fields-kept", f"Nothing is pruned: {sides.new} has preserveUnknownFields.", None, *values)
    elif any(_prunes(new["versions"][name]["schema"]) for name in nodes.served_versions(new)):
        message = (
            f"Every undeclared field is dropped: only {sides.old} has preserveUnknownFields, the default of v1beta1."
        )
        yield Claim("preserve-unknown-fields-lost", message, None, *values, probe=(VALUES,))


def _prunes(node: Any) -> bool:
    if not isinstance(node, dict):
        return False
    children = [*node.get("properties", {}).values(), node.get("items"), node.get("additionalProperties")]
    return (node.get("type") == "object" and nodes.others(node) is None) or any(map(_prunes, children))


def _metadata(old: Crd, new: Crd) -> Iterator[Claim]:
    for key in ("labels", "annotations"):
        before, after = (
            {name: value for name, value in crd.written_metadata(key).items() if not name.startswith(_INSTALLERS)}
            for crd in (old, new)
        )
        if not same(before, after):
            yield Claim("metadata-changed", f"The CRD's {key} differ.", None, before, after, keys=("metadata", key))
