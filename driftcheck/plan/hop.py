"""Tries one upgrade on the model of a cluster: works out its steps, and has the engine judge it as they leave it."""

from dataclasses import replace
from typing import NamedTuple

from driftcheck.apiserver import nodes
from driftcheck.config.ignore import Ignore
from driftcheck.differ.conversion import UNSERVED_VERSION_TRIMMED
from driftcheck.differ.replacement import (
    IMMUTABLE_FIELD_CHANGED,
    STORED_VERSION_DROPPED,
    check_replacement,
    recorded_versions,
)
from driftcheck.differ.versions import VERSION_MISSING
from driftcheck.engine.rules import RuleOutcomes, diff_and_lint
from driftcheck.errors import CheckError
from driftcheck.fetcher.source import Source
from driftcheck.inputs.address import name_for_helm, pipe_release_values
from driftcheck.inputs.fetch import FetchedSide, fetch_side
from driftcheck.inputs.findings import make_finding
from driftcheck.inputs.load import CheckInputs, merge_renders, read_crd_set
from driftcheck.inputs.request import UpgradeRequest
from driftcheck.inputs.rollouts import ParsedSide, plan_upgrade_of
from driftcheck.model import Deployer, ShellCommand
from driftcheck.normalizer.definition import Crd
from driftcheck.normalizer.documents import ParseCache
from driftcheck.normalizer.resource import Resource
from driftcheck.objects.writers import OBJECT_WRITTEN_IN_UNSERVED_VERSION
from driftcheck.plan.api_versions import migrate_storage, move_manifests
from driftcheck.plan.by_hand import keep_crds, plan_applies
from driftcheck.plan.commands import disown_versions
from driftcheck.plan.draft import HopDraft
from driftcheck.plan.harms import Harm, add_harm_step, describe_violation, list_needless_harms
from driftcheck.plan.model import Step
from driftcheck.plan.state import ClusterState
from driftcheck.rollout.collisions import CRD_NEEDS_ADOPTION
from driftcheck.rollout.deployers import DeploySettings, list_item, safe_argument
from driftcheck.rollout.objects import CHART_OBJECT_UNSERVED
from driftcheck.rollout.ownership import CRD_APPLY_CONFLICTS, INJECTED_CA_BUNDLE_REMAINS
from driftcheck.rollout.records import RELEASE_HOLDS_UNSERVED_VERSION, list_retired_versions, pick_shared_version
from driftcheck.rollout.refusals import CHART_OBJECT_REFUSED
from driftcheck.rollout.rollout import Rollout, failing_helm_major
from driftcheck.rollout.upgrade import UPGRADE_NOT_RENDERED
from driftcheck.rules.rule import DiffContext, Violation
from driftcheck.runtime.context import Runtime
from driftcheck.values import group_by

# An upgrade to an earlier version can get around these. Any other obstacle is the fault of the version itself.
_ABOUT_DISTANCE = (
    *(STORED_VERSION_DROPPED, UNSERVED_VERSION_TRIMMED, UPGRADE_NOT_RENDERED),
    *(CHART_OBJECT_UNSERVED, RELEASE_HOLDS_UNSERVED_VERSION),
)
_ANSWERED_BY_MOVING = (VERSION_MISSING, OBJECT_WRITTEN_IN_UNSERVED_VERSION)
_DISOWN = (
    "Give up kubectl's ownership of these CRDs' versions, or Helm 4's upgrade stops at a conflict. This changes only "
    "their managedFields:"
)


class SortedViolations(NamedTuple):
    """The engine's violations, by what a plan does about them."""

    harms: list[Harm]
    mendable: list[Violation]
    """Their own commands mend them."""
    disputed: list[str]
    """The CRDs whose versions another writer than Helm owns."""
    pruning: set[str]
    """The CRDs that drop a field, however unlikely it is that an object has it."""


