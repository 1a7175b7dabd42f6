"""`sync --pr`: proposes each target's repair as a pull request."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from driftcheck.config.loading import base_directory
from driftcheck.config.target import Target
from driftcheck.engine import judge
from driftcheck.engine.upgrade_notes import describe_references, write_manual_steps, write_upgrade_notes
from driftcheck.errors import CheckError
from driftcheck.fetcher.local import InMemorySource
from driftcheck.helm.chart_yaml import read_chart_yaml
from driftcheck.inputs.request import Policy
from driftcheck.publish import posts
from driftcheck.runtime.access import Access
from driftcheck.runtime.changes import FileChanges
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.runtime.git import Repository
from driftcheck.runtime.github import ForbiddenError
from driftcheck.runtime.private_files import private_files, public_patch
from driftcheck.sync import plan, pull_request_text
from driftcheck.sync.checks import require_passing
from driftcheck.sync.git_remote import CommitDraft, Remote
from driftcheck.sync.git_staging import CommandEdits
from driftcheck.sync.pull_request import Proposal, PullRequest
from driftcheck.sync.pull_request_text import RepairSummary
from driftcheck.sync.repair import Repair
from driftcheck.sync.trial_checkout import try_commands


def keep_pull_requests(
    runtime: Runtime, targets: list[Target], policy: Policy, scope: plan.SyncScope, emit: Callable[[str], None]
) -> int:
    """Open, update or close each target's pull request.

    Return the exit status: 1 if a repair was left as a patch, 2 if a target failed.
    """
    posts.connect_to_repository(runtime.http, "--pr")  # Without a token, no target is worth planning.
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
    checkout = Repository(runtime.programs, top)
    remote = Remote(checkout, Access(client.site, client.git_authorization))
    if remote.is_other_than(client.site, own := repository.removeprefix("/repos/")):
        raise CheckError(f"{directory} is in a checkout of another repository than GITHUB_REPOSITORY, which is {own}.")
    releases = (Path(source.path) for source in target.release if source.path)
    remote.require_committed([directory, *releases, *changes])
    remote.require_tracked(changes)
    edits = _run_after_sync(runtime, checkout, repair, changes, policy) if changes else {}
    try:
        request = PullRequest(client, repository, remote, name)
        if changes:
            inputs = [directory, *changes, *(top / file for file in edits), *_local_inputs(target)]
            is_private = bool(private_files(inputs, runtime.programs))
            done = request.propose(_build_proposal(runtime, repair, changes, edits, policy, is_private=is_private))
        else:
            done = request.withdraw()
    except CheckError as error:
        is_read_only = isinstance(error, ForbiddenError)
        if changes:
            emit(text := public_patch(runtime.programs, changes, top))
            if edits:
                error = CheckError(f"{error} The patch lacks what after_sync changes; sync --write does it all.")
            why = f"It got no pull request. {error_text(error)}"
            is_summarised = pull_request_text.write_patch_summary(name, why, text)
            error = CheckError(f"{error}{' The patch is in the step summary.' if is_summarised else ''}")
        runtime.progress.notice(f"{'warning' if is_read_only else 'error'}: {name}: {error_text(error)}")
        return int(bool(changes)) if is_read_only else 2
    runtime.progress.notice(f"{name}: {done}")
    if repair.missing_rules and not changes:
        runtime.progress.notice(f"note: {name}: its roles or webhooks lack rules. Run driftcheck sync to see them.")
    return 0


def _run_after_sync(
    runtime: Runtime, checkout: Repository, repair: Repair, changes: FileChanges, policy: Policy
) -> CommandEdits:
    """Run the target's commands in a copy of the checkout, and check the chart again if they changed it."""
    if not repair.target.after_sync:
        return {}
    assert policy.config.file is not None
    try:
        edits = try_commands(runtime, checkout, changes, repair.target.after_sync, base_directory(policy.config.file))
        beside_docs = {name: file for name, file in edits.items() if not name.endswith(".md")}
        written = {checkout.directory / name: file.data if file else None for name, file in beside_docs.items()}
        files = repair.draft.overlay(written)
        if files != repair.draft.files:
            require_passing(runtime, repair.drift, InMemorySource(str(repair.draft.on_disk), files=files), policy)
    except CheckError as error:
        raise CheckError(f"{repair.drift.name}: {error} Nothing was pushed.") from None
    return edits


def _build_proposal(
    runtime: Runtime, repair: Repair, changes: FileChanges, edits: CommandEdits, policy: Policy, *, is_private: bool
) -> Proposal:
    """Write the commit's subject and the pull request's body, as the config asks."""
    story, settings = runtime.secrets.hide(_describe_repair(repair, policy)), policy.config.pull_request
    title = pull_request_text.format_title(story, settings.title, is_private=is_private)
    body = pull_request_text.private_body(repair.drift.name) if is_private else pull_request_text.format_body(story)
    shaping = tuple(filter(None, (repair.target.after_sync, *settings)))
    return Proposal(CommitDraft(changes, title, edits, settings.signoff, shaping), body, settings.labels)


def _local_inputs(target: Target) -> list[Path]:
    releases = [source.path for source in target.release if source.path]
    values = [file for file in target.values.files if isinstance(file, str)]
    objects = [path for path in (*target.manifests.paths, *target.stored.paths) if path != "-"]
    return [Path(path) for path in (*releases, *values, *objects)]


def _describe_repair(repair: Repair, policy: Policy) -> RepairSummary:
    """Gather what a repair's pull request says."""
    found, upgrade = repair.drift, repair.upgrade
    assert upgrade is not None and found.candidate is not None
    steps, notes = write_manual_steps(upgrade), write_upgrade_notes(upgrade)
    told = replace(found, findings=upgrade.findings, steps=steps, upgrade_notes=notes)
    release_versions = {side.side.version for side in found.references}
    return RepairSummary(
        result=judge.build_result(told, policy),
        release=describe_references(found),
        release_version=release_versions.pop() if len(release_versions) == 1 else None,
        mended=repair.mended,
        notes=repair.notes,
        missing_rules=repair.missing_rules,
        app_versions=(repair.draft.content.app_version, found.candidate.content.app_version),
        chart_versions=(repair.draft.content.label, read_chart_yaml(repair.draft.files).version),
    )
