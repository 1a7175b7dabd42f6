"""Reads a cluster's releases, and matches each live CRD with those that ship it."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from driftcheck.audit.charts import ChartFetcher
from driftcheck.audit.cluster import LiveCluster
from driftcheck.audit.releases import InstalledChart, UnreadChart, read_release
from driftcheck.fetcher.cluster import Cluster
from driftcheck.helm.release_record import ReleaseRecord
from driftcheck.inputs.release_records import (
    ReleaseRecords,
    describe_missing_record,
    protect_values,
    read_release_records,
)
from driftcheck.model import Unchecked
from driftcheck.normalizer.definition import KEEP
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.memo import Once


class ClusterInventory(NamedTuple):
    """A cluster with its releases."""

    cluster: LiveCluster
    releases: list[InstalledChart]
    """Those that have CRDs, custom objects or gaps."""
    unaccounted: list[str]
    """The live CRDs that none of them ships."""
    unchecked: list[Unchecked]
    """The gaps that belong to none of them."""
    unread: list[UnreadChart]
    """The charts that may ship a CRD which is not among their `crds`."""


def take_inventory(runtime: Runtime, source: Cluster, namespace: str | None, *, offline: bool) -> ClusterInventory:
    """Read the cluster, and the charts of the releases in one namespace or in all."""
    if offline:
        # The cluster is read through a runtime that may connect, and that would fetch a missing kubectl.
        with Runtime(offline=True) as cached:
            cached.programs.find("kubectl")
    # kubectl reads in the background, as parsing the charts takes about as long.
    read_records = Once(partial(read_release_records, runtime, source.location, namespace))
    read_records.start()
    cluster = LiveCluster(runtime, source)
    list_objects = Once(partial(cluster.prefetch_objects, () if namespace else cluster.outlines))
    list_objects.start()
    found = read_records()
    recorded = []
    for done, record in enumerate(found.records.values()):
        runtime.progress.step(f"{done}/{len(found.records)} comparing {record.release}")
        protect_values(runtime.secrets, record)
        recorded.append((read_release(record, cluster), record))
    list_objects()

    releases = [release for release, _ in recorded]
    releases += (InstalledChart(str(each), helm_id=each, unchecked=[gap]) for each, gap in found.corrupt.items())
    unchecked = [found.unlisted] if found.unlisted else []
    # A CRD that needs a cure may come from another chart too, whose copy the cure must not undo.
    if sought := [*_list_unaccounted(cluster, releases), *_list_faulty(releases)]:
        with Runtime(offline=True) if offline else nullcontext(runtime) as fetching:
            fetching.secrets, fetching.mirrors = runtime.secrets, runtime.mirrors
            applications, gaps = _fetch_charts(fetching, cluster, recorded, sought, namespace)
        releases += applications
        unchecked += gaps
    cluster.prefetch_objects({name for each in releases for name in each.crds if name in cluster.outlines})
    unaccounted = _list_unaccounted(cluster, releases)
    # Flux can keep a record in another namespace, so one that is missing from this namespace proves nothing.
    if not namespace:
        taken_over = {name for each in releases for name in each.deployed or ()}
        unchecked += _find_missing_records(cluster, [name for name in unaccounted if name not in taken_over], found)
    unread = [UnreadChart(None, gap) for gap in unchecked]
    unread += (part for each in releases for part in each.list_unread())
    shown = (each for each in releases if each.crds or each.objects or each.unchecked)
    return ClusterInventory(cluster, sorted(shown, key=attrgetter("name")), unaccounted, unchecked, unread)


def _find_missing_records(cluster: LiveCluster, names: list[str], found: ReleaseRecords) -> Iterator[Unchecked]:
    """Yield a gap for each CRD whose release must still be installed, and has no record.

    Had the release been uninstalled, only a CRD with the keep policy would be left.
    """
    for crd in (cluster.outlines[name] for name in names):
        if crd.owner and KEEP not in crd.annotations and found.lacks(crd.owner):
            yield describe_missing_record(crd.owner, crd.name)


def _list_unaccounted(cluster: LiveCluster, releases: Iterable[InstalledChart]) -> list[str]:
    return sorted(cluster.outlines.keys() - {name for release in releases for name in release.crds})


def _list_faulty(releases: Iterable[InstalledChart]) -> list[str]:
    """List the CRDs that prune or refuse what some release's copy accepts."""
    shipped = (each for release in releases for each in release.crds.values())
    return [each.crd.name for each in shipped if any(found.severity == "error" for found in each.violations)]


def _fetch_charts(
    runtime: Runtime,
    cluster: LiveCluster,
    recorded: list[tuple[InstalledChart, ReleaseRecord]],
    sought: list[str],
    namespace: str | None,
) -> tuple[list[InstalledChart], list[Unchecked]]:
    """Add their subcharts' CRDs to the Helm releases. Return Argo CD's releases, and the gaps that belong to none."""
    fetcher = ChartFetcher(runtime, cluster, set(sought))
    unchecked: list[Unchecked] = []
    for release, record in recorded:
        gaps = list(fetcher.add_subchart_crds(release, record))
        # Most charts with subcharts have nothing to do with CRDs, and get no result of their own.
        (release.unchecked if release.crds or release.objects else unchecked).extend(gaps)
    taken = {release.name for release, _ in recorded}
    read = fetcher.read_applications(namespace)
    applications = [replace(each, name=f"{each.name} (Application)") if each.name in taken else each for each in read]
    return applications, unchecked + fetcher.unchecked
