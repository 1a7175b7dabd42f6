"""Rules about the parts of a CRD that another writer owns. Server-side apply neither removes nor overwrites those."""

import json
import re
from collections.abc import Iterator

from driftcheck.apiserver.apply.ownership import FieldPath, read_managers
from driftcheck.errors import join_names
from driftcheck.linter.packaging import client_config
from driftcheck.model import Deployer
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.normalizer.rendering import ChartObject
from driftcheck.objects.writers import is_helm
from driftcheck.rollout.deployers import safe_argument
from driftcheck.rollout.rollout import LocatedViolation, Rollout
from driftcheck.rules.rule import ChecklistSection, Rule, Violation
from driftcheck.values import json_equal, list_at

INJECTED_CA_BUNDLE_REMAINS = Rule.stopping_upgrade(
    "injected-ca-bundle-remains",
    "An upgrade removes a conversion webhook whose `caBundle` another program injects. Server-side apply keeps that "
    "field, and the server refuses what is left. It is a warning where the way of applying, or the injector, is not "
    "known.",
    "Put the message's command in the upgrade notes.",
)
CRD_APPLY_CONFLICTS = Rule(
    "crd-apply-conflicts",
    "invalid",
    "A changed CRD is applied server-side and without force, while another writer owns its versions: by a Job after "
    "Helm created it, or by Helm 4 after kubectl changed it.",
    "Add `--force-conflicts`.",
    line=ChecklistSection.UPGRADE,
    folds_under="CRDs that another writer owns",
)

_INJECTORS = re.compile(r".*/inject-(ca-from|ca-from-secret|apiserver-ca|cabundle)")
_CA_BUNDLE = ("f:spec", "f:conversion", "f:webhook", "f:clientConfig", "f:caBundle")
_VERSIONS = ("f:spec", "f:versions")
_OTHER_DEPLOYERS = ("kustomize-controller", "argocd-controller", "kubectl")
_SERVER_SIDE = re.compile(r"--server-side(?!=false)")
_FORCED = re.compile(r"--force-conflicts(?!=false)")


def check_ownership(rollout: Rollout, old: CrdSet) -> Iterator[LocatedViolation]:
    """Report each CRD that the upgrade cannot apply because of what another writer owns in it."""
    for name, sent in rollout.sent.items():
        installed, crd = rollout.present.get(name), sent[0][1]
        if installed is None or installed.has_spec_of(crd):
            continue
        commands = _list_job_applies(rollout, crd)
        found = [*_check_ca_bundle(rollout, installed, crd, is_applied_by_job=bool(commands))]
        conflicts = [*_check_job(rollout, old, installed, commands), *_check_helm(rollout, installed, crd)]
        if conflicts and not json_equal(_get_versions(installed), _get_versions(crd)):
            found += conflicts
        yield from ((violation._replace(crd=name), crd) for violation in found)


def _get_versions(crd: Crd) -> object:
    """Return the versions as the server stores them. They are one atomic list, so any change is a change of all."""
    return crd.stored_spec["versions"]


def _list_owners(crd: Crd, field: FieldPath) -> list[str]:
    """Name the writers that own a field of a live CRD."""
    return sorted({manager.name for manager in read_managers(crd.document.body) if field in manager.fields})


def _is_applied_by_helm(crd: Crd) -> bool | None:
    """Tell whether Helm applied a live CRD server-side, as Helm 4 then goes on doing. None if Helm never wrote it."""
    entries = [each for each in read_managers(crd.document.body) if is_helm(each.name)]
    return any(each.applies for each in entries) if entries else None


def _check_ca_bundle(rollout: Rollout, installed: Crd, crd: Crd, *, is_applied_by_job: bool) -> Iterator[Violation]:
    """Report a conversion webhook that goes, and whose injected caBundle would stay."""
    client = client_config(installed)
    if not client or client_config(crd):
        return
    if rollout.install.is_live:
        owners = _list_owners(installed, _CA_BUNDLE)
        is_injected = may_be_injected = any(not (is_helm(name) or name in _OTHER_DEPLOYERS) for name in owners)
    else:
        is_injected = any(map(_INJECTORS.fullmatch, installed.annotations))
        # No public authority signs for a Service, so a webhook that works got its caBundle from somewhere.
        may_be_injected = is_injected or ("service" in client and not client.get("caBundle"))
    applies = _applies_server_side(rollout, installed, crd, is_applied_by_job=is_applied_by_job)
    if not may_be_injected or applies is False:
        return
    where = "" if applies else " where it applies server-side, as Helm 4 does"
    injected = "its injected caBundle" if is_injected else "any caBundle that was injected"
    message = (
        f"{rollout.name if rollout.chart.rendering else 'The upgrade'} fails{where}: the conversion webhook goes but "
        f"{injected} stays, and the server refuses that. Just before the upgrade, run:"
    )
    patch = json.dumps({"spec": {"conversion": None}})
    command = rollout.install.kubectl("patch", "crd", safe_argument(crd.name), "--type=merge", "-p", patch)
    violation = Violation(INJECTED_CA_BUNDLE_REMAINS, message, commands=(command,))
    yield violation if applies and is_injected else violation.as_hazard()


