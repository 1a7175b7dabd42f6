"""Fetches the CRDs that no record holds: those in a subchart's `crds/`, and those of Argo CD's Applications."""

import json
from collections.abc import Iterator
from typing import Any

from driftcheck.audit.cluster import LiveCluster
from driftcheck.audit.releases import InstalledChart, list_unread_parts, parse_chart
from driftcheck.config.target import ChartValues, Target
from driftcheck.errors import CheckError
from driftcheck.fetcher.dependencies import find_locked_version
from driftcheck.fetcher.git import GitRepository
from driftcheck.fetcher.helm_repository import HelmChart
from driftcheck.fetcher.oci import OciChart
from driftcheck.fetcher.source import Source
from driftcheck.helm.given_values import values_in_file, values_in_setting
from driftcheck.helm.release_record import ReleaseRecord
from driftcheck.inputs.fetch import fetch_side
from driftcheck.inputs.load import read_crd_set
from driftcheck.inputs.request import InstallRequest
from driftcheck.model import Command, Unchecked
from driftcheck.normalizer.resource import Resource
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files
from driftcheck.values import Fields, map_at, maps_at, text_at
from driftcheck.versions import is_exact

_OWN_CLUSTER = ("in-cluster", "https://kubernetes.default.svc", "https://kubernetes.default.svc.cluster.local")
_FLUX_SOURCES = "source.toolkit.fluxcd.io"


