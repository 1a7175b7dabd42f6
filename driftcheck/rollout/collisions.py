"""Rules about a CRD that is already there when Helm comes to create it."""

from collections.abc import Iterator

from driftcheck.model import Deployer
from driftcheck.normalizer.definition import KEEP, MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE, Crd
from driftcheck.rollout.deployers import DeploySettings, safe_argument
from driftcheck.rollout.rollout import LocatedViolation, Rollout
from driftcheck.rollout.upgrade import KEEP_FIRST
from driftcheck.rules.rule import Rule, Violation

CRD_SHIPPED_TWICE = Rule.stopping_install(
    "crd-shipped-twice",
    "A chart creates one CRD twice. With `crds/` and a template, every Helm fails. With two templates, a hook or a "
    "Job, Helm 3 does.",
    f"Ship it in one place. {KEEP_FIRST}",
)
CRD_NEEDS_ADOPTION = Rule.stopping_upgrade(
    "crd-needs-adoption",
    "A CRD moved into the templates, or belongs to another release. Helm refuses to take over an object that lacks "
    "its ownership marks.",
    "Put the message's command in the upgrade notes.",
)
HOOK_CRD_EXISTS = Rule.stopping_upgrade(
    "hook-crd-exists",
    "A CRD is an upgrade hook. Helm never deletes such a hook, so Helm 3 fails to create it again. Helm 4 applies it "
    "server-side, unless Helm 3 installed the release. Argo CD deletes a hook first, which is a warning.",
    "Make it a plain template with `helm.sh/resource-policy: keep`, or have a Job apply it.",
)


def check_collisions(rollout: Rollout) -> Iterator[LocatedViolation]:
    """Report each CRD that the deployer fails to create, because it exists or the chart ships it twice."""
    if not rollout.ways.uses_helm:
        yield from _check_recreated_hooks(rollout)
        return
    for name, sent in rollout.sent.items():
        copies = [crd for _, crd in sent]
        for index, crd in enumerate(copies):
            if violation := _find_collision(rollout, crd, copies[:index]):
                yield violation._replace(crd=name), crd
                break


def _check_recreated_hooks(rollout: Rollout) -> Iterator[LocatedViolation]:
    """Warn of each installed CRD that is a hook, which Argo CD deletes and creates again."""
    for name, sent in rollout.sent.items():
        if name in rollout.present and (hooks := [crd for _, crd in sent if crd.placement == "hook"]):
            message = (
                "This CRD is a hook, and Argo CD by default deletes a hook before it creates it again, at every sync. "
                "Its objects would go with it. Make it a plain template."
            )
            yield Violation(HOOK_CRD_EXISTS, message, crd=name).as_hazard(), hooks[0]


def _find_collision(rollout: Rollout, crd: Crd, earlier: list[Crd]) -> Violation | None:
    """Return the violation if this copy collides with the installed CRD or with an earlier copy, or None."""
    existing = rollout.present.get(crd.name)
    if crd.placement == "hook" and existing:
        message = (
            ": this CRD is an upgrade hook, and already exists. Make it a plain template with the keep policy, or "
            "have a Job apply it. A release that Helm 3 installed fails under Helm 4 too."
        )
        return rollout.under_helm(3, Violation(HOOK_CRD_EXISTS, message))
    if crd.placement == "templates" and existing:
        is_marked = crd.name not in rollout.neighbours and _is_owned_by_release(existing, rollout.install)
        is_ours = existing.placement == "templates" or is_marked
        return None if is_ours or rollout.ways.adopts else _report_adoption(existing, crd, rollout.install)
    if crd.placement not in ("templates", "hook") or not earlier:
        return None
    first = earlier[0]
    twice = f": {_describe_place(first)} creates this CRD, and then {_describe_place(crd)} does. Ship it in one place."
    if (first.placement, crd.placement) != ("crds", "templates"):
        return rollout.under_helm(3, Violation(CRD_SHIPPED_TWICE, twice))
    if rollout.ways.adopts or _is_owned_by_release(first, rollout.install):
        return None
    return Violation(CRD_SHIPPED_TWICE, f"{rollout.name} fails{twice}")


def _describe_place(crd: Crd) -> str:
    return {"hook": "the hook in ", "job": "a Job with "}.get(crd.placement or "", "") + crd.document.file


def _is_owned_by_release(crd: Crd, install: DeploySettings) -> bool:
    owner = crd.owner
    return bool(owner and install.release_name in (None, owner.name) and install.namespace in (None, owner.namespace))


def _report_adoption(existing: Crd, crd: Crd, install: DeploySettings) -> Violation:
    """Say how to hand an existing CRD to the release, whose templates now have it as `crd`."""
    if existing.owner:
        message = (
            f"{install.ways.upgrade} stops at this CRD, which belongs to the release {existing.owner}. Switch it "
            "off in this chart's values."
        )
        return Violation(CRD_NEEDS_ADOPTION, message, None, str(existing.owner), "templates")
    if install.deployer is not Deployer.HELM:
        message = (
            f"{install.ways.upgrade} stops at this CRD, which moved into the templates but is not owned by the "
            "release. Remove upgrade.disableTakeOwnership from the HelmRelease."
        )
        if crd.annotations.get(KEEP) != "keep":
            message += f" An uninstall then deletes it with all its objects, as its template lacks {KEEP}: keep."
        return Violation(CRD_NEEDS_ADOPTION, message, None, existing.placement, "templates")
    name = safe_argument(existing.name)
    release, namespace = install.release_name or "RELEASE", install.namespace or "NAMESPACE"
    commands = (
        # This fails unless the release exists, so a wrong name or an unfilled blank marks nothing.
        install.helm("history", safe_argument(release), "--namespace", namespace, "--max", "1"),
        # Without --overwrite, kubectl refuses a CRD that another release owns. The keep policy is for a rollback,
        # which would delete the CRD because the earlier revision's templates lack it.
        install.kubectl(
            "annotate", "crd", name, f"{RELEASE_NAME}={release}", f"{RELEASE_NAMESPACE}={namespace}", f"{KEEP}=keep"
        ),
        install.kubectl("label", "crd", name, f"{MANAGED_BY}=Helm", "--overwrite"),
    )
    message = "helm upgrade stops at this CRD, which moved into the templates but is not owned by the release. "
    if crd.annotations.get(KEEP) != "keep":
        message += f"Once it is, helm uninstall deletes it with all its objects, as its template lacks {KEEP}: keep. "
    blanks = "" if install.release_name and install.namespace else ", with your release's name and namespace"
    message += (
        "If kubectl ever applied it, Helm 4's upgrade also needs --force-conflicts. To hand it to the release, "
        f"run{blanks}:"
    )
    return Violation(CRD_NEEDS_ADOPTION, message, None, existing.placement, "templates", commands=commands)
