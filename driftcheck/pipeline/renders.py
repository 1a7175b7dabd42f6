"""A chart's further renders: in a cluster that holds CRDs, as an upgrade, and on its oldest Kubernetes.

Each is made only where the templates' text shows that it can differ from the first.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from driftcheck import versions
from driftcheck.crd.definition import Bundle, Crd, Release
from driftcheck.crd.documents import Reader, Specs
from driftcheck.helm import pretend, unknown_hooks
from driftcheck.helm.bundle import from_render
from driftcheck.helm.chart_yaml import read_as_text, texts
from driftcheck.helm.render import Inputs, Package, RenderError
from driftcheck.helm.templates import Templates
from driftcheck.pipeline.resolve import Fetched, start_render
from driftcheck.rules.charts.deployers import Install
from driftcheck.rules.charts.floor import Floor
from driftcheck.runtime.context import Runtime

_NEWEST_PATCH = 99


class Renders:
    def __init__(self, runtime: Runtime, side: Fetched, plain: Bundle, specs: Specs, install: Install) -> None:
        """`plain` is the side's first render."""
        assert side.package and side.inputs and side.output
        self._runtime, self._side, self._plain, self._specs = runtime, side, plain, specs
        self._package, self._sees_cluster = side.package, install.ways.uses_helm
        self._inputs = side.inputs._replace(
            release_name=install.release_name or side.inputs.release_name,
            namespace=install.namespace or side.inputs.namespace,
        )
        self._is_renamed = self._inputs != side.inputs
        self.release = Release(self._inputs.namespace, self._inputs.release_name)
        self._read = {side.output(): plain}

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return self._side.content.spread()

    @cached_property
    def _templates(self) -> Templates:
        return Templates(self._files, (*self._inputs.values, *(text.encode() for text in self._inputs.set)))

    @cached_property
    def _early(self) -> list[Crd]:
        """Helm installs `crds/` before it renders, so the templates see those CRDs."""
        return [crd for crd in self._plain.crds if crd.placement == "crds"] if self._sees_cluster else []

    def _install_may_differ(self) -> bool:
        return bool(self._early) and self._templates.ask_for_crds({crd.group for crd in self._early})

    def may_differ_in_install(self, template: str) -> bool:
        return self._templates.is_conditional(template) and self._install_may_differ()

    @cached_property
    def first(self) -> Bundle:
        with self._side.source.naming():
            if self._install_may_differ():
                return self._in_cluster(self._early, None, is_upgrade=False)
            return self._rendered(self._package, self._inputs) if self._is_renamed else self._plain

    def first_with_dropped(self) -> Bundle:
        """With the CRDs that helm leaves out of a render."""
        package = unknown_hooks.disarmed(self._package, self._files)
        if package is None:
            return self.first
        with self._side.source.naming():
            dropped = list(unknown_hooks.dropped(self._rendered(package, self._inputs), self._plain))
        return replace(self.first, crds=[*self.first.crds, *dropped]) if dropped else self.first

    def upgrade(self, old: Bundle, present: list[Crd]) -> Bundle:
        """`present` are all the CRDs that the cluster holds."""
        asks = self._templates.ask_for_crds({crd.group for crd in present})
        if asks or (self._sees_cluster and self._templates.ask_for_release()):
            return self._in_cluster(present, old, is_upgrade=self._sees_cluster)
        return self.first

    def unanswered_lookups(self) -> list[str]:
        """The kinds that the templates look up, of which a real cluster may hold objects that are not known here."""
        kinds = {kind for _, kind in self._templates.looked_up()}
        return sorted(kinds - {"CustomResourceDefinition", "Namespace"})

    def floor(self, *, may_render: bool) -> Floor | None:
        constraint = texts(read_as_text("Chart.yaml", self._files["Chart.yaml"])).get("kubeVersion")
        if not constraint:
            return None
        newest = versions.kube_minor(self._inputs.kube_version)[1]
        allowed = versions.in_range((f"1.{minor}.{_NEWEST_PATCH}" for minor in range(newest)), constraint)
        # A range that has no lower bound promises nothing.
        if not allowed or allowed[-1] == f"1.0.{_NEWEST_PATCH}":
            return None
        kube = versions.kube_minor(allowed[-1])
        if not may_render:
            return Floor(kube, self._plain, self._may_differ_on_floor)
        if not self._templates.ask_for_version():
            return Floor(kube, self.first)
        try:
            return Floor(kube, self._rendered(self._package, self._inputs._replace(kube_version=allowed[-1])))
        except RenderError:
            return None  # The templates refuse that Kubernetes themselves.

    def _may_differ_on_floor(self, template: str) -> bool:
        return self._templates.is_conditional(template) and self._templates.ask_for_version()

    def _in_cluster(self, crds: list[Crd], old: Bundle | None, *, is_upgrade: bool) -> Bundle:
        crds = list(map(pretend.without_schemas, crds))
        served = (*self._inputs.api_versions, *pretend.api_versions(crds))
        package = self._package
        if self._sees_cluster:
            objects = [pretend.as_installed(crd, self.release) for crd in crds] + list(self._other_objects(old))
            package = pretend.with_lookups(package, self._files, objects, is_upgrade=is_upgrade)
        return self._rendered(package, self._inputs._replace(api_versions=served, is_upgrade=is_upgrade))

    def _other_objects(self, old: Bundle | None) -> Iterator[dict[str, Any]]:
        """The namespaces that are sure to be there, and what the old chart made of the kinds that are looked up."""
        for name in dict.fromkeys(("default", "kube-system", self.release.namespace)):
            yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        for group, kind in sorted(self._templates.looked_up()):
            for found in old.rendering.objects(group) if old and old.rendering else ():
                body = found.document.body
                if body.get("kind") == kind and found.placement == "templates" and "metadata" in body:
                    yield pretend.marked(body, self.release)

    def _rendered(self, package: Package, inputs: Inputs) -> Bundle:
        output = start_render(self._runtime, self._side.content.origin, package, inputs)[1]()
        if output not in self._read:
            with self._side.source.naming():
                self._read[output] = from_render(self._files, output, Reader(self._specs), inputs.namespace)
        return self._read[output]
