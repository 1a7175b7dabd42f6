"""Tell which copy of a CRD counts, where a chart has one in `crds/` and its Job applies another."""

from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.rollout.deployers import DeploySettings
from driftcheck.rollout.rollout import Rollout
from driftcheck.values import json_equal


def drop_overwritten_copies(chart: CrdSet, name: str, install: DeploySettings) -> list[Crd]:
    """Return a CRD's distinct copies, or only the Job's if every install and upgrade ends with that one.

    Charts use such a Job to add what `crds/` cannot template, such as a conversion webhook.
    """
    copies = chart.by_name[name]
    others = [crd for crd in copies if crd.placement != "job"]
    if len(copies) - len(others) != 1 or not others or any(crd.placement != "crds" for crd in others):
        return copies
    applied = chart.in_force[name]
    if not install.ways.uses_helm and applied.timing.events.isdisjoint(("post-install", "post-upgrade")):
        # Argo CD applies crds/ after such a Job. That replaces the versions, and keeps what else the Job added.
        has_same_versions = all(json_equal(crd.spec["versions"], applied.spec["versions"]) for crd in others)
        return [applied] if has_same_versions else copies
    runs = Rollout(chart, install), Rollout(chart, install, {name: others[0]})
    return [applied] if all(run.after[name].has_spec_of(applied) for run in runs) else copies
