"""Runs `driftcheck audit`: one result for each release, and one for the CRDs that no release accounts for."""

import json
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from driftcheck.audit import cures, findings
from driftcheck.audit.inventory import ClusterInventory, take_inventory
from driftcheck.audit.releases import InstalledChart, UnreadChart
from driftcheck.config.target import ObjectSources, Target
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.gaps import accept_gaps
from driftcheck.engine.ignores import apply_ignores
from driftcheck.engine.judge import add_gaps, build_result
from driftcheck.engine.options import CheckOptions
from driftcheck.errors import CheckError
from driftcheck.fetcher.cluster import Cluster
from driftcheck.inputs.findings import make_finding, sort_findings
from driftcheck.inputs.request import DriftRequest, Policy
from driftcheck.model import Command, Finding, Remedy, Report, Result, ShellCommand, Side, Unchecked
from driftcheck.normalizer.definition import Crd
from driftcheck.rollout.deployers import DeploySettings
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.secret_values import SecretValues
from driftcheck.values import pluralize

OTHER_CRDS = "other CRDs"
"""The name of the result for the CRDs that no release accounts for."""
# As the manager `helm`, the cure leaves nothing for Helm 4's next upgrade to conflict with.
_APPLY = ("apply", "--server-side", "--force-conflicts", "--field-manager=helm", "-f", "-")


@dataclass
class AuditOptions(CheckOptions):
    """The shared options, and the cluster to audit."""

    kube_context: str = ""


class _Verdict(NamedTuple):
    result: Result
    replacements: list[Crd]
    """What its cure applies."""


def run_audit(runtime: Runtime, options: AuditOptions) -> Report:
    """Say whether a cluster's CRDs are what its charts ship, and what will block their next upgrade."""
    results = tuple(verdict.result for verdict in _audit(runtime, options))
    _mark_public(runtime.secrets, results, options.kube_context)
    return Report(results)


def export_cure(runtime: Runtime, options: AuditOptions, release: str) -> str:
    """Return the CRDs that cure a release, for kubectl. The cluster is read again, so they are safe to apply now."""
    # A CRD belongs to the whole cluster, so a release in any namespace can hold its cure back.
    verdicts = _audit(runtime, replace(options, namespace=None))
    verdict = next((each for each in verdicts if each.result.target == release), None)
    if verdict is None or not verdict.replacements:
        raise CheckError(
            f"{release} has no CRD that needs a cure and can safely have it. Run driftcheck audit again, without "
            "--namespace and with the right to list Secrets and ConfigMaps in all namespaces."
        )
    items = [crd.document.body for crd in verdict.replacements]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items}) + "\n"


def _audit(runtime: Runtime, options: AuditOptions) -> Iterator[_Verdict]:
    """Yield a verdict for each release, and one for the CRDs that no release accounts for."""
    policy = options.build_policy(runtime)
    inventory = take_inventory(runtime, Cluster.parse(options.kube_context), options.namespace, offline=options.offline)
    inventory = inventory._replace(unread=[each for each in inventory.unread if not _is_accepted(each, policy)])
    for release in inventory.releases:
        runtime.progress.step(f"checking {release.name}")
        yield _judge_release(release, inventory, options, policy)
    # CRDs that the releases of one namespace do not ship may be those of another.
    others = [] if options.namespace else inventory.unaccounted
    if others or inventory.unchecked or not inventory.releases:
        explained = {gap.crd for gap in inventory.unchecked if gap.what == "record"}
        gaps = [_describe_stray(inventory.cluster.outlines[name], options) for name in others if name not in explained]
        found = (*gaps, *inventory.unchecked, *findings.check_live_crds(others, inventory.cluster))
        check_run = _build_run(OTHER_CRDS, others, found, inventory, policy)
        if not (inventory.releases or inventory.unchecked):
            place = f"the namespace {options.namespace}" if options.namespace else "the cluster"
            check_run = check_run.add_notes(f"No Helm release with CRDs or custom objects is recorded in {place}.")
        yield _Verdict(_build_result(check_run, policy, None), [])


def _is_accepted(unread: UnreadChart, policy: Policy) -> bool:
    """Tell whether an [[ignore]] accepts that a chart was not read."""
    (gap,) = accept_gaps([unread.gap], policy.config, unread.release or OTHER_CRDS)
    return gap.ignored is not None


