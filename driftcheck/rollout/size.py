"""Check whether Helm can record the release, and whether the deployer can apply a large CRD."""

from collections.abc import Iterator

from driftcheck.linter.packaging import check_apply_size
from driftcheck.model import Deployer
from driftcheck.normalizer.definition import Crd
from driftcheck.rollout.rollout import Rollout
from driftcheck.rollout.upgrade import KEEP_FIRST
from driftcheck.rules.rule import ChecklistSection, Rule, Violation
from driftcheck.versions import KubeVersion

SECRET_BYTES = 1_048_576
_NEAR = 0.9
_SYNC_OPTIONS = "argocd.argoproj.io/sync-options"


RELEASE_TOO_BIG = Rule(
    "release-too-big",
    "invalid",
    "Helm's record of the release is estimated to exceed the 1 MiB that a Secret holds.",
    "Move the CRDs to a subchart's `crds/`, whose files Helm does not record. " + KEEP_FIRST,
    line=ChecklistSection.SIZE,
    is_measurement=True,
)
RELEASE_NEARLY_TOO_BIG = Rule(
    "release-nearly-too-big",
    "hazard",
    "Helm's record of the release is estimated at over 90% of what a Secret holds.",
    "Move the CRDs to a subchart's `crds/` before they grow further. " + KEEP_FIRST,
    line=ChecklistSection.SIZE,
    is_measurement=True,
)


def check_release_size(rollout: Rollout) -> Iterator[Violation]:
    """Report a Helm release that is too big for its Secret, or nearly so."""
    rendering = rollout.chart.rendering
    size = rendering.secret_bytes() if rendering and rollout.ways.uses_helm else 0
    if size > SECRET_BYTES * _NEAR:
        is_over = size > SECRET_BYTES
        message = (
            f"{rollout.name} {'fails' if is_over else 'is close to failing'}: the release takes about {size:,} of the "
            f"{SECRET_BYTES:,} bytes that its Secret can hold. Move the CRDs to a subchart's crds/, or shorten "
            f"descriptions. {KEEP_FIRST}"
        )
        yield Violation(RELEASE_TOO_BIG if is_over else RELEASE_NEARLY_TOO_BIG, message, None, SECRET_BYTES, size)


def check_argo_cd_size(crd: Crd, installed: Crd | None, deployer: Deployer, kube: KubeVersion) -> Iterator[Violation]:
    """Report a CRD that is too big for client-side apply, which only Argo CD uses, and only by default."""
    if deployer is Deployer.ARGOCD and not _is_exempt(crd):
        for violation in check_apply_size(crd, kube):
            message = (
                f"Argo CD cannot apply this CRD: its copy in an annotation takes {violation.candidate:,} of "
                f"{violation.reference:,} bytes. Add ServerSideApply=true to the Application's syncOptions."
            )
            violation = violation._replace(message=message, crd=crd.name)
            # The same CRD got into the cluster in some other way, and need not be applied again.
            is_known = installed and not _is_exempt(installed) and installed.has_spec_of(crd)
            yield violation.with_severity("info") if is_known else violation.as_invalid()


def _is_exempt(crd: Crd) -> bool:
    """Tell whether the CRD's own sync options keep Argo CD from applying it client-side."""
    options = {option.strip() for option in str(crd.annotations.get(_SYNC_OPTIONS)).split(",")}
    return bool(options & {"ServerSideApply=true", "Replace=true"})
