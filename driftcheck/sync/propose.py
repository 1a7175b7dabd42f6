"""`sync --pr`: proposes each target's repair as a pull request."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from driftcheck.config.target import Target
from driftcheck.engine import judge
from driftcheck.engine.upgrade_notes import describe_references, write_manual_steps, write_upgrade_notes
from driftcheck.errors import CheckError
from driftcheck.inputs.request import Policy
from driftcheck.publish import posts
from driftcheck.runtime.access import Access
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.git import Repository
from driftcheck.runtime.github import ForbiddenError
from driftcheck.runtime.private_files import private_files, public_patch
from driftcheck.sync import plan, pull_request_text
from driftcheck.sync.checks import select_drift
from driftcheck.sync.git_remote import Remote
from driftcheck.sync.pull_request import Proposal, PullRequest
from driftcheck.sync.pull_request_text import RepairSummary


def keep_pull_requests(
    runtime: Runtime, targets: list[Target], policy: Policy, scope: plan.SyncScope, emit: Callable[[str], None]
) -> int:
    """Open, update or close each target's pull request.

    Return the exit status: 1 if a repair was left as a patch, 2 if a target failed.
    """
    posts.connect_to_repository(runtime.http, "--pr")
    statuses = [0]
    for target in targets:
        try:
            statuses.append(_keep_pull_request(runtime, target, policy, scope, emit))
        except CheckError as error:
            runtime.progress.notice(f"error: {runtime.secrets.hide(error_text(error))}")
            statuses.append(2)
    return max(statuses)


def _keep_pull_request(
    runtime: Runtime, target: Target, policy: Policy, scope: plan.SyncScope, emit: Callable[[str], None]
) -> int:
    changes, (repair,) = plan.plan_sync(runtime, [target], policy, scope)
    name, directory = repair.drift.name, repair.draft.directory
    top = Repository(runtime.programs, directory).top()
    if top is None:
        raise CheckError(f"--pr needs a git checkout, and {directory} is in none.")
    client, repository = posts.connect_to_repository(runtime.http, "--pr")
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
            story = runtime.secrets.hide(_describe_repair(repair, policy))
            done = request.propose(
                Proposal(changes, pull_request_text.format_title(story), pull_request_text.format_body(story))
            )
        else:
            done = request.withdraw()
    except CheckError as error:
        is_read_only = isinstance(error, ForbiddenError)
        if changes:
            emit(text := public_patch(runtime.programs, changes, top))
            is_summarised = pull_request_text.write_patch_summary(
                name, f"It got no pull request. {error_text(error)}", text
            )
            error = CheckError(f"{error}{' The patch is in the step summary.' if is_summarised else ''}")
        runtime.progress.notice(f"{'warning' if is_read_only else 'error'}: {name}: {error_text(error)}")
        return int(bool(changes)) if is_read_only else 2
    runtime.progress.notice(f"{name}: {done}")
    return 0


def _local_inputs(target: Target) -> list[Path]:
    releases = [source.path for source in target.release if source.path]
    values = [file for file in target.values.files if isinstance(file, str)]
    objects = [path for path in (*target.manifests.paths, *target.stored.paths) if path != "-"]
    return [Path(path) for path in (*releases, *values, *objects)]


def _describe_repair(repair: plan.Repair, policy: Policy) -> RepairSummary:
    """Gather what a repair's pull request says."""
    found, upgrade = repair.drift, repair.upgrade
    assert upgrade is not None and found.candidate is not None
    told = replace(
        found,
        findings=upgrade.findings,
        steps=write_manual_steps(upgrade),
        upgrade_notes=write_upgrade_notes(upgrade),
    )
    app_versions = repair.draft.content.app_version, found.candidate.content.app_version
    return RepairSummary(
        judge.build_result(told, policy), describe_references(found), select_drift(found), repair.notes, app_versions
    )
