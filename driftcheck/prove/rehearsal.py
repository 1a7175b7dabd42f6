"""Have helm install a chart, store objects, upgrade, and see what is left."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from driftcheck.apiserver.admit import value_at, version_of
from driftcheck.errors import CheckError
from driftcheck.helm.render import ChartPackage, RenderInputs
from driftcheck.model import Steps
from driftcheck.normalizer.definition import Crd, CrdSet
from driftcheck.prove import definitions
from driftcheck.prove.client import ApiClient, run_concurrently
from driftcheck.prove.helm import ConfinedHelm
from driftcheck.prove.objects import ObjectClient
from driftcheck.prove.verdicts import find_lost_paths
from driftcheck.runtime.programs import Programs

# A template may look for a Secret that was left out, and a slow machine is no fault of the chart's.
_NOT_A_VERDICT = re.compile(r"execution error|template: |deadline exceeded|timed out")
_RELEASE_SECRET = "sh.helm.release"


class RehearsedChart(NamedTuple):
    """A chart to install or upgrade to, with what it is rendered with and the CRDs that it gives."""

    package: ChartPackage
    inputs: RenderInputs
    crd_set: CrdSet


class LostField(NamedTuple):
    """A field that a stored object lost in an upgrade."""

    crd: Crd
    body: dict[str, Any]
    """The object, as it was given to be stored."""
    keys: Steps


class HelmOutcome(NamedTuple):
    """What one helm command did to the server's CRDs and objects."""

    refusal: str | None
    before: dict[str, dict[str, Any]]
    after: dict[str, dict[str, Any]]
    """The server's CRDs, by name."""
    unserved: list[str]
    stored: tuple[str, ...] = ()
    """The CRD of each object that was there before."""
    losses: tuple[LostField, ...] = ()

    @property
    def deleted(self) -> list[str]:
        """The names of the CRDs that were deleted, even if they were created again."""
        return [name for name in self.before if self._metadata_differs(name, "uid")]

    def has_changed(self, name: str) -> bool:
        """Return whether the CRD was created, was deleted, or has another spec."""
        return self._metadata_differs(name, "uid") or self._metadata_differs(name, "generation")

    def _metadata_differs(self, name: str, key: str) -> bool:
        before, after = (value_at(crds, (name, "metadata", key)) for crds in (self.before, self.after))
        return bool(before != after)


class NotRehearsedError(CheckError):
    """Helm failed for a reason that says nothing about the CRDs."""


class HelmSandbox:
    """The throw-away server, for as long as helm installs and upgrades these charts on it."""

    def __init__(self, programs: Programs, server: ApiClient, charts: Iterable[RehearsedChart]) -> None:
        self._server = server
        self._numbers = itertools.count()
        self._crds = [crd for chart in charts for crd in chart.crd_set.crds]
        self.helm = ConfinedHelm(programs, server, {f"{crd.group}/{crd.kind}" for crd in self._crds})

    def install(self, chart: RehearsedChart) -> HelmOutcome:
        """Empty the server, and install the chart on it."""
        definitions.clear(self._server)
        for body in _api_stubs(chart.inputs.api_versions, {crd.group for crd in self._crds}):
            definitions.apply(self._server, body)
        definitions.wait_for_all(self._server)
        return self._deploy("install", chart, {})

    def upgrade(
        self, installed: HelmOutcome, chart: RehearsedChart, objects: Iterable[tuple[Crd, dict[str, Any]]]
    ) -> HelmOutcome:
        """Store `objects`, upgrade to the chart, and see what they lost. Each comes with its installed CRD."""
        stored = [copy for copy in run_concurrently(self._store, objects) if copy]
        run = self._deploy("upgrade", chart, installed.after)
        losses = tuple(loss for found in run_concurrently(_find_losses, stored) for loss in found)
        return run._replace(stored=tuple(crd.name for crd, *_ in stored), losses=losses)

    def _deploy(self, verb: str, chart: RehearsedChart, before: dict[str, dict[str, Any]]) -> HelmOutcome:
        """Run helm and record the CRDs that it left. Raise NotRehearsedError if it fails for an unrelated reason."""
        words = self.helm.deploy(verb, chart.package, chart.inputs)
        if words and not self._is_about_crds(words):
            raise NotRehearsedError(words)
        served = definitions.wait_for_all(self._server)
        after = definitions.list_crds(self._server)
        return HelmOutcome(words, before, after, [name for name in after if name not in served])

    def _is_about_crds(self, words: str) -> bool:
        """Return whether helm's error is about the CRDs, their objects or the release's Secret."""
        kinds = [str(crd.kind) for crd in self._crds]
        subjects = [_RELEASE_SECRET, "crds/", *kinds, *(crd.name for crd in self._crds)]
        return any(text in words for text in subjects) and not _NOT_A_VERDICT.search(words)

    def _store(self, crd: Crd, body: dict[str, Any]) -> tuple[Crd, dict[str, Any], ObjectClient, dict[str, Any]] | None:
        """Store an object. Return its CRD, body, client and stored form, or None if it is refused."""
        # Not in the release's namespace, where the chart may want to make an object of this name.
        is_namespaced = crd.spec.get("scope") == "Namespaced"
        slot = ObjectClient(self._server, crd, crd.group, f"stored-{next(self._numbers)}" if is_namespaced else None)
        held = slot.write_status(slot.create(body), body, crd).stored
        return (crd, body, slot, held) if held else None


def _find_losses(crd: Crd, body: dict[str, Any], slot: ObjectClient, held: dict[str, Any]) -> list[LostField]:
    """Read an object back, and return the fields that it has lost since it was stored."""
    read = slot.read(version_of(body)).stored
    return [LostField(crd, body, keys) for keys in find_lost_paths(body, read, held)] if read else []


def _api_stubs(api_versions: tuple[str, ...], own_groups: set[str]) -> Iterator[dict[str, Any]]:
    """Yield stub CRDs that make the server list what --api-versions says that the cluster has."""
    versions: dict[tuple[str, str], dict[str, None]] = {}
    for text in api_versions:
        group, version, kind = [*text.split("/"), "Stub", "Stub"][:3]
        if "." in group and group not in own_groups:
            versions.setdefault((group, kind), {})[version] = None
    for (group, kind), names in versions.items():
        free = {"served": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        listed = [{"name": name, "storage": index == 0} | free for index, name in enumerate(names)]
        spec = {"scope": "Cluster", "names": {"kind": kind, "plural": f"{kind.lower()}s"}, "versions": listed}
        body = definitions.build_crd(group, spec)
        body["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved"}
        yield body
