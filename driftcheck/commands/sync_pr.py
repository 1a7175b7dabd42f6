"""sync --pr: each target's repair as a pull request."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from driftcheck.commands import sync
from driftcheck.commands.checklist_lines import references_of
from driftcheck.commands.sync_checks import drift_of
from driftcheck.commands.upgrade_notes import manual_steps, upgrade_notes
from driftcheck.errors import CheckError, listing
from driftcheck.pipeline import judge
from driftcheck.pipeline.request import Policy
from driftcheck.publish import posts, pull_request_text
from driftcheck.publish.pull_request import Proposal, PullRequest
from driftcheck.publish.pull_request_text import Story
from driftcheck.runtime.access import Access
from driftcheck.runtime.changes import Changes, patch
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.git import Repository
from driftcheck.runtime.git_remote import Remote
from driftcheck.runtime.git_staging import private_files
from driftcheck.runtime.github import ForbiddenError
from driftcheck.targets.target import Target, is_path


def keep_pull_requests(
    runtime: Runtime, targets: list[Target], policy: Policy, scope: sync.Scope, emit: Callable[[str], None]
) -> int:
    """The exit status: 1 if a repair was left as a patch, 2 if a target failed. That does not hold up the others."""
    posts.repository(runtime.http, "--pr")
    statuses = [0]
    for target in targets:
        try:
            statuses.append(_keep(runtime, target, policy, scope, emit))
        except CheckError as error:
            runtime.progress.notice(f"error: {runtime.secrets.hide(error_text(error))}")
            statuses.append(2)
    return max(statuses)


def _keep(runtime: Runtime, target: Target, policy: Policy, scope: sync.Scope, emit: Callable[[str], None]) -> int:
    changes, (repair,) = sync.plan(runtime, [target], policy, scope)
    name, directory = repair.found.name, repair.draft.directory
    top = Repository(runtime.programs, directory).top()
    if top is None:
        raise CheckError(f"--pr needs a git checkout, and {directory} is in none.")
    client, repository = posts.repository(runtime.http, "--pr")
    remote = Remote(Repository(runtime.programs, top), Access(client.site, client.git_authorization))
    if remote.is_other_than(client.site, own := repository.removeprefix("/repos/")):
        raise CheckError(f"{directory} is in a checkout of another repository than GITHUB_REPOSITORY, which is {own}.")
    releases = (Path(source.path) for source in target.release if source.path)
    remote.require_committed([directory, *releases, *changes])
    remote.require_tracked(changes)
    try:
        request = PullRequest(client, repository, remote, name)
        if changes and private_files([directory, *changes, *_local_inputs(target)], runtime.programs):
            title, body = pull_request_text.private_title(name), pull_request_text.private_body(name)
            done = request.propose(Proposal(changes, title, body))
        elif changes:
            story = runtime.secrets.hide(_story(repair, policy))
            done = request.propose(Proposal(changes, pull_request_text.title(story), pull_request_text.body(story)))
        else:
            done = request.withdraw()
    except CheckError as error:
        is_read_only = isinstance(error, ForbiddenError)
        if changes:
            emit(text := public_patch(runtime, changes, top))
            is_summarised = pull_request_text.summarise(name, f"It got no pull request. {error_text(error)}", text)
            error = CheckError(f"{error}{' The patch is in the step summary.' if is_summarised else ''}")
        runtime.progress.notice(f"{'warning' if is_read_only else 'error'}: {name}: {error_text(error)}")
        return int(bool(changes)) if is_read_only else 2
    runtime.progress.notice(f"{name}: {done}")
    return 0


def public_patch(runtime: Runtime, changes: Changes, start: Path) -> str:
    """Write the patch for a log or a summary. Files that a git filter keeps private are named, and not shown."""
    private = private_files(changes, runtime.programs)
    shown = patch({path: change for path, change in changes.items() if path not in private}, start)
    if not private:
        return shown
    names = listing(sorted(os.path.relpath(path, start.resolve()) for path in private), len(private))
    return f"Not shown, because of a git filter: {names}. Run driftcheck sync --write for the whole repair.\n\n{shown}"


def _local_inputs(target: Target) -> list[Path]:
    releases = [source.path for source in target.release if source.path]
    values = [file for file in target.values.files if isinstance(file, str)]
    objects = [entry for entry in (*target.manifests, *target.stored) if is_path(entry)]
    return [Path(path) for path in (*releases, *values, *objects)]


def _story(repair: sync.Repair, policy: Policy) -> Story:
    found, upgrade = repair.found, repair.upgrade
    assert upgrade is not None and found.candidate is not None
    # The steps' commands are in the upgrade's own findings.
    told = replace(
        found.observing(findings=upgrade.findings),
        manual_steps=manual_steps(upgrade),
        upgrade_notes=upgrade_notes(upgrade),
    )
    app_versions = repair.draft.content.app_version, found.candidate.content.app_version
    return Story(judge.result(told, policy), references_of(found), drift_of(found), repair.notes, app_versions)