def _describe_stray(crd: Crd, options: AuditOptions) -> Unchecked:
    """Make the gap for a live CRD that no chart was seen to ship."""
    marks = f", though it is marked as the Helm release {crd.owner}'s" if crd.owner else ""
    command = f"driftcheck check --release SRC --chart kube:{options.kube_context}"
    return Unchecked("chart", crd.name, f"No chart that was read ships it{marks}. Compare it with {command}")


def _judge_release(
    release: InstalledChart, inventory: ClusterInventory, options: AuditOptions, policy: Policy
) -> _Verdict:
    """Give a release its verdict, and a cure for each CRD with an error that is not ignored."""
    cluster = inventory.cluster
    found = (*release.unchecked, *findings.check_release(release, cluster, inventory.releases))
    check_run = _build_run(release.name, sorted(release.crds), found, inventory, policy)
    replacements, withheld = [], []
    for name in dict.fromkeys(finding.crd for finding in check_run.active("error") if finding.crd in release.crds):
        new = cures.build_replacement(release, name, cluster)
        if obstacle := cures.find_obstacle(release, new, inventory):
            withheld.append(make_finding(obstacle))
        else:
            replacements.append(new)
    check_run = replace(check_run, findings=(*check_run.findings, *withheld), crds_compared=len(release.crds))
    result = _build_result(check_run, policy, release.chart)
    if replacements:
        purpose = f"To apply the chart's copy of {pluralize(len(replacements), 'CRD')}"
        result = replace(result, remedies=(Remedy(purpose, _build_cure(release, options)),))
    return _Verdict(result, replacements)


def _build_run(
    name: str, crds: list[str], found: Iterable[Finding | Unchecked], inventory: ClusterInventory, policy: Policy
) -> CheckRun:
    """Put what was found in the engine's form, with the config's ignores applied."""
    cluster, found = inventory.cluster, list(found)
    stored = ObjectSources(contexts=(cluster.source.location,))
    target = Target(cluster.source, name=name, stored=stored, kube_version="{}.{}".format(*cluster.kube))
    # A record that was not read hides harm only if some live CRD was compared with nothing.
    unchecked = (each for each in found if isinstance(each, Unchecked))
    gaps = (replace(each, blocking=each.what == "record" and bool(inventory.unaccounted)) for each in unchecked)
    findings = sort_findings([each for each in found if isinstance(each, Finding)])
    check_run = CheckRun(
        DriftRequest(target, Command.AUDIT), findings=findings, unchecked=tuple(gaps), crds=tuple(crds)
    )
    return apply_ignores([check_run], policy)[0]


def _build_result(check_run: CheckRun, policy: Policy, chart: Side | None) -> Result:
    # The engine would also block on any gap beside an error. Here a cure that a gap puts in doubt is withheld instead.
    result = replace(build_result(replace(check_run, unchecked=()), policy), reference=chart)
    return add_gaps(result, accept_gaps(check_run.unchecked, policy.config, check_run.name), policy)


def _build_cure(release: InstalledChart, options: AuditOptions) -> ShellCommand:
    """Build the command that hands a release's CRDs to kubectl, which fails if it is given none."""
    given = {"context": options.kube_context, "config": options.config}
    export = ["driftcheck", "audit", *(f"--{flag}={value}" for flag, value in given.items() if value)]
    export += ["--offline"] if options.offline else []
    export.append(f"--print-cure={release.name}")
    apply = DeploySettings(context=options.kube_context).kubectl(*_APPLY)
    return ("sh", "-c", f"{shlex.join(export)} | {shlex.join(apply)}")


def _mark_public(secrets: SecretValues, results: Iterable[Result], context: str) -> None:
    """Keep the report's names and commands whole, where one release's values happen to hold the same word."""
    texts = [context]
    for result in results:
        texts += (result.target, *result.crds, *(shlex.join(each.command) for each in result.remedies))
        for finding in result.findings:
            # A template for kubectl can quote a schema's default, which a value may have set.
            words = (word for command in finding.commands for word in command if not word.startswith("go-template="))
            texts += (finding.crd, finding.version or "", finding.path, *words)
    secrets.add_public(lambda: [text.encode() for text in dict.fromkeys(texts)])
