"""The options that the checking commands share, and the targets and policy that follow from them."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from driftcheck.config.loading import Config, find_config
from driftcheck.config.target import ChartValues, ObjectSources, Target
from driftcheck.errors import CheckError
from driftcheck.fetcher.kinds import parse_source
from driftcheck.inputs.request import CheckRequest, Policy, UpgradeRequest
from driftcheck.model import Command, Deployer, FailOn, Harm, UpstreamChanges
from driftcheck.runtime.context import Runtime

Request = TypeVar("Request", bound=CheckRequest)


@dataclass
class CheckOptions:
    """The values of the shared flags.

    Each field but the last is the flag of its name, and keeps its default where a command lacks the flag.
    """

    names: list[str] = field(default_factory=list)
    release: list[str] = field(default_factory=list)
    chart: str | None = None
    previous: str | None = None
    config: str | None = None
    reads_config: bool = True
    manifests: list[str] = field(default_factory=list)
    stored: list[str] = field(default_factory=list)
    deployer: str | None = None
    namespace: str | None = None
    release_name: str | None = None
    old_set: list[str] = field(default_factory=list)
    old_values: list[str] = field(default_factory=list)
    upstream_changes: UpstreamChanges | None = None
    offline: bool = False
    set: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    kube_version: str | None = None
    api_versions: list[str] = field(default_factory=list)
    fail_on: FailOn | None = None
    base: str | None = None
    prove: bool = False
    why: bool = False
    suspect: list[str] = field(default_factory=list)
    shows_witnesses: bool = True

    def build_policy(self, runtime: Runtime, *, reports_unused: bool = False) -> Policy:
        """Read the config, give the run its mirrors, and return how the run's findings are judged."""
        config = find_config(self.config) if self.reads_config else Config()
        runtime.mirrors = config.mirrors
        harm: Harm = "affected" if self.fail_on == "affected" else "error"
        return Policy(fail_on=self.fail_on or "error", config=config, reports_unused=reports_unused, harm=harm)

    def build_request(self, kind: type[Request], target: Target, command: Command, **sides: Any) -> Request:
        """Make a request of this kind with the flags' options. `sides` are the fields that only this kind has."""
        suspects = tuple(map(parse_source, self.suspect))
        request = kind(target, command, prove=self.prove, why=self.why, suspects=suspects, base=self.base, **sides)
        return replace(request, shows_witnesses=self.shows_witnesses)

    def build_upgrade_request(self, old: str, new: str) -> UpgradeRequest:
        """Make the request for the upgrade between two sources, as they were given on the command line."""
        values = ChartValues(tuple(self.old_values), tuple(self.old_set))
        old_values = values if values.files or values.set else None
        target = self.build_target(new)
        return self.build_request(UpgradeRequest, target, Command.DIFF, old=parse_source(old), old_values=old_values)

    def select_targets(self, config: Config) -> list[Target]:
        """Return the targets to check.

        Flags alone make one; with a config, they add to or replace what its targets say.
        """
        if self.chart is not None and self.release and not self.names:
            return [self.build_target(self.chart, *self.release)]
        is_for_one = len(self.names or config.targets) == 1
        if (self.chart is not None or self.release) and not is_for_one:
            raise CheckError(
                "Give both --release and --chart, or name the one target of the config whose source to replace."
            )
        chosen = config.select(self.names)
        if self.previous and len(chosen) > 1:
            raise CheckError("--previous is for one target. Name it, or set previous in each [[target]].")
        return list(map(self.apply_to, chosen))

    def build_target(self, chart: str, *releases: str) -> Target:
        """Make a target that is in no config."""
        return self.apply_to(Target(parse_source(chart), tuple(map(parse_source, releases))))

    def apply_to(self, target: Target) -> Target:
        """Return the target with the flags' values added to its own, or in their place."""
        return replace(
            target,
            chart=target.chart if self.chart is None else parse_source(self.chart),
            release=tuple(map(parse_source, self.release)) or target.release,
            previous=parse_source(self.previous) if self.previous else target.previous,
            values=target.values.extended(ChartValues(tuple(self.values), tuple(self.set))),
            stored=target.stored.with_stored(self.stored),
            deployer=Deployer(self.deployer or target.deployer),
            namespace=self.namespace or target.namespace,
            release_name=self.release_name or target.release_name,
            upstream_changes=self.upstream_changes or target.upstream_changes,
            manifests=ObjectSources((*target.manifests.paths, *self.manifests)),
            kube_version=self.kube_version or target.kube_version,
            api_versions=(*target.api_versions, *self.api_versions),
        )