class HopPlanner:
    """Tries upgrades to the published versions of one chart."""

    def __init__(
        self,
        runtime: Runtime,
        request: UpgradeRequest,
        sources: dict[str, Source],
        wanted: dict[str, Crd],
        ignores: list[Ignore],
    ) -> None:
        """`sources` has each version's chart, and `wanted` the CRDs of the version at which the plan ends."""
        self._runtime, self._request, self._sources = runtime, request, sources
        self._wanted, self._ignores = wanted, ignores
        self._specs = ParseCache()
        self._charts: dict[str, ParsedSide | CheckError] = {}

    def load_chart(self, version: str) -> ParsedSide:
        """Fetch and render a version, once. Raise CheckError if that fails."""
        if version not in self._charts:
            try:
                side = fetch_side(self._runtime, self._request, self._sources[version])
                if not side.content.chart:
                    raise CheckError(f"{side.source} is not a chart.")
                self._charts[version] = ParsedSide(side, read_crd_set(side, self._specs, may_be_empty=True))
            except CheckError as error:
                self._charts[version] = error
        if isinstance(chart := self._charts[version], CheckError):
            raise chart
        return chart

    def try_hop(self, state: ClusterState, version: str) -> HopDraft:
        """Work out the upgrade from a state to a version. A chart that cannot be had is an obstacle, and no error."""
        draft = HopDraft(version, state)
        try:
            chart = self.load_chart(version)
            self._runtime.progress.step(f"trying the upgrade from {state.version or 'the cluster'} to {version}")
            self._fill_draft(draft, chart)
        except CheckError as error:
            draft.obstacles.append(str(error))
            draft.is_faulty = True
        return draft

    def _fill_draft(self, draft: HopDraft, chart: ParsedSide) -> None:
        """Add the steps in the order in which they are done, and stop at the first obstacle."""
        inputs = self._gather_inputs(draft.state, chart)
        shipped, new = inputs.plan.first.chart, inputs.new
        shared = [crd for name, crd in new.items() if name in draft.state.crds]
        for crd in shared:
            found = check_replacement(draft.state.crds[crd.name], crd)
            for violation in (each for each in found if each.rule is IMMUTABLE_FIELD_CHANGED):
                _add_obstacle(draft, violation)

        move_manifests(draft, new, self._wanted, self._build_migrate_commands(draft.state, chart.side, new))
        switched = [crd.name for crd in shared if migrate_storage(draft, crd, self._wanted.get(crd.name))]
        if draft.obstacles:
            return
        keep_crds(draft, _get_upgrade(inputs), shipped, self._wanted)
        early, late = plan_applies(draft, replace(_get_upgrade(inputs), before=draft.state.crds), shipped)

        # The differ compares with the CRDs that hold the objects now. Helm meets those that were applied by hand.
        inputs = self._gather_inputs(draft.state.with_crds(early.crds), chart)._replace(reference=draft.state.crd_set)
        found_by_engine = self._sort_violations(draft, diff_and_lint(self._request, inputs, None), inputs)
        if draft.obstacles:
            return
        self._weigh_harms(draft, found_by_engine, inputs, {crd.name for crd in (*early.crds, *late.crds)})
        draft.steps += early.steps
        draft.steps += _fold_into_steps(found_by_engine.mendable)
        upgrade = _get_upgrade(inputs)
        _hand_back_to_helm(draft, upgrade, [*switched, *found_by_engine.disputed])
        draft.after[:0] = late.steps
        draft.command = self._build_upgrade_command(draft.state.install, chart.side)

        sent = (crd for name, crd in upgrade.after.items() if name in upgrade.sent)
        draft.state = replace(
            draft.state.with_crds(early.crds).with_crds(sent).with_crds(late.crds),
            version=draft.version,
            rendering=upgrade.chart.rendering,
            install=draft.state.install._replace(is_live=False),
        )

    def _gather_inputs(self, state: ClusterState, chart: ParsedSide) -> CheckInputs:
        """Render the chart as an upgrade from a state, and gather what the rules look at."""
        old = state.crd_set
        planned = plan_upgrade_of(
            self._runtime, self._request, chart, self._specs, state.install, old, state.neighbours
        )
        new = merge_renders(planned.plan)
        return CheckInputs(old, new, state.manifests, state.stored, planned.plan, planned.unchecked)

    def _sort_violations(self, draft: HopDraft, outcomes: RuleOutcomes, inputs: CheckInputs) -> SortedViolations:
        """Add the violations that stop the upgrade to the draft, and sort the others."""
        found = SortedViolations([], [], [], set())
        draft.unchecked += outcomes.unchecked
        for violation, subject in outcomes.violations:
            rule, name = violation.rule, violation.crd
            label = subject.label if isinstance(subject, Resource) else None
            if violation.effect == "pruned":
                found.pruning.add(name)
            if rule is CRD_APPLY_CONFLICTS and inputs.new[name].placement == "templates":
                found.disputed.append(name)
            elif rule in (CRD_NEEDS_ADOPTION, INJECTED_CA_BUNDLE_REMAINS) and violation.commands:
                found.mendable.append(violation)
                found.disputed.extend([name] if rule is CRD_NEEDS_ADOPTION else [])
            elif rule is UNSERVED_VERSION_TRIMMED and violation.version in recorded_versions(inputs.old[name]):
                _add_obstacle(draft, violation)
            elif violation.severity != "error" or rule in _ANSWERED_BY_MOVING:
                continue
            elif failing_helm_major(make_finding(violation)):
                # Which Helm the user has is not known, so another version is preferred.
                draft.drawbacks.append(describe_violation(violation))
                draft.is_faulty = True
                draft.steps.append(Step(f"Use the Helm that can install this version. {describe_violation(violation)}"))
            elif violation.effect in ("invalid", "deleted") or rule in (CHART_OBJECT_UNSERVED, CHART_OBJECT_REFUSED):
                _add_obstacle(draft, violation)
            elif not self._is_ignored(draft.state, violation, label):
                found.harms.append((violation, label))
        return found

    def _is_ignored(self, state: ClusterState, violation: Violation, label: str | None) -> bool:
        finding = make_finding(violation, object=label)
        return any(each.is_for_upgrade_from(state.version) and each.covers(finding) for each in self._ignores)

    def _weigh_harms(self, draft: HopDraft, found: SortedViolations, inputs: CheckInputs, applied: set[str]) -> None:
        """Add the step for the harms that may have a victim. `applied` names the CRDs that the user applies by hand."""
        known = draft.state.known - {gap.crd for gap in draft.unchecked}
        harms = [(violation, label) for violation, label in found.harms if label or violation.crd not in known]
        context = DiffContext("the old version", "the new version", draft.state.install.kube, is_upgrade=True)
        if needless := list_needless_harms(harms, inputs.old, self._wanted, context):
            described = (describe_violation(*harm) for harm in needless)
            draft.drawbacks += (f"{text} The wanted version does not do that." for text in described)
            draft.is_faulty = True
        # A command that the plan prints must lose nothing, and only a cluster shows all the objects.
        seen = known if self._request.target.stored.contexts else set()
        at_risk = {violation.crd for violation, _ in harms if violation.effect == "pruned"}
        add_harm_step(draft, harms, inputs.new, at_risk | ((found.pruning & applied) - seen))

    def _build_migrate_commands(
        self, state: ClusterState, side: FetchedSide, new: dict[str, Crd]
    ) -> tuple[ShellCommand, ...]:
        """Build the `driftcheck migrate` for each `--manifests`, unless it would pick a version that is yet to come."""
        for name, crd in new.items():
            old = state.crds.get(name)
            if (
                old
                and list_retired_versions(old, crd)
                and pick_shared_version(old, crd) != nodes.preferred_version(crd.spec)
            ):
                return ()
        target = self._request.target
        installed = self._sources.get(state.version or "", self._request.old)
        flags = (
            *("--to", str(side.source), "--from", str(installed)),
            *(("--values", "/dev/stdin") if target.values.first_file_from else ()),
            *(word for file in target.values.files if isinstance(file, str) for word in ("--values", file)),
            *(word for text in target.values.set for word in ("--set", text)),
        )
        paths = (path for path in target.manifests.paths if path != "-")
        commands = (("driftcheck", "migrate", safe_argument(path), *flags, "--write") for path in paths)
        return tuple(pipe_release_values(target.values, command) for command in commands)

    def _build_upgrade_command(self, install: DeploySettings, side: FetchedSide) -> ShellCommand:
        """Build the `helm upgrade`, which keeps the release's values. It is empty unless the release is known."""
        chart, values = name_for_helm(side), self._request.target.values
        if install.deployer is not Deployer.HELM or not (chart and install.release_name and install.namespace):
            return ()
        return install.helm(
            *("upgrade", safe_argument(install.release_name), *chart, "--namespace", install.namespace),
            "--reset-then-reuse-values",
            *(word for file in values.files if isinstance(file, str) for word in ("--values", list_item(file))),
            *(word for text in values.set for word in ("--set", text)),
        )


def _get_upgrade(inputs: CheckInputs) -> Rollout:
    assert inputs.plan.upgrade
    return inputs.plan.upgrade


def _add_obstacle(draft: HopDraft, violation: Violation) -> None:
    draft.obstacles.append(describe_violation(violation))
    draft.is_faulty |= violation.rule not in _ABOUT_DISTANCE


def _fold_into_steps(violations: list[Violation]) -> list[Step]:
    """Make one step of the violations that say the same about different CRDs."""
    by_message = group_by(violations, lambda violation: violation.message)
    return [
        Step(message, tuple(command for each in alike for command in each.commands), tuple(each.crd for each in alike))
        for message, alike in by_message.items()
    ]


def _hand_back_to_helm(draft: HopDraft, upgrade: Rollout, changed: list[str]) -> None:
    """Add the step that lets Helm write the templated CRDs whose versions kubectl has changed."""
    templated = {crd.name for crd in upgrade.chart.crds if crd.placement == "templates"}
    names = tuple(name for name in dict.fromkeys(changed) if name in templated)
    if names and upgrade.install.deployer is Deployer.HELM:
        draft.steps.append(Step(_DISOWN, tuple(disown_versions(upgrade.install, name) for name in names), names))
