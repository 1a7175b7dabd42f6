"""Decides whether a live CRD can be replaced by its chart's copy without losing anything, and makes that copy."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from driftcheck.apiserver import nodes
from driftcheck.audit.cluster import LiveCluster
from driftcheck.audit.inventory import ClusterInventory
from driftcheck.audit.releases import InstalledChart
from driftcheck.differ.crds import compare
from driftcheck.differ.replacement import STORED_VERSION_DROPPED, check_replacement, recorded_versions
from driftcheck.errors import join_names
from driftcheck.linter.crds import lint_in_full
from driftcheck.linter.packaging import client_config
from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE, Crd
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.writers import find_writers
from driftcheck.rollout.deployers import DeploySettings
from driftcheck.rollout.live_hazards import CURE_WITHHELD, find_webhook_service
from driftcheck.rollout.migration import StorageMigration, StoredObjects, plan_migration
from driftcheck.rollout.migration_losses import compare_schemas, find_in_object, list_paths
from driftcheck.rollout.records import list_retired_versions
from driftcheck.rules.rule import DiffContext, Violation
from driftcheck.values import omit_keys

_MOST_NAMES = 3


def build_replacement(release: InstalledChart, name: str, cluster: LiveCluster) -> Crd:
    """Make the CRD that the cure applies: the chart's, with Helm's ownership marks and the live CRD's webhook."""
    shipped, live = release.crds[name].crd, cluster.outlines.get(name)
    body = copy.deepcopy(omit_keys(shipped.document.body, "status"))
    metadata: dict[str, Any] = {"name": name}
    metadata |= {key: dict(shipped.written_metadata(key)) for key in ("labels", "annotations")}
    if live and live.owner and live.owner != release.helm_id:
        # The cure applies as `helm`, and so would remove what the owner's Helm 4 applied, such as its keep policy.
        metadata |= {key: metadata[key] | live.written_metadata(key) for key in ("labels", "annotations")}
    owner = (live and live.owner) or (release.helm_id if shipped.placement == "templates" else None)
    if owner:
        metadata["labels"][MANAGED_BY] = "Helm"
        metadata["annotations"] |= {RELEASE_NAMESPACE: owner.namespace, RELEASE_NAME: owner.name}
    if live:
        # The server refuses the cure if the CRD has changed since it was judged.
        metadata["resourceVersion"] = live.document.body["metadata"]["resourceVersion"]
        # An operator or an injector sets the webhook's address and certificate.
        if client_config(live) and isinstance(body.get("spec"), dict):
            body["spec"]["conversion"] = live.document.body["spec"]["conversion"]
    return Crd(shipped.document._replace(body=body | {"metadata": metadata}, text=""), shipped.placement)


def find_obstacle(release: InstalledChart, new: Crd, inventory: ClusterInventory) -> Violation | None:
    """Say why `new` must not be applied, or return None if that is safe."""
    cluster = inventory.cluster
    live = cluster.read_crd(new.name) if new.name in cluster.outlines else None
    reasons = _list_obstacles(release, live, new, inventory)
    if reason := next(reasons, None):
        return Violation(CURE_WITHHELD, f"Do not apply the chart's copy: {reason}", crd=new.name)
    if live and (dropped := [str(each.version) for each in check_replacement(live, new)]):
        migration = plan_live_migration(live, new, cluster)
        message = (
            f"The chart's copy lacks {join_names(dropped)}, in which objects may be stored. Once they are migrated, "
            f"driftcheck audit gives the cure. {migration.text}"
        )
        return Violation(CURE_WITHHELD, message, crd=new.name, commands=migration.commands)
    return None


def plan_live_migration(live: Crd, new: Crd, cluster: LiveCluster) -> StorageMigration:
    """Plan the storage migration of a live CRD, with its objects as each stored version shows them."""
    served = nodes.served_versions(live.spec)
    listings = [cluster.read_objects(live.name, name) for name in recorded_versions(live) if name in served]
    read = [listing for listing in listings if not isinstance(listing, Unchecked)]
    stored = StoredObjects(tuple(each for listing in read for each in listing), 0 < len(read) == len(listings))
    return plan_migration(live, new, DeploySettings(context=cluster.source.location, kube=cluster.kube), stored)


