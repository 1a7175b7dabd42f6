"""Renders a chart again: in a cluster that holds CRDs, as an upgrade, and on its oldest Kubernetes.

Each render is made only where the templates' text shows that it can differ from the first.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from driftcheck import versions
from driftcheck.helm import fake_cluster, unknown_hooks
from driftcheck.helm.chart_yaml import read_as_text, text_entries
from driftcheck.helm.render import ChartPackage, RenderError, RenderInputs
from driftcheck.helm.rendered_crds import crds_from_render
from driftcheck.helm.templates import Templates
from driftcheck.inputs.fetch import FetchedSide, start_render
from driftcheck.normalizer.definition import Crd, CrdSet, HelmReleaseId
from driftcheck.normalizer.documents import DocumentReader, ParseCache
from driftcheck.rollout.deployers import DeploySettings
from driftcheck.rollout.oldest_kube import OldestKube
from driftcheck.runtime.context import Runtime

_NEWEST_PATCH = 99


class ChartRenders:
    """The renders of one chart under different conditions."""

    def __init__(
        self, runtime: Runtime, side: FetchedSide, plain: CrdSet, specs: ParseCache, install: DeploySettings
    ) -> None:
        """`plain` is the side's first render."""
        assert side.package and side.inputs and side.output
        self._runtime, self._side, self._plain, self._specs = runtime, side, plain, specs
        self._package, self._sees_cluster = side.package, install.ways.uses_helm
        self._inputs = side.inputs.for_release(install.release_name, install.namespace)
        self._is_renamed = self._inputs != side.inputs
        self.release = HelmReleaseId(self._inputs.namespace, self._inputs.release_name)
        self._read = {side.output(): plain}

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return self._side.content.unpacked_files()

    @cached_property
    def _templates(self) -> Templates:
        return Templates(self._files, (*self._inputs.values, *(text.encode() for text in self._inputs.set)))

    @cached_property
    def _early_crds(self) -> list[Crd]:
        """The CRDs of `crds/`. Helm installs them before it renders, so the templates see them."""
        return [crd for crd in self._plain.crds if crd.placement == "crds"] if self._sees_cluster else []

    def _install_may_differ(self) -> bool:
        return bool(self._early_crds) and self._templates.can_see_crds({crd.group for crd in self._early_crds})

    def may_differ_in_install(self, template: str) -> bool:
        """Tell whether a template may render differently once the CRDs of `crds/` are installed."""
        return self._templates.is_conditional(template) and self._install_may_differ()

    @cached_property
    def first_install(self) -> CrdSet:
        """The chart as a first install renders it."""
        with self._side.source.named_in_errors():
            if self._install_may_differ():
                return self._render_in_cluster(self._early_crds, None, is_upgrade=False)
            return self._render(self._package, self._inputs) if self._is_renamed else self._plain

    def render_with_dropped(self) -> CrdSet:
        """Return the first install's render, with the CRDs that helm leaves out of it."""
        package = unknown_hooks.disable_unknown_hooks(self._package, self._files)
        if package is None:
            return self.first_install
        with self._side.source.named_in_errors():
            dropped = list(unknown_hooks.find_dropped_crds(self._render(package, self._inputs), self._plain))
        return replace(self.first_install, crds=[*self.first_install.crds, *dropped]) if dropped else self.first_install

    def render_upgrade(self, old: CrdSet, present: list[Crd]) -> CrdSet:
        """Render the chart as an upgrade from `old`. `present` are all the CRDs that the cluster holds."""
        asks = self._templates.can_see_crds({crd.group for crd in present})
        if asks or (self._sees_cluster and self._templates.can_see_upgrade()):
            return self._render_in_cluster(present, old, is_upgrade=self._sees_cluster)
        return self.first_install

    def find_open_lookups(self) -> list[str]:
        """List the kinds that the templates look up, of which a real cluster may hold objects that are not
        known here.
        """
        kinds = {kind for _, kind in self._templates.lookup_kinds()}
        return sorted(kinds - {"CustomResourceDefinition", "Namespace"})

    def render_oldest(self, *, may_render: bool) -> OldestKube | None:
        """Return the chart on the oldest Kubernetes that its `kubeVersion` allows, or None if it names none."""
        constraint = text_entries(read_as_text("Chart.yaml", self._files["Chart.yaml"])).get("kubeVersion")
        if not constraint:
            return None
        newest = versions.parse_kube_version(self._inputs.kube_version)[1]
        allowed = versions.in_range((f"1.{minor}.{_NEWEST_PATCH}" for minor in range(newest)), constraint)
        # A range that has no lower bound promises nothing.
        if not allowed or allowed[-1] == f"1.0.{_NEWEST_PATCH}":
            return None
        kube = versions.parse_kube_version(allowed[-1])
        if not may_render:
            return OldestKube(kube, self._plain, self._may_differ_on_floor)
        if not self._templates.can_see_version():
            return OldestKube(kube, self.first_install)
        try:
            return OldestKube(kube, self._render(self._package, self._inputs._replace(kube_version=allowed[-1])))
        except RenderError:
            return None  # The templates refuse that Kubernetes themselves.

    def _may_differ_on_floor(self, template: str) -> bool:
        return self._templates.is_conditional(template) and self._templates.can_see_version()

    def _render_in_cluster(self, crds: list[Crd], old: CrdSet | None, *, is_upgrade: bool) -> CrdSet:
        """Render the chart as if the cluster held these CRDs."""
        crds = [crd.without_schemas for crd in crds]  # helm reads no file of over 5 MiB.
        served = (*self._inputs.api_versions, *fake_cluster.served_api_versions(crds))
        package = self._package
        if self._sees_cluster:
            objects = [fake_cluster.as_lookup_result(crd, self.release) for crd in crds]
            objects += self._list_other_objects(old)
            package = fake_cluster.with_lookups(package, self._files, objects, is_upgrade=is_upgrade)
        return self._render(package, self._inputs._replace(api_versions=served, is_upgrade=is_upgrade))

    def _list_other_objects(self, old: CrdSet | None) -> Iterator[dict[str, Any]]:
        """Yield the namespaces that are sure to exist, and the old chart's objects of the kinds that are looked up."""
        for name in dict.fromkeys(("default", "kube-system", self.release.namespace)):
            yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        for group, kind in sorted(self._templates.lookup_kinds()):
            for found in old.rendering.objects(group) if old and old.rendering else ():
                body = found.document.body
                if body.get("kind") == kind and found.placement == "templates" and "metadata" in body:
                    yield fake_cluster.mark_owned(body, self.release)

    def _render(self, package: ChartPackage, inputs: RenderInputs) -> CrdSet:
        output = start_render(self._runtime, self._side.content.origin, package, inputs)[1]()
        if output not in self._read:
            with self._side.source.named_in_errors():
                reader = DocumentReader(self._specs)
                self._read[output] = crds_from_render(self._files, output, reader, inputs.namespace)
        return self._read[output]
