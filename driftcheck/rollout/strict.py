"""Rules about keys in a CRD that a plain create lets pass, and server-side apply or a patch refuses."""

from collections.abc import Iterator

from driftcheck.apiserver.admit import value_at
from driftcheck.linter.hazards import KEY_DROPPED
from driftcheck.normalizer.definition import Crd
from driftcheck.rollout.rollout import LocatedViolation, Rollout
from driftcheck.rules.rule import ChecklistSection, Rule, Violation
from driftcheck.values import quote_value

CRD_HAS_SERVER_FIELDS = Rule(
    "crd-has-server-fields",
    "invalid",
    "A CRD was copied out of a cluster with its `uid`, `resourceVersion` or `managedFields`, which another cluster "
    "refuses.",
    "Remove those from its metadata.",
    line=ChecklistSection.INSTALL,
    folds_under="CRDs that were copied out of a cluster",
)


def check_refused_keys(rollout: Rollout) -> Iterator[LocatedViolation]:
    """Report the unknown keys and server-set metadata for which Helm fails to apply a CRD."""
    for sent in rollout.sent.values():
        for crd in (crd for _, crd in sent if crd.placement != "job" and not crd.is_legacy):
            for violation in (*_check_unknown_keys(rollout, crd), *_check_server_fields(rollout, crd)):
                yield violation._replace(crd=crd.name), crd


def _check_unknown_keys(rollout: Rollout, crd: Crd) -> Iterator[Violation]:
    for keys in crd.decoded.unknown:
        version, steps, rest = crd.split_keys(keys)
        message = f": a CRD cannot have the key {quote_value(keys[-1])}. Remove it, or correct its spelling."
        yield rollout.under_helm(
            4, Violation(KEY_DROPPED, message, steps, keys[-1], version=version, keys=rest).as_invalid()
        )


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
        yield violation._replace(message=f"{rollout.name} fails{message}")
    else:
        yield rollout.under_helm(4, violation)


def _get_metadata(crd: Crd | None, key: str) -> object:
    value = value_at(crd.document.body, ("metadata", key)) if crd else None
    return value if isinstance(value, list) or (isinstance(value, str) and value) else None
