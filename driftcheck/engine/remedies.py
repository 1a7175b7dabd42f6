"""Builds the commands that mend what was found, for the very sources and values that were checked."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from driftcheck.config.loading import Config
from driftcheck.config.target import ChartValues, ObjectSources, Target
from driftcheck.engine.check_run import CheckRun
from driftcheck.inputs.request import DriftRequest, UpgradeRequest
from driftcheck.model import Command, Remedy

_MENDABLE = ("pruned", "rejected", "unknown", "altered")
# A version in between can get around these rules. They are named by id, since a cached check imports no rule.
_NEEDING_A_PLAN = (
    *("stored-version-dropped", "version-missing"),
    *("object-written-in-unserved-version", "release-holds-unserved-version"),
)


def suggest_remedies(check_run: CheckRun, config: Config) -> tuple[Remedy, ...]:
    """Return the `sync` command that mends a chart's drift, or the `plan` that gets around a blocked upgrade."""
    request = check_run.request
    if isinstance(request, UpgradeRequest):
        return tuple(_suggest_plan(check_run, request, config))
    if not isinstance(request, DriftRequest) or request.command in (Command.HISTORY, Command.AUDIT):
        return ()
    # In a checklist, the upgrade's findings are beside these, and sync can do nothing about them.
    drifted = all(item.outcome == "failed" for item in check_run.checklist if item.id == "drift")
    if not drifted or not any(each.effect in _MENDABLE and not each.object for each in check_run.active("error")):
        return ()
    purpose = "To mend the chart (shows a patch, which --write applies)"
    return (Remedy(purpose, ("driftcheck", "sync", *_build_sync_arguments(check_run, config))),)


def _suggest_plan(check_run: CheckRun, request: UpgradeRequest, config: Config) -> Iterator[Remedy]:
    """Yield the `plan` command, if an API version is in the way and the chart has other versions to choose from."""
    new, target = check_run.candidate, request.target
    if request.command not in (Command.DIFF, Command.GITOPS) or not (new and check_run.references):
        return
    old = check_run.references[0]
    has_charts = new.source.has_versions and new.content.chart and (old.content.chart or old.source.is_cluster)
    if not (has_charts and any(each.rule in _NEEDING_A_PLAN for each in check_run.active("error"))):
        return
    purpose = "To find the upgrades that lead there, and the steps before each"
    words = [str(side.source.pinned_to(side.content)) for side in (old, new)]
    if config.is_named and config.file:
        words += ("--config", config.file)
    # A pin's values may come from a Secret, and its objects are not in one directory.
    if request.command is Command.GITOPS:
        purpose += " (add the pin's values with --values)" if target.values.files or target.values.set else ""
        target = replace(target, values=ChartValues(), manifests=ObjectSources(), stored=ObjectSources())
    words += build_render_flags(target, Target(target.chart))
    old_values = request.old_values if request.old_values and request.command is Command.DIFF else ChartValues()
    others = {
        "--old-values": old_values.files,
        "--old-set": old_values.set,
        "--manifests": target.manifests.paths,
        "--stored": (*target.stored.paths, *(f"kube:{context}" for context in request.target.stored.contexts)),
    }
    yield Remedy(purpose, ("driftcheck", "plan", *words, *_repeat_flags(others)))


def _build_sync_arguments(check_run: CheckRun, config: Config) -> Iterator[str]:
    """Yield the arguments for `sync`.

    A target of the config is named, with only what the command line changed about it.
    """
    target, candidate = check_run.request.target, check_run.candidate
    configured = next((each for each in config.targets if target.anchor and each.name == target.name), None)
    if configured:
        yield check_run.name
    if config.is_named and config.file:
        yield from ("--config", config.file)
    if not configured or target.release != configured.release:
        for reference in check_run.references:
            yield from ("--release", str(reference.source))
    directory = candidate.content.root if candidate and candidate.content.chart else None
    if not configured or target.chart != configured.chart or not directory:
        yield from ("--chart", directory or "CHART_DIR")
    yield from build_render_flags(target, configured or Target(target.chart))


def build_render_flags(target: Target, given: Target) -> Iterator[str]:
    """Yield the flags by which `target` is rendered differently from `given`."""
    added = {
        "--values": target.values.files[len(given.values.files) :],
        "--set": target.values.set[len(given.values.set) :],
        "--api-versions": target.api_versions[len(given.api_versions) :],
        "--kube-version": [target.kube_version] if target.kube_version != given.kube_version else [],
        "--namespace": [target.namespace] if target.namespace != given.namespace else [],
        "--release-name": [target.release_name] if target.release_name != given.release_name else [],
        "--deployer": [target.deployer.value] if target.deployer != given.deployer else [],
    }
    return _repeat_flags(added)


def _repeat_flags(values: Mapping[str, Iterable[object]]) -> Iterator[str]:
    """Yield each flag once for each of its values. Those that are not text, such as inline YAML, are left out."""
    return (part for flag, words in values.items() for word in words if isinstance(word, str) for part in (flag, word))
