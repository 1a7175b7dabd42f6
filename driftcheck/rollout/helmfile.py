"""What only helmfile does: it runs helm-diff first, and takes a renamed release for a second one."""

from driftcheck.normalizer.definition import KEEP
from driftcheck.rollout.collisions import CRD_NEEDS_ADOPTION
from driftcheck.rollout.flux import CRD_DELETED_ON_UNINSTALL
from driftcheck.rules.rule import Rule, Violation

RELEASE_BEFORE_CRD = Rule(
    "release-before-crd",
    "hazard",
    "A new helmfile release has an object whose CRD comes with the same change. `helmfile apply` runs helm-diff before "
    "it installs anything, which fails on that object, and it installs releases side by side.",
    "Give the release `disableValidationOnInstall: true`, and name the CRD's release in its `needs`.",
)


def report_second_install(crd: str, old_release: str, new_release: str) -> Violation:
    """Report a CRD at which the install of a renamed release stops."""
    message = (
        f"helmfile installs {new_release} as a second release, which stops at this CRD: it belongs to {old_release}. "
        "Keep the old name and namespace."
    )
    return Violation(CRD_NEEDS_ADOPTION, message, None, old_release, "templates", crd=crd)


def report_uninstall(crd: str, release: str, *, is_replaced: bool) -> Violation:
    """Report a CRD that goes with a release which has `installed: false`."""
    message = (
        f"helmfile uninstalls {release}, which deletes this CRD and all its objects. To keep them, first apply a "
        f"change that gives the CRD the annotation {KEEP}: keep."
    )
    if is_replaced:
        message += " Then give the new release takeOwnership: true."
    return Violation(CRD_DELETED_ON_UNINSTALL, message, crd=crd)


def report_diff_before_crd(crd: str, label: str) -> Violation:
    """Warn that helm-diff meets an object before its CRD. `helmfile sync` runs no diff, so it is not certain."""
    message = (
        f"helmfile apply fails at the chart's {label}, unless the cluster already has this CRD: it runs helm-diff "
        "before it installs anything. Give the release disableValidationOnInstall: true."
    )
    return Violation(RELEASE_BEFORE_CRD, message, None, "helm-diff", label, crd=crd)


def report_missing_need(crd: str, label: str, owner: str) -> Violation:
    """Warn that a release can be installed before the one that brings its CRD."""
    message = (
        f"The install can fail at the chart's {label}, because helmfile does not wait for {owner}, which brings this "
        f"CRD. Add {owner} to the release's needs."
    )
    return Violation(RELEASE_BEFORE_CRD, message, None, owner, label, crd=crd)
