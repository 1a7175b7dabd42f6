"""How to apply the CRDs that an upgrade does not send, and when that is safe.

kubectl applies a whole file, so the advice is made for each file, from all that the file holds.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import version_of
from driftcheck.errors import join_names
from driftcheck.linter.packaging import client_config
from driftcheck.model import Deployer, ShellCommand
from driftcheck.normalizer.definition import Crd, CrdSet, is_crd
from driftcheck.normalizer.rendering import ChartObject
from driftcheck.normalizer.resource import Resource
from driftcheck.rollout.deployers import list_item, safe_argument
from driftcheck.rollout.rollout import LocatedViolation, Rollout
from driftcheck.rollout.upgrade import CRDS_NOT_UPGRADED, find_stale_crds
from driftcheck.rules.rule import Violation

_UNSENT = {
    "crds": "a CRD in crds/",
    "hook": "a CRD that is a hook which does not run on upgrade",
    "job": "a CRD whose Job does not run on upgrade",
}
_UNSENT_TEMPLATE = "a CRD that is rendered only on a first install, or while the cluster lacks it"
_CREATE_REPLACE = "spec.upgrade.crds: CreateReplace in the HelmRelease"
_MOST_NAMES = 3


class Risks(NamedTuple):
    """What the other rules found against the new CRDs, by their names."""

    erased: Mapping[str, list[str]]
    """The fields that stored objects may lose."""
    refused: frozenset[str]
    """The API server does not accept these."""
    unmigrated: frozenset[str]
    """The API server accepts these only once their stored objects are migrated."""
    is_cluster_read: bool = False
    """The check looks at a live cluster's objects, so it names those that are at risk."""


class Advice(NamedTuple):
    text: str
    commands: tuple[ShellCommand, ...] = ()


