"""Rules about the CRDs that an upgrade deletes, leaves behind or does not bring up to date."""

from collections.abc import Iterator
from typing import Any

from driftcheck.apiserver.admit import value_at
from driftcheck.differ.crds import CRD_MISSING
from driftcheck.model import Deployer
from driftcheck.normalizer.definition import KEEP, Crd, CrdSet
from driftcheck.rollout.deployers import safe_argument
from driftcheck.rollout.rollout import LocatedViolation, Rollout
from driftcheck.rules.rule import ChecklistSection, Rule, Violation
from driftcheck.values import json_equal

CRD_DELETED_ON_UPGRADE = Rule(
    "crd-deleted-on-upgrade",
    "deleted",
    "A CRD left the chart's templates, even if only for `crds/`, or is rendered only while the cluster lacks it. Helm "
    "deletes it, and Kubernetes then deletes all its objects. `lint` warns where the chart's next upgrade would.",
    "Ship `helm.sh/resource-policy: keep` on it in an earlier chart.",
    line=ChecklistSection.UPGRADE,
)
CRDS_NOT_UPGRADED = Rule(
    "crds-not-upgraded",
    "hazard",
    "A CRD is new, or changed in more than descriptions, and the upgrade does not send it: it is in `crds/`, or "
    "is only for an install.",
    "Put the message's steps in the upgrade notes. It has no command while applying the CRD could erase stored fields.",
    line=ChecklistSection.UPGRADE,
)
UPGRADE_NOT_RENDERED = Rule.stopping_upgrade(
    "upgrade-not-rendered",
    "The chart renders for a first install, but a template fails when it is an upgrade, or when it finds the CRDs.",
    "Do what the template asks before the upgrade, or mend it.",
)
ONLY_ON_INSTALL = "its template renders it only on a first install, or while the cluster lacks it"
KEEP_FIRST = (
    f"Before a CRD leaves the templates, publish a chart that annotates it {KEEP}: keep, or the upgrade deletes its "
    "objects."
)
_FATES = {"crds": "moved to crds/", "hook": "became a hook", "job": "is now applied by a Job"}


def check_rendering(rollout: Rollout, words: str | None) -> Iterator[LocatedViolation]:
    """Report that the chart does not render as an upgrade, if `words` has helm's error."""
    if words:
        yield Violation(UPGRADE_NOT_RENDERED, f"{rollout.name} fails to render the chart: {words}."), None


def check_deletions(rollout: Rollout, shipped: CrdSet) -> Iterator[LocatedViolation]:
    """Report each CRD that the upgrade deletes. `shipped` is the new chart as a first install renders it."""
    for name in rollout.deleted:
        crd = next((each for each in shipped.placements.get(name, ()) if each.placement == "templates"), None)
        crd = crd or shipped.first(name) or rollout.chart.first(name)
        after = crd.placement if crd else None
        fate = _FATES.get(after or "", "is gone")
        cause = ONLY_ON_INSTALL if after == "templates" else f"it was a template and {fate}"
        message = f"{rollout.name} deletes this CRD and all its objects: {cause}. "
        if rollout.install.deployer is not Deployer.HELM:
            message += "To keep them, run this on each cluster before Flux gets the change:"
        elif not rollout.install.is_live:
            message += f"Publish a chart that annotates it {KEEP}: keep first, or run:"
        else:
            message += "To keep them, first run:"
        keep = rollout.install.kubectl("annotate", "crd", safe_argument(name), f"{KEEP}=keep", "--overwrite")
        violation = Violation(CRD_DELETED_ON_UPGRADE, message, None, "templates", after, crd=name, commands=(keep,))
        if job := _find_keep_job(rollout):
            unless = f"Unless the Job in {job} gives it the keep policy, {message}"
            violation = violation._replace(message=unless).as_hazard()
        yield violation, crd


def _find_keep_job(rollout: Rollout) -> str | None:
    """Return the template of a Job that runs before the deletion, and whose commands name the keep policy."""
    for job in rollout.chart.rendering.objects("batch") if rollout.chart.rendering else ():
        pod = value_at(job.document.body, ("spec", "template", "spec"))
        if "pre-upgrade" in job.timing.events and f"{KEEP}=keep" in str(pod):
            return job.document.file
    return None


def check_next_deletions(rollout: Rollout) -> Iterator[LocatedViolation]:
    """Warn of each CRD that an upgrade of the chart to itself would delete."""
    for name in rollout.deleted:
        message = (
            f"The next upgrade deletes this CRD and all its objects, even one to this same chart: {ONLY_ON_INSTALL}. "
            f"Render it always, or annotate it {KEEP}: keep."
        )
        yield Violation(CRD_DELETED_ON_UPGRADE, message, crd=name).as_hazard(), rollout.present[name]


def check_left_behind(rollout: Rollout, shipped: CrdSet) -> Iterator[LocatedViolation]:
    """Warn of each CRD that the new chart lacks, and that stays in the cluster."""
    for name in rollout.before or ():
        if name in rollout.after and not (shipped.first(name) or rollout.chart.first(name)):
            yield report_left_behind(name), None


def report_left_behind(name: str) -> Violation:
    message = (
        "The new version lacks this CRD. It stays in the cluster with its objects, but is no longer updated, and a "
        "first install will not have it."
    )
    return Violation(CRD_MISSING, message, None, name, crd=name).as_hazard()


def find_stale_crds(rollout: Rollout, shipped: CrdSet) -> dict[str, Crd]:
    """Return the new CRDs that differ from what the cluster is left with, because they are not sent.

    One that differs only in descriptions treats no object differently, and is left out.
    """
    stale: dict[str, Crd] = {}
    for name, copies in (shipped.placements | rollout.chart.placements).items():
        if name in rollout.sent or name in rollout.deleted or name in rollout.neighbours:
            continue
        installed = rollout.present.get(name)
        for crd in copies:
            if installed is None or _differs_beyond_descriptions(installed, crd):
                stale.setdefault(name, crd)
    return stale


def _differs_beyond_descriptions(installed: Crd, crd: Crd) -> bool:
    if installed.has_spec_of(crd):
        return False
    return not json_equal(_drop_descriptions(installed.stored_spec), _drop_descriptions(crd.stored_spec))


def _drop_descriptions(part: Any) -> Any:
    """Copy a part of a spec without its descriptions. A field of that name stays, as does a default or an enum."""
    if isinstance(part, list):
        return list(map(_drop_descriptions, part))
    if not isinstance(part, dict):
        return part
    kept = {}
    for key, value in part.items():
        if key == "properties" and isinstance(value, dict):
            kept[key] = {name: _drop_descriptions(field) for name, field in value.items()}
        elif key in ("default", "enum"):
            kept[key] = value
        elif key != "description" or not isinstance(value, str):
            kept[key] = _drop_descriptions(value)
    return kept
