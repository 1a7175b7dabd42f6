"""Rules about keys in a CRD that a plain create lets pass, and server-side apply or a patch refuses."""

from collections import Counter
from collections.abc import Iterator

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import value_at
from driftcheck.apiserver.refusal import shorten_rule
from driftcheck.linter.hazards import KEY_DROPPED
from driftcheck.linter.visit import root_schemas
from driftcheck.model import ITEMS, VALUES, Deployer, Schema, Steps
from driftcheck.normalizer.definition import Crd
from driftcheck.rollout.rollout import LocatedViolation, Rollout
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import quote_value

_UNTYPED = frozenset({ITEMS, VALUES})

CRD_HAS_SERVER_FIELDS = Rule.stopping_install(
    "crd-has-server-fields",
    "A CRD was copied out of a cluster with its `uid`, `resourceVersion` or `managedFields`, which another cluster "
    "refuses.",
    "Remove those from its metadata.",
)
CRD_REPEATS_RULE = Rule.stopping_install(
    "crd-repeats-rule",
    "A field has two CEL rules with the same text. A plain create takes the CRD, and server-side apply refuses it.",
    "Remove one of the two.",
)


def check_refused_keys(rollout: Rollout) -> Iterator[LocatedViolation]:
    """Report the unknown keys, repeated rules and server-set metadata for which the deployer fails to apply a CRD."""
    for sent in rollout.sent.values():
        for crd in (crd for _, crd in sent if crd.placement != "job" and not crd.is_legacy):
            if not (crd.placement or is_applied_server_side(crd, rollout.install.deployer)):
                continue  # Nothing is known to apply it server-side, so its schemas need not be searched.
            found = [each for fault in _find_unmergeable(crd) for each in _blame_deployer(rollout, crd, fault)]
            if rollout.install.deployer is Deployer.HELM and crd.placement:
                found += _check_server_fields(rollout, crd)
            yield from ((violation._replace(crd=crd.name), crd) for violation in found)


def is_applied_server_side(crd: Crd, deployer: Deployer) -> bool:
    """Tell whether a deployer is sure to apply a CRD server-side. Under Flux, one in no chart is a Kustomization's."""
    is_flux = deployer in (Deployer.FLUX, Deployer.FLUX_REPLACE)
    return deployer is Deployer.ARGOCD_SSA or (is_flux and crd.placement is None)


def _blame_deployer(rollout: Rollout, crd: Crd, fault: Violation) -> Iterator[Violation]:
    """Word a fault that only server-side apply has for the program that sends this CRD, if that applies so."""
    deployer, installed = rollout.install.deployer, rollout.present.get(crd.name)
    if deployer is not Deployer.HELM and installed and fault in _find_unmergeable(installed):
        return  # The installed CRD has the same fault, so it cannot have been applied server-side.
    if is_applied_server_side(crd, deployer):
        yield rollout.as_failure(fault, ", as it applies server-side")
    elif crd.placement:
        yield from rollout.when_server_side(fault)


def _find_unmergeable(crd: Crd) -> Iterator[Violation]:
    """Yield what server-side apply refuses in a CRD. Each message goes on from "... fails".

    The server does not look below `items` and `additionalProperties`, which are untyped in its own schema for CRDs.
    """
    for keys in crd.decoded.unknown:
        version, steps, rest = crd.split_keys(keys)
        if not _UNTYPED.intersection(steps or ()):
            message = f": a CRD cannot have the key {quote_value(keys[-1])}. Remove it, or correct its spelling."
            yield Violation(KEY_DROPPED, message, steps, keys[-1], version=version, keys=rest).as_invalid()
    for version, root in root_schemas(crd).items():
        yield from (each._replace(version=version) for each in _find_repeated_rules(root, ()))


def _find_repeated_rules(schema: Schema, steps: Steps) -> Iterator[Violation]:
    """Yield the CEL rules that stand twice on this node, or on a field at any depth below it."""
    if nodes.RULES in schema:
        for rule, times in Counter(entry.get("rule", "") for entry in schema[nodes.RULES]).items():
            if times > 1:
                message = f": the rule {shorten_rule(rule)} is there {times} times. Keep one."
                yield Violation(CRD_REPEATS_RULE, message, steps, rule, keys=(nodes.RULES,))
    for name, field in schema.get("properties", {}).items():
        yield from _find_repeated_rules(field, (*steps, name))


def _check_server_fields(rollout: Rollout, crd: Crd) -> Iterator[Violation]:
    """Report a uid, managedFields or resourceVersion that was copied from another cluster.

    A create takes no notice of a resourceVersion. Helm 3's upgrade sends that, and a uid only if it changed.
    """
    installed = rollout.present.get(crd.name)
    written = {key: _get_metadata(crd, key) for key in ("uid", "managedFields", "resourceVersion")}
    keys = [key for key, value in written.items() if value is not None and (installed or key != "resourceVersion")]
    if not keys:
        return
    message = f": the CRD has another cluster's {' and '.join(keys)}. Remove that from its metadata."
    violation = Violation(CRD_HAS_SERVER_FIELDS, message, keys=("metadata", keys[0]))
    has_old_chart = installed and not rollout.install.is_live
    if "resourceVersion" in keys or (
        has_old_chart and "uid" in keys and written["uid"] != _get_metadata(installed, "uid")
    ):
        yield rollout.as_failure(violation)
    else:
        yield rollout.under_helm(4, violation)


def _get_metadata(crd: Crd | None, key: str) -> object:
    value = value_at(crd.document.body, ("metadata", key)) if crd else None
    return value if isinstance(value, list) or (isinstance(value, str) and value) else None
