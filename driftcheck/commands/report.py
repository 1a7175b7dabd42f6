"""report: saved reports as one."""

import os
from pathlib import Path

from driftcheck.commands.options import Options
from driftcheck.errors import NotFoundError
from driftcheck.model import Command, Report
from driftcheck.pipeline import judge
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.request import Policy, Question
from driftcheck.report import saved
from driftcheck.runtime.files import read_file
from driftcheck.runtime.memo import Memo
from driftcheck.runtime.stdin import standard_input
from driftcheck.targets.config import load_config


def report(memo: Memo, options: Options, files: list[str]) -> Report:
    """With a config, a target that no report covers is an error: its job may have died."""
    expected = load_config(options.config).targets if options.config else ()
    reports = (
        saved.loads(file, standard_input(memo) if file == "-" else read_file(file))
        for path in files
        for file in _reports_in(path)
    )
    results = [
        judge.judged_anew(result, options.fail_on or result.fail_on) for each in reports for result in each.results
    ]
    present = {result.target for result in results}
    for target in expected:
        if target.name not in present:
            request = options.request(target, Question.DRIFT, Command.CHECK)
            missing = Examination(request, error=f"No report covers {target.name}. See the log of its job.")
            results.append(judge.result(missing, Policy()))
    places = {target.name: index for index, target in enumerate(expected)}
    return Report(tuple(sorted(results, key=lambda result: places.get(result.target, len(places)))))


def _reports_in(path: str) -> list[str]:
    """A directory stands for the JSON files at any depth in it, as downloaded artifacts lie."""
    if not os.path.isdir(path):
        return [path]
    if found := sorted(map(str, Path(path).rglob("*.json"))):
        return found
    raise NotFoundError(f"{path} holds no JSON files. Write reports with --format json.")
