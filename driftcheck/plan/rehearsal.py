"""`--prove`: follows a plan on the throw-away server, with real helm and kubectl and with objects stored."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.apiserver.admit import format_keys, version_of
from driftcheck.differ.replacement import recorded_versions
from driftcheck.errors import CheckError, join_names
from driftcheck.inputs.address import strip_values_pipe
from driftcheck.inputs.fetch import fetch_side
from driftcheck.inputs.load import read_crd_set
from driftcheck.inputs.request import UpgradeRequest
from driftcheck.inputs.rollouts import ParsedSide
from driftcheck.model import Deployer, ShellCommand, Unchecked
from driftcheck.normalizer.definition import RELEASE_NAME, RELEASE_NAMESPACE, Crd
from driftcheck.normalizer.documents import Document
from driftcheck.normalizer.resource import Resource, ResourceSet
from driftcheck.plan.hop import HopPlanner
from driftcheck.plan.model import Step, UpgradePlan
from driftcheck.plan.search import Chain
from driftcheck.plan.start import Start
from driftcheck.plan.state import ClusterState, list_objects
from driftcheck.prove import definitions
from driftcheck.prove.client import ApiClient
from driftcheck.prove.objects import ObjectClient
from driftcheck.prove.rehearsal import HelmOutcome, HelmSandbox, NotRehearsedError, RehearsedChart
from driftcheck.prove.server import start_server
from driftcheck.prove.verdicts import find_lost_paths
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.programs import ProgramError
from driftcheck.values import omit_keys, pluralize
from driftcheck.witness.build import WitnessGoal, build_witness


class _RefutedError(Exception):
    """A step or an upgrade failed on the real server, or an object lost a field there."""


class _StoredObject(NamedTuple):
    """An object on the throw-away server, with what the server first made of it."""

    resource: Resource
    crd: str
    client: ObjectClient
    held: dict[str, Any]


def rehearse_plan(
    runtime: Runtime, request: UpgradeRequest, start: Start, planner: HopPlanner, chain: Chain, plan: UpgradePlan
) -> UpgradePlan:
    """Rehearse a plan, and return it with the outcome. A plan that fails on the server loses its hops."""
    try:
        _require_rehearsable(request, chain)
        charts = [_load_installed(runtime, request, start), *(planner.load_chart(hop.version) for hop in chain)]
        if any(crd.placement == "job" for chart in charts for crd in chart.crd_set.crds):
            raise NotRehearsedError("a Job applies CRDs, and no Job runs on the throw-away server")
        objects = _choose_objects(start.state, planner, chain)
        rehearsal = _Rehearsal(runtime, start_server(runtime, request.kube_version), start.state, charts)
        note = rehearsal.follow(chain, objects)
    except NotRehearsedError as error:
        gap = Unchecked("rehearsal", "", f"The plan was not rehearsed: {error}. Try it on a cluster of your own.")
        return replace(plan, proof="unproven", unchecked=(*plan.unchecked, gap))
    except _RefutedError as error:
        way = ", ".join(hop.version for hop in chain)
        obstacle = f"The chain {way} failed on a real server: {runtime.secrets.hide_in_program_output(str(error))}"
        furthest = None if plan.furthest in {hop.version for hop in chain} else plan.furthest
        return replace(plan, proof="refuted", hops=(), after=(), furthest=furthest, obstacles=(obstacle,))
    return replace(plan, proof="confirmed", notes=(note, *plan.notes))


def _require_rehearsable(request: UpgradeRequest, chain: Chain) -> None:
    if request.target.deployer is not Deployer.HELM:
        raise NotRehearsedError(f"the deployer is {request.target.deployer}")
    if not all(hop.can_be_rehearsed for hop in chain):
        raise NotRehearsedError("a step that applies a CRD has no command")


def _load_installed(runtime: Runtime, request: UpgradeRequest, start: Start) -> ParsedSide:
    """Return the chart that the plan starts from. A cluster's is fetched from where the wanted one is."""
    if not start.old.source.is_cluster:
        return ParsedSide(start.old, read_crd_set(start.old, may_be_empty=True))
    if not start.state.version:
        raise NotRehearsedError("the installed version is not known")
    try:
        side = fetch_side(runtime, request, start.new.source.at(start.state.version), values=request.old_values)
        return ParsedSide(side, read_crd_set(side, may_be_empty=True))
    except CheckError as error:
        raise NotRehearsedError(f"the installed chart could not be had ({error})") from None


