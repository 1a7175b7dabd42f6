"""The `report` command: merges saved JSON reports into one."""

import os
from pathlib import Path

from driftcheck.config.loading import load_config
from driftcheck.engine import judge
from driftcheck.engine.check_run import CheckRun
from driftcheck.engine.options import CheckOptions
from driftcheck.errors import NotFoundError
from driftcheck.inputs.request import CheckKind, Policy
from driftcheck.model import Command, Report
from driftcheck.report import json_report
from driftcheck.runtime.files import read_file
from driftcheck.runtime.memo import Memo
from driftcheck.runtime.stdin import read_stdin


def merge_reports(memo: Memo, options: CheckOptions, files: list[str]) -> Report:
    """Read saved reports as one.

    With a config, a target that no report covers is an error, since its job may have died.
    """
    expected = load_config(options.config).targets if options.config else ()
    reports = (
        json_report.loads(file, read_stdin(memo) if file == "-" else read_file(file))
        for path in files
        for file in _find_reports(path)
    )
    results = [judge.rejudge(result, options.fail_on or result.fail_on) for each in reports for result in each.results]
    present = {result.target for result in results}
    for target in expected:
        if target.name not in present:
            request = options.build_request(target, CheckKind.DRIFT, Command.CHECK)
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