def _applies_server_side(rollout: Rollout, installed: Crd, crd: Crd, *, is_applied_by_job: bool) -> bool | None:
    """Tell whether the upgrade applies this CRD server-side. None means that it depends on the release's history."""
    deployer = rollout.install.deployer
    if crd.placement == "job":
        return is_applied_by_job
    if not rollout.ways.uses_helm:
        options = str(crd.annotations.get("argocd.argoproj.io/sync-options"))
        is_replaced = rollout.install.options.replaces_crds or "Replace=true" in options
        return not is_replaced and (deployer is Deployer.ARGOCD_SSA or "ServerSideApply=true" in options)
    if crd.placement is None:
        # Flux's Kustomizations always do. Who applies other plain files is not known.
        return None if deployer is Deployer.HELM else True
    return _is_applied_by_helm(installed) if rollout.install.is_live else None


def _list_job_applies(rollout: Rollout, crd: Crd) -> list[tuple[ChartObject, str]]:
    """Return the server-side applies in the Jobs that run when this CRD is sent, each with its Job."""
    if crd.placement != "job" or rollout.chart.rendering is None:
        return []
    batch = rollout.chart.rendering.objects("batch")
    jobs = (job for job in batch if job.placement != "hook" or job.timing == crd.timing)
    return [(job, command) for job in jobs for command in _list_commands(job) if _SERVER_SIDE.search(command)]


def _list_commands(job: ChartObject) -> Iterator[str]:
    """Yield the command lines of a Job's containers. A shell script gives one for each of its commands."""
    for key in ("initContainers", "containers"):
        for container in list_at(job.document.body, "spec", "template", "spec", key):
            script = " ".join(str(word) for part in ("command", "args") for word in list_at(container, part))
            without_comments = re.sub(r"(?<!\S)#.*", "", script)
            yield from re.split(r"[\n;]|&&", without_comments.replace("\\\n", " "))


def _check_job(
    rollout: Rollout, old: CrdSet, installed: Crd, commands: list[tuple[ChartObject, str]]
) -> Iterator[Violation]:
    """Report a Job that applies a changed CRD without force, where the deployer created that CRD."""
    if not commands or any(_FORCED.search(command) for _, command in commands):
        return
    job, command = commands[0]
    named = re.search(r"--field-manager[= ]['\"]?([\w.-]+)", command)
    manager = named[1] if named else "kubectl"
    if rollout.install.is_live:
        others = [name for name in _list_owners(installed, _VERSIONS) if name != manager]
    else:
        is_sent_by_deployer = any(each.placement != "job" for each in old.placements.get(installed.name, ()))
        others = ["Helm" if rollout.ways.uses_helm else "Argo CD"] if is_sent_by_deployer else []
    if others:
        message = (
            f"{rollout.name} fails: the Job in {job.document.file} applies this CRD server-side, and conflicts with "
            f"{join_names(others)}, which owns its versions. Add --force-conflicts to the Job's kubectl apply."
        )
        violation = Violation(CRD_APPLY_CONFLICTS, message)
        # Under Helm's own name it conflicts only with Helm 3. A variable may hold the flag, and `||` may try again.
        yield violation.as_hazard() if manager == "helm" or re.search(r"\$|\|\|", command) else violation


def _check_helm(rollout: Rollout, installed: Crd, crd: Crd) -> Iterator[Violation]:
    """Report a live CRD whose versions kubectl or another writer took from Helm 4. Flux and Argo CD force."""
    if rollout.install.deployer is not Deployer.HELM or crd.placement != "templates":
        return
    others = [name for name in _list_owners(installed, _VERSIONS) if not is_helm(name)]
    applies = _is_applied_by_helm(installed)
    if others and applies is not False:
        message = (
            f"helm upgrade fails with a conflict{'' if applies else ' if Helm 4 installed the release'}: it applies "
            f"this CRD server-side, and {join_names(others)} owns its versions. Upgrade with --force-conflicts."
        )
        violation = Violation(CRD_APPLY_CONFLICTS, message)
        yield violation if applies else violation.as_hazard()
