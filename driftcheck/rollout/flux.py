"""What only Flux does: it deletes CRDs outside an upgrade, and fails on a variable that it cannot fill in."""

from driftcheck.normalizer.definition import KEEP
from driftcheck.rules.rule import Rule, Violation

CRD_DELETED_ON_UNINSTALL = Rule(
    "crd-deleted-on-uninstall",
    "deleted",
    "Flux uninstalls a release whose templates hold a CRD. It does so when the HelmRelease is pruned, as after a "
    "rename or a move, and when its release name, target namespace, storage namespace or chart name changes. "
    "helmfile does so for a release with `installed: false`.",
    "In an earlier change, have the release render the CRD with `helm.sh/resource-policy: keep`.",
)
CRD_DELETED_ON_PRUNE = Rule(
    "crd-deleted-on-prune",
    "deleted",
    "A CRD leaves a Flux Kustomization that prunes, or that Kustomization is itself removed, renamed or moved.",
    "In an earlier change, annotate the CRD `kustomize.toolkit.fluxcd.io/prune: disabled`. If it is meant to go, "
    "ignore this.",
)
VARIABLE_NOT_FILLED = Rule(
    "variable-not-filled",
    "invalid",
    "What a Flux Kustomization applies has a `${...}` that cannot be parsed, or that nothing defines. The first always "
    "fails the Kustomization. The second does from kustomize-controller 1.9, and is a warning unless the repository "
    "shows that version.",
    "Define the variable, write `$${...}`, or annotate the object `kustomize.toolkit.fluxcd.io/substitute: disabled`.",
)
_ESCAPE = "write $${...}, or annotate the object kustomize.toolkit.fluxcd.io/substitute: disabled."


def report_malformed_variable(text: str) -> Violation:
    """Report an expression that Flux cannot parse. The message goes on from the object's name."""
    message = f"has {text}, which Flux cannot parse, so its Kustomization applies nothing. To keep the text, {_ESCAPE}"
    return Violation(VARIABLE_NOT_FILLED, message, candidate=text)


def report_undefined_variable(text: str, *, is_strict: bool | None) -> Violation:
    """Report a variable that nothing defines. `is_strict` is None where the version of Flux is not known."""
    outcomes = {
        True: "Its Kustomization fails, and applies nothing",
        False: "Flux makes it empty, and from kustomize-controller 1.9 fails the Kustomization",
        None: "From kustomize-controller 1.9 its Kustomization fails; an older one makes it empty",
    }
    message = f"has {text}, which nothing defines. {outcomes[is_strict]}. Define it, {_ESCAPE}"
    violation = Violation(VARIABLE_NOT_FILLED, message, candidate=text)
    return violation if is_strict else violation.as_hazard()


def report_uninstall_deletion(crd: str, reason: str) -> Violation:
    """Build the violation for a CRD that Flux deletes by uninstalling its release."""
    # An uninstall reads the policy from the release's manifest, so annotating the live CRD would not save it.
    message = (
        f"Flux uninstalls the release, which deletes this CRD and all its objects: {reason}. To keep them, first "
        f"merge a change that gives the CRD the annotation {KEEP}: keep, through the chart's values or a "
        "post-renderer, and let Flux apply it."
    )
    return Violation(CRD_DELETED_ON_UNINSTALL, message, crd=crd)


def report_pruning(crd: str, reason: str) -> Violation:
    message = (
        f"Flux deletes this CRD and all its objects: {reason}. To keep them, first merge a change that gives the CRD "
        "the annotation kustomize.toolkit.fluxcd.io/prune: disabled, and let Flux apply it."
    )
    return Violation(CRD_DELETED_ON_PRUNE, message, crd=crd)
