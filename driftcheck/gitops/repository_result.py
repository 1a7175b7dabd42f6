"""The result for the repository itself, where there is no pin to report on."""

from driftcheck.engine.options import CheckOptions
from driftcheck.inputs.request import Policy
from driftcheck.model import Command, Location, Result
from driftcheck.versions import DEFAULT_KUBE_VERSION


def build_repository_result(
    path: str, options: CheckOptions, policy: Policy, error: str | None = None, anchor: Location | None = None
) -> Result:
    """Make the result for a repository in which no pin changed or, with `error`, for a file that the change broke."""
    return Result(
        target=path,
        status="error" if error else "pass",
        error=error,
        command=Command.GITOPS.value,
        fail_on=policy.fail_on,
        harm=policy.harm,
        kube_version=options.kube_version or DEFAULT_KUBE_VERSION,
        anchor=anchor,
    )
