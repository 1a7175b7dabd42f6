"""Builds the `migrate` command for the manifests that a check found in a deprecated or unserved version."""

import os
from collections.abc import Iterable
from dataclasses import replace

from driftcheck.config.loading import Config
from driftcheck.config.target import Target
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.remedies import build_render_flags
from driftcheck.inputs.request import UpgradeRequest
from driftcheck.model import Command, Deployer, Remedy, Result

_PURPOSE = "To move these objects to a current version (shows a patch, which --write applies)"


def suggest_migration(check_run: CheckRun, config: Config) -> tuple[Remedy, ...]:
    """Return the command that moves what was given with --manifests, for the same sources and values."""
    request, candidate = check_run.request, check_run.candidate
    # Where a chart lacks a version that its release serves, it is the chart that needs mending.
    if not candidate or request.command not in (Command.DIFF, Command.LINT):
        return ()
    target = replace(request.target, namespace=None, release_name=None, deployer=Deployer.HELM)
    paths = [path for path in target.manifests.paths if path != "-"]
    files = [file for file in _list_outdated_files(check_run) if os.path.isfile(file)]
    if not (files and paths) or str(candidate.source) == "-":
        return ()
    words = ["--to", str(candidate.source)]
    if isinstance(request, UpgradeRequest) and not request.old_values and str(request.old) != "-":
        words += ("--from", str(check_run.references[0].source))
    # An overlay's objects can lie in its bases, outside of it, and a base's patches in the overlay.
    common = os.path.relpath(os.path.commonpath([os.path.abspath(path) for path in (*paths, *files)]))
    return (_build_remedy(common, (*words, *build_render_flags(target, Target(target.chart))), config),)


def add_repository_migration(result: Result, check_run: CheckRun, config: Config, path: str) -> Result:
    """Give a pin's result the command that moves the manifests of the repository at `path`, if it needs one."""
    if not _list_outdated_files(result):
        return result
    new = check_run.candidate
    earlier = (old.source for old in check_run.references if old.source.is_remote and new and old.side != new.side)
    remedy = _build_remedy(path, (word for source in earlier for word in ("--from", str(source))), config)
    return replace(result, remedies=(remedy, *result.remedies))


def _list_outdated_files(checked: CheckRun | Result) -> set[str]:
    """Return the files of the objects whose version is at fault."""
    found = (each for each in checked.active("error", "warning") if each.object and each.key == "apiVersion")
    return {each.location.file for each in found if each.location}


def _build_remedy(path: str, words: Iterable[str], config: Config) -> Remedy:
    named = ("--config", config.file) if config.is_named and config.file else ()
    return Remedy(_PURPOSE, ("driftcheck", "migrate", f"./{path}" if path.startswith("-") else path, *words, *named))
