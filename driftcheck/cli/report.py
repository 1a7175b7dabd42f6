"""The `report` command: merges saved JSON reports into one."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

from driftcheck.cli import flags
from driftcheck.cli.console import run_and_report
from driftcheck.cli.flags import VERDICT, argument, option
from driftcheck.config.loading import load_config
from driftcheck.engine import judge
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.options import CheckOptions
from driftcheck.errors import NotFoundError
from driftcheck.inputs.request import DriftRequest, Policy
from driftcheck.model import Command, Report
from driftcheck.report import json_report
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import read_file
from driftcheck.runtime.stdin import read_stdin


def run(
    files: Annotated[
        list[str], argument("FILE...", "Read these reports saved with --format json, or directories of them.")
    ],
    report: flags.ReportFlags,
    posting: flags.CommentFlags,
    config: Annotated[
        str | None,
        option("--config FILE", VERDICT, "Count each target of this config that no report covers as an error."),
    ] = None,
    fail_on: flags.Threshold = None,
    issue: flags.Issue = False,
) -> int:
    """Merge saved JSON reports, show them in any format, and exit as the check did."""
    options = flags.build_options(config=config, fail_on=fail_on)
    return run_and_report(Command.CHECK, partial(merge_reports, files=files), options, report, posting, issue=issue)


def merge_reports(runtime: Runtime, options: CheckOptions, files: list[str]) -> Report:
    """Read saved reports as one.

    With a config, a target that no report covers is an error, since its job may have died.
    """
    expected = load_config(options.config).targets if options.config else ()
    reports = (
        json_report.loads(file, read_stdin(runtime.memo) if file == "-" else read_file(file))
        for path in files
        for file in _find_reports(path)
    )
    results = [judge.rejudge(result, options.fail_on or result.fail_on) for each in reports for result in each.results]
    present = {result.target for result in results}
    for target in expected:
        if target.name not in present:
            request = options.build_request(DriftRequest, target, Command.CHECK)
            missing = CheckRun(request, error=f"No report covers {target.name}. See the log of its job.")
            results.append(judge.build_result(missing, Policy()))
    places = {target.name: index for index, target in enumerate(expected)}
    return Report(tuple(sorted(results, key=lambda result: places.get(result.target, len(places)))))


def _find_reports(path: str) -> list[str]:
    """List the reports at a path. A directory stands for the JSON files at any depth, as downloaded artifacts lie."""
    if not os.path.isdir(path):
        return [path]
    if found := sorted(map(str, Path(path).rglob("*.json"))):
        return found
    raise NotFoundError(f"{path} holds no JSON files. Write reports with --format json.")