def _choose_objects(state: ClusterState, planner: HopPlanner, chain: Chain) -> list[Resource]:
    """Choose the objects to store: the user's and a made-up one of each kind, less those that a step has edited."""
    given = {each.label: each for each in (*state.manifests.resources, *state.stored.resources)}
    objects = [*given.values(), *_make_up_objects(state.crds.values())]
    state = replace(state, manifests=ResourceSet(tuple(objects)), stored=ResourceSet(tuple(objects)))
    for hop in chain:
        state = planner.try_hop(state, hop.version).state
    untouched = {each.label for each in state.stored.resources}
    return [each for each in objects if each.label in untouched]


def _make_up_objects(crds: Iterable[Crd]) -> Iterator[Resource]:
    for crd in crds:
        witness = build_witness(WitnessGoal("rejected", nodes.storage_version(crd.spec), (), ()), crd.spec, None)
        if witness and witness.sent:
            yield Resource(Document(witness.sent, crd.name))


class _Rehearsal:
    """One run through a chain. Nothing in it reaches another cluster, or writes to the user's directory."""

    def __init__(self, runtime: Runtime, server: ApiClient, state: ClusterState, charts: list[ParsedSide]) -> None:
        self._runtime, self._server, self._state = runtime, server, state
        self._charts = list(map(self._name_release, charts))
        self._sandbox = HelmSandbox(runtime.programs, server, self._charts)
        self._directory = runtime.workspace.scratch()
        self._kubeconfig = self._directory / "kubeconfig"
        self._kubeconfig.touch(0o600)
        # A step names the user's context, which here leads to the throw-away server.
        self._kubeconfig.write_text(json.dumps(server.kubeconfig(state.install.context or "driftcheck")))

    def follow(self, chain: Chain, objects: list[Resource]) -> str:
        """Install the first chart, store the objects and go through every hop. Return a note of what was done."""
        self._runtime.progress.step(f"rehearsing the install of {self._state.version}")
        outcome = self._sandbox.install(self._charts[0])
        if outcome.refusal:
            raise NotRehearsedError(f"the old chart cannot be installed: {outcome.refusal}")
        if self._state.install.is_live:
            self._copy_live_crds()
            outcome = outcome._replace(after=definitions.list_crds(self._server))
        stored = list(self._store(objects))
        for hop, chart in zip(chain, self._charts[1:], strict=True):
            self._runtime.progress.step(f"rehearsing the upgrade to {hop.version}")
            self._run_steps(hop.steps, f"before {hop.version}")
            outcome = self._sandbox.upgrade(outcome, chart, ())
            _require_success(outcome, hop.version)
            self._run_steps(hop.after, f"after {hop.version}")
            self._require_whole(stored, hop.state, hop.version)
        return (
            f"Helm {self._sandbox.helm.version} rehearsed every upgrade and its steps on a throw-away server, with "
            f"{pluralize(len(stored), 'object')} stored. No field was lost. No operator or webhook ran, and "
            "objects that a step asks you to edit were left out."
        )

    def _name_release(self, chart: ParsedSide) -> RehearsedChart:
        """Return a chart to rehearse, with the name and namespace of the installed release."""
        install, side = self._state.install, chart.side
        assert side.package and side.inputs
        inputs = side.inputs.for_release(install.release_name, install.namespace)
        return RehearsedChart(side.package, inputs, chart.crd_set)

    def _copy_live_crds(self) -> None:
        """Make the installed chart's CRDs as the cluster has them, with their stored versions."""
        for name, crd in self._state.crds.items():
            spec = omit_keys(crd.body["spec"], "conversion")
            path = f"{definitions.CRDS}/{name}"
            if crd.placement != "templates" or not self._server.serves(path):
                definitions.remove(self._server, [name])
                metadata = {key: crd.written_metadata(key) for key in ("labels", "annotations")} | {"name": name}
                definitions.apply(self._server, definitions.build_crd(crd.group, spec) | {"metadata": metadata})
            else:
                self._server.call("PATCH", path, {"spec": spec})
            self._server.call("PATCH", f"{path}/status", {"status": {"storedVersions": recorded_versions(crd)}})
        definitions.wait_for_all(self._server)

    def _store(self, objects: list[Resource]) -> Iterator[_StoredObject]:
        """Store each object that the installed CRDs take, in a namespace of its own."""
        for name, crd in self._state.crds.items():
            for number, resource in enumerate(list_objects(objects, crd)):
                if nodes.has_webhook(crd.spec) and version_of(resource.body) != nodes.storage_version(crd.spec):
                    continue
                namespace = f"stored-{number}" if crd.spec.get("scope") == "Namespaced" else None
                client = ObjectClient(self._server, crd, crd.group, namespace, is_private=True)
                if held := client.write_status(client.create(resource.body), resource.body, crd).stored:
                    yield _StoredObject(resource, name, client, held)

    def _require_whole(self, stored: list[_StoredObject], state: ClusterState, version: str) -> None:
        """Read every object back, and refute the plan if one is gone or has lost a field."""
        for each in stored:
            spec = state.crds[each.crd].spec
            served = nodes.served_versions(spec)
            choices = [name for name in (version_of(each.held), nodes.storage_version(spec), *served) if name in served]
            read = each.client.read(str(choices[0])).stored if choices else None
            if read is None:
                raise _RefutedError(f"{each.resource.label} cannot be read after the upgrade to {version}.")
            lost = find_lost_paths(each.resource.body, read | {"apiVersion": each.held["apiVersion"]}, each.held)
            if lost and not nodes.has_webhook(spec):
                paths = join_names(map(format_keys, lost))
                raise _RefutedError(f"{each.resource.label} has lost {paths} after the upgrade to {version}.")

    def _run_steps(self, steps: list[Step], when: str) -> None:
        for step in steps:
            for command in step.commands:
                # Files are not edited, and no Pod will stand behind a webhook's Service.
                program = strip_values_pipe(command)[0]
                if program == "driftcheck" or any(word.startswith("endpoints/") for word in command):
                    continue
                try:
                    self._run(self._fill_blanks(command))
                except ProgramError as error:
                    if "--output-dir" in command:
                        raise NotRehearsedError(f"helm could not fetch the chart for a step: {error}") from None
                    raise _RefutedError(f"a step {when} failed: {error}") from None
            self._remove_webhooks()

    def _fill_blanks(self, command: ShellCommand) -> ShellCommand:
        """Put in the release's name and namespace, which a step leaves to the reader where they were not given."""
        name, namespace = self._charts[0].inputs.release_name, self._charts[0].inputs.namespace
        blanks = {"RELEASE": name, "NAMESPACE": namespace}
        blanks[f"{RELEASE_NAME}=RELEASE"] = f"{RELEASE_NAME}={name}"
        blanks[f"{RELEASE_NAMESPACE}=NAMESPACE"] = f"{RELEASE_NAMESPACE}={namespace}"
        return tuple(blanks.get(word, word) for word in command)

    def _run(self, command: ShellCommand) -> None:
        """Run a step's command against the throw-away server, and let it write only to a scratch directory."""
        programs = self._runtime.programs
        program, *arguments = command
        directories = (os.path.dirname(programs.find(name)) for name in ("kubectl", "helm"))
        environment = {name: "" for name in os.environ if name.startswith("HELM_KUBE")} | {
            "KUBECONFIG": str(self._kubeconfig),
            "KUBECACHEDIR": str(self._runtime.workspace.scratch()),
            "HELM_DRIVER": "secret",
            "PATH": os.pathsep.join((*directories, *os.get_exec_path())),
        }
        is_render = strip_values_pipe(command)[0] == "helm" and "--output-dir" in arguments
        if is_render:
            if self._runtime.offline:
                raise NotRehearsedError("a step fetches the chart with helm, which --offline rules out")
            # It runs in the user's directory, where the values files are.
            output = arguments.index("--output-dir") + 1
            arguments[output] = str(self._directory / arguments[output])
        programs.run(program, arguments, environment=environment, directory=None if is_render else self._directory)

    def _remove_webhooks(self) -> None:
        """Take out the conversion webhooks that a step applied, since nothing would answer them."""
        for name, body in definitions.list_crds(self._server).items():
            if body["spec"].get("conversion", {}).get("strategy") == "Webhook":
                self._server.call("PATCH", f"{definitions.CRDS}/{name}", {"spec": {"conversion": None}})
        definitions.wait_for_all(self._server)


def _require_success(outcome: HelmOutcome, version: str) -> None:
    if outcome.refusal:
        raise _RefutedError(f"the upgrade to {version} was refused: {outcome.refusal}")
    if outcome.deleted:
        raise _RefutedError(f"the upgrade to {version} deleted {join_names(outcome.deleted)}.")
    if outcome.unserved:
        raise _RefutedError(f"{join_names(outcome.unserved)} is not served after the upgrade to {version}.")
