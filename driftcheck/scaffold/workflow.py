"""Writes the GitHub workflow, with the jobs that a repository needs."""

import json
import os
import re
from importlib import resources
from pathlib import Path

from driftcheck.config.loading import FILE_NAMES, Config
from driftcheck.config.target import Target
from driftcheck.fetcher import placeholders

ACTION_PLACEHOLDER = "OWNER/driftcheck@REF"
WORKFLOW_PATH = Path(".github", "workflows", "driftcheck.yml")


def plan_workflow(config: Config, action: str, *, has_pins: bool) -> tuple[str | None, list[str]]:
    """Return the workflow's text, or None if no job is left to write, and what to tell the user about it."""
    mendable = [target for target in config.targets if target.release and os.path.isdir(target.chart.path or "")]
    has_charts = bool(config.targets) or not (has_pins or config.environments)
    needs = {"pull-request": has_charts, "release": has_charts, "schedule": has_charts}
    needs |= {"sync": bool(mendable), "gitops": has_pins}
    # A job that has a file of its own would otherwise run twice.
    kept = {job: path for job in needs if (path := WORKFLOW_PATH.with_stem(f"driftcheck-{job}")).exists()}
    jobs = [job for job, is_needed in needs.items() if is_needed and job not in kept]
    messages = [f"Kept {path}." for path in kept.values()]
    if not jobs:
        return None, messages
    text = _select_jobs(jobs)
    if not all(map(_follows_app_version, config.targets)):
        text = re.sub(r" *app-version: .*\n", "", text)
    if config.file and Path(config.file).as_posix() not in FILE_NAMES:
        step = f"{ACTION_PLACEHOLDER}\n        with:\n"
        text = text.replace(step, f"{step}          config: {json.dumps(Path(config.file).as_posix())}\n")
    if action == ACTION_PLACEHOLDER:
        messages.append(f"In the workflow, replace {action} with the repository and ref that driftcheck is at.")
    return text.replace(ACTION_PLACEHOLDER, action), messages


def _select_jobs(jobs: list[str]) -> str:
    """Return the template with only these jobs. It is cut as text, which keeps its comments."""
    template = resources.files("driftcheck.scaffold").joinpath("workflows", WORKFLOW_PATH.name).read_text()
    head, _, body = template.partition("jobs:\n")
    if not {"schedule", "sync"} & set(jobs):
        head = re.sub(r"  schedule:\n.*\n", "", head)
    blocks = (block for block in body.rstrip().split("\n\n") if block.partition(":")[0].strip() in jobs)
    return head + "jobs:\n" + "\n\n".join(blocks) + "\n"


def _follows_app_version(target: Target) -> bool:
    """Tell whether the release is another project's, so that a new appVersion is all it takes to move to a new one."""
    if not target.release:
        return False
    release = target.release[0]
    is_matched = release.has_versions and (not release.version or placeholders.names_app_version(release.version))
    return is_matched and target.upstream_changes == "note"