@dataclass(frozen=True)
class ManualUpgrade:
    """The part of an upgrade that is left to the cluster's owner."""

    rollout: Rollout
    shipped: CrdSet
    """The new chart as a first install renders it."""
    old: CrdSet
    risks: Risks

    def violations(self) -> Iterator[LocatedViolation]:
        """Report each CRD that the upgrade does not send, with the way to apply it."""
        rendering = self.rollout.chart.rendering
        by_file: dict[str, Advice] = {}
        for name, crd in self._stale.items():
            installed = self.rollout.present.get(name)
            which = _UNSENT.get(crd.placement or "", _UNSENT_TEMPLATE)
            if rendering and rendering.blind_jobs:
                which += f", unless the Job in {rendering.blind_jobs[0]} applies it"
            if crd.document.file not in by_file:
                by_file[crd.document.file] = self._advise(crd)
            text, commands = by_file[crd.document.file]
            # The words do not depend on the CRD, so that a report can give one step for the whole chart.
            verb = "updates" if installed and self.rollout.ways.creates_crds else "creates or updates"
            message = f"{self.rollout.name} never {verb} {which}. {text}"
            before = installed.placement if installed else None
            yield Violation(CRDS_NOT_UPGRADED, message, None, before, crd.placement, crd=name, commands=commands), crd

    def must_wait(self, crd: Crd) -> bool:
        """Tell whether the file that holds this CRD may be applied only after the upgrade."""
        return any(map(self._reason_to_wait, self._crds_in_file_of(crd)))

    @cached_property
    def _stale(self) -> dict[str, Crd]:
        return find_stale_crds(self.rollout, self.shipped)

    def _advise(self, crd: Crd) -> Advice:
        """Say what to do about the file that holds this CRD."""
        file = crd.document.file
        crds = self._crds_in_file_of(crd)
        is_flux_policy = crd.placement == "crds" and self.rollout.install.deployer is Deployer.FLUX
        if file in self._withheld:
            then = f"set {_CREATE_REPLACE}" if is_flux_policy else "apply server-side"
            fields = dict.fromkeys(field for fields in self._withheld.values() for field in fields)
            way_on = (
                "This check prints the command once that is safe."
                if self.risks.is_cluster_read
                else "`driftcheck diff kube: CHART --stored kube:` names such objects, and prints the command when "
                "there are none."
            )
            return Advice(
                f"Do not apply {', '.join(self._withheld)} yet: that erases {join_names(fields, 2)} from any "
                f"stored object that has it. Once none has, {then}. {way_on}"
            )
        if refused := [each.name for each in crds if each.name in self.risks.refused]:
            return Advice(
                f"It cannot be applied by hand either: the server refuses {join_names(refused, _MOST_NAMES)}."
            )
        if crd.placement == "job":
            return Advice("Run it as a pre-upgrade hook too.")
        advice = self._advise_kubectl(crd, crds)
        # That policy applies all of crds/, and does so before the upgrade.
        if is_flux_policy and self._can_all_go_first:
            return advice._replace(text=f"Set {_CREATE_REPLACE}, or apply it by hand. {advice.text}")
        return advice

    def _advise_kubectl(self, crd: Crd, crds: list[Crd]) -> Advice:
        file, address = crd.document.file, self.rollout.install.address
        reason = next(filter(None, map(self._reason_to_wait, crds)), "")
        if reason:
            when = f"{reason} Only after the upgrade,"
        elif any(each.name in self.risks.unmigrated for each in crds):
            when = "After the migration of its stored objects and before the upgrade,"
        else:
            when = "Before the upgrade,"
        if others := self._bystanders(crd, crds):
            return Advice(f"{when} apply this CRD alone, server-side: {file} also holds {others}.")
        if crd.placement != "crds" and not self._can_render(crds):
            return Advice(
                f"{when} render {file} with the release's own name, namespace and values, and apply it server-side."
            )
        guards = tuple(dict.fromkeys(command for each in crds for command in self._wait_for_webhook(each)))
        if crd.placement == "crds" and file in address.paths:
            return Advice(f"{when} run:", (*guards, *self._apply(address.paths[file], crds)))
        if not address.template:
            return Advice(f"{when} unpack the new chart and run in it:", (*guards, *self._apply(file, crds)))
        lead = "run:" if crd.placement == "crds" else "run this, with the values that the release is upgraded with:"
        return Advice(f"{when} {lead}", (address.template, *guards, *self._apply(f"{address.output}/{file}", crds)))

    @cached_property
    def _withheld(self) -> dict[str, list[str]]:
        """The files that must not be applied yet, each with the stored fields that it would erase."""
        erased: dict[str, list[str]] = {}
        for stale in self._stale.values():
            if stale.document.file not in erased:
                in_file = self._crds_in_file_of(stale)
                erased[stale.document.file] = [
                    f"{crd.kind}'s {path}" for crd in in_file for path in self.risks.erased.get(crd.name, ())
                ]
        return {file: fields for file, fields in erased.items() if fields}

    def _crds_in_file_of(self, crd: Crd) -> list[Crd]:
        return [each for each in self.shipped.crds if each.document.file == crd.document.file] or [crd]

    @cached_property
    def _can_all_go_first(self) -> bool:
        """Whether every CRD in `crds/` can be applied now, ahead of the upgrade."""
        risky = {*self.risks.erased, *self.risks.refused, *self.risks.unmigrated, *self.rollout.neighbours}
        crds = [crd for crd in self.shipped.crds if crd.placement == "crds"]
        return not any(crd.name in risky or self._reason_to_wait(crd) for crd in crds)

    def _reason_to_wait(self, crd: Crd) -> str:
        """Say why applying this CRD ahead of the upgrade would break that upgrade, if it would."""
        if self._needs_new_webhook(crd):
            reason = f"{crd.kind} needs a new conversion webhook, and cannot be read in all versions until that runs."
        elif versions := self._stranded_versions(crd):
            reason = (
                f"Helm cannot upgrade a release whose {crd.kind} is in a version that is no longer served "
                f"({join_names(versions)})."
            )
        else:
            return ""
        served = nodes.served_versions(self.rollout.present[crd.name].spec)
        if any(version_of(each.document.body) not in served for each in _objects_of(self.rollout.chart, crd)):
            reason += f" Leave the chart's own {crd.kind} in its old version until the CRD is applied."
        return reason

    def _needs_new_webhook(self, crd: Crd) -> bool:
        installed = self.rollout.present.get(crd.name)
        if installed is None or not client_config(crd) or len(crd.spec["versions"]) < 2:
            return False
        return _webhook_address(crd) != _webhook_address(installed)

    def _stranded_versions(self, crd: Crd) -> list[str]:
        """List the versions that the new CRD stops serving, and that the release's last manifest may use."""
        installed = self.rollout.present.get(crd.name)
        if installed is None:
            return []
        dropped = set(nodes.served_versions(installed.spec)) - set(nodes.served_versions(crd.spec))
        if self.old.rendering is None:
            # A live release's manifest is not read. It may hold the kinds that the new chart has.
            return sorted(dropped) if _objects_of(self.rollout.chart, crd) else []
        return sorted(dropped & {version_of(each.document.body) for each in _objects_of(self.old, crd)})

    def _wait_for_webhook(self, crd: Crd) -> Iterator[ShellCommand]:
        service = client_config(crd).get("service")
        if service and self._needs_new_webhook(crd):
            endpoints = f"endpoints/{service.get('name')}", f"--namespace={service.get('namespace')}"
            has_address = "--for=jsonpath={.subsets[0].addresses[0].ip}"
            yield self.rollout.install.kubectl("wait", *endpoints, has_address, "--timeout=5m")

    def _bystanders(self, crd: Crd, crds: list[Crd]) -> str:
        """Name what else the file holds that kubectl must not overwrite or create."""
        others = []
        for each in crds:
            neighbour = self.rollout.neighbours.get(each.name)
            if neighbour and neighbour.owner:
                others.append(f"{each.name} of the release {neighbour.owner}")
            elif each.placement != "crds" and each.name in self.rollout.sent:
                others.append(f"{each.name}, which the upgrade sends")
        objects = self.shipped.rendering.in_file(crd.document.file) if self.shipped.rendering else []
        others += (Resource(each.document).label for each in objects if not is_crd(each.document))
        return join_names(others, _MOST_NAMES) if others else ""

    def _can_render(self, crds: list[Crd]) -> bool:
        """Whether the printed `helm template` gives these CRDs as the release would have them."""
        install = self.rollout.install
        if not (install.address.template and install.address.has_all_values):
            return False
        stand_ins = {"release-name": install.release_name, "default": install.namespace}
        unknown = [stand_in for stand_in, given in stand_ins.items() if not given]
        text = json.dumps([(crd.body.get("metadata"), client_config(crd)) for crd in crds])
        return not any(stand_in in text for stand_in in unknown)

    def _apply(self, path: str, crds: list[Crd]) -> Iterator[ShellCommand]:
        """Apply a file, and remove the old settings that an apply keeps because Helm wrote them."""
        kubectl = self.rollout.install.kubectl

        def patch(crd: Crd, spec: dict[str, Any]) -> ShellCommand:
            return kubectl("patch", "crd", safe_argument(crd.name), "--type=merge", "-p", json.dumps({"spec": spec}))

        changed = [(self.rollout.present[crd.name], crd) for crd in crds if crd.name in self.rollout.present]
        for installed, crd in changed:
            # The server refuses `strategy: None` beside the webhook that the apply would keep.
            if client_config(installed) and not client_config(crd) and "conversion" in crd.body["spec"]:
                yield patch(crd, {"conversion": None})
        yield kubectl("apply", "--server-side", "--force-conflicts", "-f", list_item(safe_argument(path)))
        for installed, crd in changed:
            if leftovers := _leftovers(installed, crd):
                yield patch(crd, leftovers)


def _leftovers(installed: Crd, crd: Crd) -> dict[str, Any]:
    """Make a merge patch that removes the settings which only the installed CRD has."""
    before, after = installed.body.get("spec", {}), crd.body.get("spec", {})
    patch: dict[str, Any] = {}
    if client_config(installed) and "conversion" not in after:
        patch["conversion"] = None
    dropped = before.get("names", {}).keys() - after.get("names", {}).keys()
    if names := sorted(dropped & {"shortNames", "categories"}):
        patch["names"] = dict.fromkeys(names)
    return patch


def _webhook_address(crd: Crd) -> tuple[object, ...]:
    client = client_config(crd)
    service = client.get("service", {})
    return client.get("url"), service.get("namespace"), service.get("name")


def _objects_of(chart: CrdSet, crd: Crd) -> list[ChartObject]:
    """List the chart's templates of this CRD's kind."""
    objects = chart.rendering.objects(crd.group) if chart.rendering else []
    return [each for each in objects if each.placement == "templates" and each.document.body.get("kind") == crd.kind]