class ChartFetcher:
    """Fetches the charts that the cluster names, to learn which of them ship the `sought` CRDs."""

    def __init__(self, runtime: Runtime, cluster: LiveCluster, sought: set[str]) -> None:
        self._runtime, self._cluster, self._sought = runtime, cluster, sought
        self.unchecked: list[Unchecked] = []
        """The deployers' kinds that could not be listed."""

    def add_subchart_crds(self, release: InstalledChart, record: ReleaseRecord) -> Iterator[Unchecked]:
        """Add the CRDs in the `crds/` of a release's subcharts, and yield a gap for each that cannot be fetched."""
        # Helm records only the dependencies that were switched on, each under its alias.
        dependencies = maps_at(record.chart_metadata, "dependencies")
        files = self._fetch_from_flux(record) if dependencies else {}
        for dependency in dependencies if not files else ():
            try:
                files |= self._fetch_dependency(dependency, record)
            except CheckError as error:
                detail = f"The crds/ of {release.name}'s subchart {text_at(dependency, 'name')} was not read: {error}"
                yield Unchecked("subchart", "", detail)
        shipped = parse_chart(files)
        # Whether a subchart's own subcharts were switched on is not recorded.
        crds = [each for each in shipped.crds if each.name in self._sought or _depth(each.document.file) == 1]
        release.add_crds(crds, self._cluster)
        yield from list_unread_parts(shipped)

    def read_applications(self, namespace: str | None) -> Iterator[InstalledChart]:
        """Yield a release for each Application of this cluster that may have installed one of the sought CRDs."""
        for application in self._list("argoproj.io", "Application"):
            destination = map_at(application.body, "spec", "destination")
            is_here = (text_at(destination, "name") or text_at(destination, "server")).rstrip("/") in _OWN_CLUSTER
            if not is_here or namespace not in (None, application.namespace, text_at(destination, "namespace")):
                continue
            resources = maps_at(application.body, "status", "resources")
            names = {text_at(each, "name") for each in resources if each.get("kind") == "CustomResourceDefinition"}
            if resources and not names & self._sought:
                continue
            release = InstalledChart(
                f"{application.namespace}/{application.name}", deployed=names if resources else None
            )
            for source, version in _list_chart_sources(application.body):
                try:
                    self._add_application_crds(release, application, source, version, names | self._sought)
                except CheckError as error:
                    release.unchecked.append(Unchecked("chart", "", f"The Application's chart was not read: {error}"))
            yield release

    def _add_application_crds(
        self, release: InstalledChart, application: Resource, source: Fields, version: str, wanted: set[str]
    ) -> None:
        helm = map_at(source, "helm")
        target = Target(
            _parse_address(text_at(source, "repoURL"), text_at(source, "chart")).with_constraint(version),
            values=self._read_application_values(helm),
            namespace=text_at(application.body, "spec", "destination", "namespace") or None,
            release_name=text_at(helm, "releaseName") or application.name,
            kube_version="{}.{}".format(*self._cluster.kube),
        )
        side = fetch_side(self._runtime, InstallRequest(target, Command.AUDIT), target.chart)
        release.chart = side.side
        crds = list(read_crd_set(side, may_be_empty=True).in_force.values())
        if helm.get("valueFiles") or helm.get("fileParameters"):
            detail = (
                "The Application's values files are in git, so its templates' CRDs were not compared. Run driftcheck "
                "check --release CHART --chart kube: with those files as --values."
            )
            release.unchecked.append(Unchecked("values", "", detail))
            crds = [crd for crd in crds if crd.placement == "crds" and crd.name in wanted]
        release.add_crds(crds, self._cluster)

    def _read_application_values(self, helm: Fields) -> ChartValues:
        """Gather the values that an Application holds, and tell the run that they are secret."""
        given = json.dumps(helm["valuesObject"]) if helm.get("valuesObject") else text_at(helm, "values")
        files = (given.encode(),) if given.strip() else ()
        parameters = ((text_at(each, "name"), text_at(each, "value")) for each in maps_at(helm, "parameters"))
        settings = tuple(name + "=" + value.replace(",", "\\,") for name, value in parameters)
        for values in (*map(values_in_file, files), *map(values_in_setting, settings)):
            self._runtime.secrets.add(values)
        return ChartValues(files, settings, skips_crds=helm.get("skipCrds") is True)

    def _fetch_dependency(self, dependency: dict[str, Any], record: ReleaseRecord) -> Files:
        """Fetch one of a record's dependencies, as files under `charts/`."""
        name, repository, version = (text_at(dependency, key) for key in ("name", "repository", "version"))
        if not repository or repository.startswith("file://"):
            raise CheckError("it is part of the chart, whose address Helm does not record.")
        chart, version = _find_original_name(dependency, record), version or "*"
        version = find_locked_version({"name": chart, "version": version}, record.files) or version
        if not is_exact(version):
            raise CheckError(f"the record does not say which version in {version} was installed.")
        files = _parse_address(repository, chart).with_constraint(version).fetch(self._runtime).unpacked_files()
        return {f"charts/{name}/{path}": data for path, data in files.items()}

    def _fetch_from_flux(self, record: ReleaseRecord) -> Files:
        """Fetch the chart that the release's HelmRelease names, and return the files of its enabled subcharts.

        It is empty if there is no such chart to be had. The record's own dependencies are tried next.
        """
        try:
            source = self._find_flux_chart(record)
            content = source.fetch(self._runtime) if source else None
        except CheckError:
            return {}
        if not (content and content.chart) or content.chart.version != _strip_build(record):
            return {}
        enabled = {text_at(each, "name") for each in maps_at(record.chart_metadata, "dependencies")}
        used = {each["name"] for each in content.chart.dependencies if (each.get("alias") or each["name"]) in enabled}
        files = content.unpacked_files()
        return {path: data for path, data in files.items() if path.startswith("charts/") and path.split("/")[1] in used}

    def _find_flux_chart(self, record: ReleaseRecord) -> Source | None:
        helm_releases = self._list("helm.toolkit.fluxcd.io", "HelmRelease")
        holder = next((each for each in helm_releases if _identify_release(each) == record.release), None)
        if holder is None:
            return None
        spec = map_at(holder.body, "spec", "chart", "spec")
        source = self._follow(holder, map_at(holder.body, "spec", "chartRef") or map_at(spec, "sourceRef"))
        if source and source.kind == "HelmChart":
            spec = map_at(source.body, "spec")
            source = self._follow(source, map_at(spec, "sourceRef"))
        if source is None:
            return None
        url, chart = text_at(source.body, "spec", "url"), text_at(spec, "chart")
        if source.kind == "GitRepository":
            commit = text_at(source.body, "status", "artifact", "revision").rpartition(":")[2]
            is_remote = url.startswith(("https://", "http://", "ssh://"))
            return GitRepository.parse(f"{url}@{commit}#{chart.removeprefix('./')}") if commit and is_remote else None
        return _parse_address(url, chart).with_constraint(_strip_build(record))

    def _follow(self, holder: Resource, reference: Fields) -> Resource | None:
        """Find the Flux source that an object refers to."""
        wanted = (text_at(reference, "namespace") or holder.namespace, text_at(reference, "name"))
        sources = self._list(_FLUX_SOURCES, text_at(reference, "kind"))
        return next((each for each in sources if (each.namespace, each.name) == wanted), None)

    def _list(self, group: str, kind: str) -> list[Resource]:
        """List a kind's objects. If they cannot be read, record the gap and return none."""
        name = self._cluster.crd_names.get((group, kind))
        objects = self._cluster.read_objects(name) if name else []
        if isinstance(objects, Unchecked):
            self.unchecked.append(objects)
            return []
        return objects


