"""Have helm install a chart, store objects, upgrade, and see what is left."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from driftcheck.apiserver.admit import value_at, version_of
from driftcheck.crd.definition import Bundle, Crd
from driftcheck.errors import CheckError
from driftcheck.helm.render import Inputs, Package
from driftcheck.model import Steps
from driftcheck.prove import definitions
from driftcheck.prove.client import Client, at_once
from driftcheck.prove.helm import Helm
from driftcheck.prove.objects import Slot
from driftcheck.prove.verdicts import missing
from driftcheck.runtime.programs import Programs

# A template may look for a Secret that was left out, and a slow machine is no fault of the chart's.
_NOT_A_VERDICT = re.compile(r"execution error|template: |deadline exceeded|timed out")
_RELEASE_SECRET = "sh.helm.release"


class Chart(NamedTuple):
    package: Package
    inputs: Inputs
    bundle: Bundle


class Loss(NamedTuple):
    crd: Crd
    body: dict[str, Any]
    """The object, as it was given to be stored."""
    keys: Steps


class Run(NamedTuple):
    """What one helm command did."""

    refusal: str | None
    before: dict[str, dict[str, Any]]
    after: dict[str, dict[str, Any]]
    """The server's CRDs, by name."""
    unserved: list[str]
    stored: tuple[str, ...] = ()
    """The CRD of each object that was there before."""
    losses: tuple[Loss, ...] = ()

    @property
    def deleted(self) -> list[str]:
        """Also those that were created again."""
        return [name for name in self.before if self._differs(name, "uid")]

    def has_changed(self, name: str) -> bool:
        """Whether the CRD came, went, or has another spec."""
        return self._differs(name, "uid") or self._differs(name, "generation")

    def _differs(self, name: str, key: str) -> bool:
        before, after = (value_at(crds, (name, "metadata", key)) for crds in (self.before, self.after))
        return bool(before != after)


class NotRehearsedError(CheckError):
    """Helm failed for a reason that says nothing about the CRDs."""


class Stage:
    """The server, for as long as these charts have it."""

    def __init__(self, programs: Programs, server: Client, charts: Iterable[Chart]) -> None:
        self._server = server
        self._numbers = itertools.count()
        self._crds = [crd for chart in charts for crd in chart.bundle.crds]
        self.helm = Helm(programs, server, {f"{crd.group}/{crd.kind}" for crd in self._crds})

    def install(self, chart: Chart) -> Run:
        """On an empty server."""
        definitions.clear(self._server)
        for body in _api_stubs(chart.inputs.api_versions, {crd.group for crd in self._crds}):
            definitions.apply(self._server, body)
        definitions.settle_all(self._server)
        return self._deploy("install", chart, {})

    def upgrade(self, installed: Run, chart: Chart, objects: Iterable[tuple[Crd, dict[str, Any]]]) -> Run:
        """`objects` are stored first, each with the installed CRD that it belongs to."""
        stored = [copy for copy in at_once(self._store, objects) if copy]
        run = self._deploy("upgrade", chart, installed.after)
        losses = tuple(loss for found in at_once(_losses, stored) for loss in found)
        return run._replace(stored=tuple(crd.name for crd, *_ in stored), losses=losses)

    def _deploy(self, verb: str, chart: Chart, before: dict[str, dict[str, Any]]) -> Run:
        words = self.helm.deploy(verb, chart.package, chart.inputs)
        if words and not self._is_verdict(words):
            raise NotRehearsedError(words)
        served = definitions.settle_all(self._server)
        after = definitions.live(self._server)
        return Run(words, before, after, [name for name in after if name not in served])

    def _is_verdict(self, words: str) -> bool:
        kinds = [str(crd.kind) for crd in self._crds]
        subjects = [_RELEASE_SECRET, "crds/", *kinds, *(crd.name for crd in self._crds)]
        return any(text in words for text in subjects) and not _NOT_A_VERDICT.search(words)

    def _store(self, crd: Crd, body: dict[str, Any]) -> tuple[Crd, dict[str, Any], Slot, dict[str, Any]] | None:
        # Not in the release's namespace, where the chart may want to make an object of this name.
        is_namespaced = crd.spec.get("scope") == "Namespaced"
        slot = Slot(self._server, crd, crd.group, f"stored-{next(self._numbers)}" if is_namespaced else None)
        held = slot.with_status(slot.create(body), body, crd).stored
        return (crd, body, slot, held) if held else None


def _losses(crd: Crd, body: dict[str, Any], slot: Slot, held: dict[str, Any]) -> list[Loss]:
    read = slot.read(version_of(body)).stored
    return [Loss(crd, body, keys) for keys in missing(body, read, held)] if read else []


def _api_stubs(api_versions: tuple[str, ...], own_groups: set[str]) -> Iterator[dict[str, Any]]:
    """CRDs that make the server list what --api-versions says that the cluster has."""
    versions: dict[tuple[str, str], dict[str, None]] = {}
    for text in api_versions:
        group, version, kind = [*text.split("/"), "Stub", "Stub"][:3]
        if "." in group and group not in own_groups:
            versions.setdefault((group, kind), {})[version] = None
    for (group, kind), names in versions.items():
        free = {"served": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        listed = [{"name": name, "storage": index == 0} | free for index, name in enumerate(names)]
        spec = {"scope": "Cluster", "names": {"kind": kind, "plural": f"{kind.lower()}s"}, "versions": listed}
        body = definitions.definition(group, spec)
        body["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved"}
        yield body
