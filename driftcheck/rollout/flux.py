"""The CRDs that Flux deletes outside an upgrade."""

from driftcheck.normalizer.definition import KEEP
from driftcheck.rules.rule import Rule, Violation

CRD_DELETED_ON_UNINSTALL = Rule(
    "crd-deleted-on-uninstall",
    "deleted",
    "Flux uninstalls a release whose templates hold a CRD. It does so when the HelmRelease is pruned, as after a "
    "rename or a move, and when its release name, target namespace, storage namespace or chart name changes.",
    "In an earlier change, have the release render the CRD with `helm.sh/resource-policy: keep`.",
)
CRD_DELETED_ON_PRUNE = Rule(
    "crd-deleted-on-prune",
    "deleted",
    "A CRD leaves a Flux Kustomization that prunes, or that Kustomization is itself removed, renamed or moved.",
    "In an earlier change, annotate the CRD `kustomize.toolkit.fluxcd.io/prune: disabled`. If it is meant to go, "
    "ignore this.",
)


def claim_uninstall(crd: str, reason: str) -> Violation:
    # An uninstall reads the policy from the release's manifest, so annotating the live CRD would not save it.
    message = (
        f"Flux uninstalls the release, which deletes this CRD and all its objects: {reason}. To keep them, first "
        f"merge a change that gives the CRD the annotation {KEEP}: keep, through the chart's values or a "
        "post-renderer, and let Flux apply it."
    )
    return Violation(CRD_DELETED_ON_UNINSTALL, message, crd=crd)


def claim_pruning(crd: str, reason: str) -> Violation:
    message = (
        f"Flux deletes this CRD and all its objects: {reason}. To keep them, first merge a change that gives the CRD "
        "the annotation kustomize.toolkit.fluxcd.io/prune: disabled, and let Flux apply it."
    )
    return Violation(CRD_DELETED_ON_PRUNE, message, crd=crd)