def _depth(path: str) -> int:
    """Count the subcharts that lead to a file of `crds/`."""
    return path.split("/")[::2].count("charts")


def _strip_build(record: ReleaseRecord) -> str:
    """Return the chart's version without the commit or digest that Flux appends to it."""
    return str(record.chart_metadata.get("version")).partition("+")[0]


def _parse_address(repository: str, chart: str) -> HelmChart | OciChart:
    """Make the source of a chart in a Helm repository or a registry. No address is a path on this machine."""
    address = f"{repository.rstrip('/')}/{chart}".rstrip("/")
    if address.startswith(("@", "alias:", "http://", "https://")):
        return HelmChart.parse(address.removeprefix("@").removeprefix("alias:"))
    # Argo CD writes a registry without its scheme.
    return OciChart.parse(f"oci://{address.removeprefix('oci://')}")


def _find_original_name(dependency: Fields, record: ReleaseRecord) -> str:
    """Return a dependency's name in its repository. Where an alias replaced that, only Chart.lock still has it."""
    if not dependency.get("alias"):
        return text_at(dependency, "name")
    plain = {each.get("name") for each in maps_at(record.chart_metadata, "dependencies") if not each.get("alias")}
    locked = maps_at(json.loads(record.files.get("Chart.lock", b"{}")), "dependencies")
    names = {text_at(each, "name") for each in locked if each.get("repository") == dependency.get("repository")}
    if len(candidates := names - plain or names) != 1:
        raise CheckError("the record has only its alias, and not its name.")
    return candidates.pop()


def _identify_release(helm_release: Resource) -> tuple[str, str]:
    """Return the namespace and name of the Helm release that a HelmRelease makes."""
    if history := maps_at(helm_release.body, "status", "history"):
        return text_at(history[0], "namespace"), text_at(history[0], "name")
    target, name = (text_at(helm_release.body, "spec", key) for key in ("targetNamespace", "releaseName"))
    return target or helm_release.namespace, name or "-".join(filter(None, (target, helm_release.name)))


def _list_chart_sources(application: Fields) -> Iterator[tuple[Fields, str]]:
    """Yield each source of an Application that is a chart, with its version: as last synced, or else as wanted."""
    history = maps_at(application, "status", "history")
    holder = history[-1] if history and {"source", "sources"} & history[-1].keys() else map_at(application, "spec")
    sources = maps_at(holder, "sources") or [map_at(holder, "source")]
    revisions = holder.get("revisions") or [holder.get("revision")]
    for index, source in enumerate(sources):
        if source.get("chart") or text_at(source, "repoURL").startswith("oci://"):
            synced = revisions[index] if index < len(revisions) else None
            yield source, str(synced or text_at(source, "targetRevision"))