def _list_obstacles(release: InstalledChart, live: Crd | None, new: Crd, inventory: ClusterInventory) -> Iterator[str]:
    """Yield the reasons against a cure, other than a stored version that it drops."""
    cluster, releases = inventory.cluster, inventory.releases
    linted = lint_in_full(new, cluster.kube, known=live, is_upgrade=live is not None).violations
    against_live = check_replacement(live, new) if live else ()
    replacing = [each for each in against_live if each.rule is not STORED_VERSION_DROPPED]
    if refusals := [each for each in (*linted, *replacing) if each.effect == "invalid"]:
        yield f"the server would refuse it ({refusals[0].rule.id}). driftcheck lint on the chart says more."
    yield from _list_conflicts(release, live, new, cluster, releases)
    if live is None:
        return
    service = find_webhook_service(new)
    if service and not find_webhook_service(live) and service not in (cluster.services or ()):
        yield f"it converts objects with the Service {service}, which was not found."
    objects = cluster.read_objects(live.name)
    if objects != []:
        yield from _list_losses(live, new, cluster)
    for version in list_retired_versions(live, new):
        holders = [each.name for each in releases if each.objects[live.name, version]]
        if isinstance(objects, Unchecked):
            yield f"it does not serve {version}, and the objects that may be written in that could not be listed."
        elif users := holders + [each.label for each in objects if _is_written_in(each, version, new)]:
            yield f"it does not serve {version}, which is still used by {join_names(users, _MOST_NAMES)}."
    yield from _list_doubts(release, live, new, inventory)


def _list_doubts(release: InstalledChart, live: Crd, new: Crd, inventory: ClusterInventory) -> Iterator[str]:
    """Yield the charts that were not read, and may need what the live CRD has and the chart's copy lacks.

    A copy that takes all that the live CRD takes can break none of them.
    """
    others = (each for each in inventory.unread if each.release != release.name)
    doubts = [each for each in others if each.crds is None or new.name in each.crds]
    if doubts and _narrows(live, new, inventory.cluster):
        owner, gap, _ = doubts[0]
        reason = f"{owner}: {gap.detail}" if owner and owner not in gap.detail else gap.detail
        yield (
            "it would prune or refuse what the live CRD accepts, and a chart that was not read may need that. "
            f'{reason} If it does not need that, add an [[ignore]] with unchecked = "{gap.what}" to driftcheck.toml.'
        )


def _narrows(old: Crd | None, new: Crd, cluster: LiveCluster) -> bool:
    """Tell whether the new CRD prunes or refuses something that the old one accepts."""
    return any(each.severity == "error" for each in compare(old, new, DiffContext(kube=cluster.kube)))


def _list_conflicts(
    release: InstalledChart, live: Crd | None, new: Crd, cluster: LiveCluster, releases: Sequence[InstalledChart]
) -> Iterator[str]:
    """Yield the other releases that the chart's copy would, or might, break."""
    for other in releases:
        if other is not release and (shipped := other.crds.get(new.name)):
            theirs = shipped.crd if shipped.is_whole else live
            if _narrows(theirs, new, cluster):
                yield f"it would prune or refuse what the release {other.name} needs. Upgrade the older of the two."
    if live and live.owner and not any(each.helm_id == live.owner and each.chart for each in releases):
        yield f"the CRD belongs to the release {live.owner}, whose record was not read."


def _list_losses(live: Crd, new: Crd, cluster: LiveCluster) -> Iterator[str]:
    """Yield the stored fields that the new CRD would prune, when their objects are read or next written."""
    relabelled_to = [] if nodes.has_webhook(new.spec) else [nodes.storage_version(new.spec)]
    for version in recorded_versions(live):
        if version not in new.spec["versions"]:
            continue  # The migration answers for this one.
        destinations = [nodes.root_schema(new.spec, name) for name in (version, *relabelled_to) if name]
        if not (loss := compare_schemas(nodes.root_schema(live.spec, version), destinations)):
            continue
        objects = cluster.read_objects(live.name, version)
        if isinstance(objects, Unchecked):
            paths = join_names(list_paths(loss), _MOST_NAMES)
            yield f"it would erase {paths} from any object that has that, and they could not be listed as {version}."
            continue
        lost = ((each.label, dict.fromkeys(find_in_object(loss, each.body))) for each in objects)
        if losers := [f"{label} ({join_names(paths, _MOST_NAMES)})" for label, paths in lost if paths]:
            yield f"it would erase fields of {join_names(losers, _MOST_NAMES)}. Remove them, or upgrade the chart."


def _is_written_in(resource: Resource, version: str, new: Crd) -> bool:
    """Tell whether a deployer writes an object in a version, or its managedFields need the CRD to list that."""
    if any(writer.version == version for writer in find_writers(resource)):
        return True
    entries = resource.body["metadata"].get("managedFields", ())
    is_named = any(entry.get("apiVersion") == f"{new.group}/{version}" for entry in entries)
    return is_named and version not in new.spec["versions"]
