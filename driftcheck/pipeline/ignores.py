"""Ignores: applied, and themselves checked."""

import datetime
from dataclasses import replace

from driftcheck.model import Finding
from driftcheck.pipeline.examination import Examination
from driftcheck.pipeline.findings import finding_of
from driftcheck.pipeline.request import Policy, Question
from driftcheck.rules import ignores
from driftcheck.rules.registry import RULES, rule_of
from driftcheck.rules.rule import Claim, Line
from driftcheck.rules.targets import CRD_IN_TWO_CHARTS
from driftcheck.targets.config import Config
from driftcheck.targets.ignore import Ignore


def apply_ignores(examinations: list[Examination], policy: Policy) -> list[Examination]:
    today = datetime.datetime.now(datetime.UTC).date()
    done = list(examinations)
    for ignore in policy.config.ignores:
        in_scope = [index for index, each in enumerate(done) if ignore.target in (None, each.name)]
        matched = [index for index in in_scope if any(_applies(ignore, finding) for finding in done[index].findings)]
        first = in_scope[:1] if policy.reports_unused else []
        if ignore.until and ignore.until < today:
            for index in matched or first:
                done[index] = _adding(done[index], ignores.expired(ignore.scope, ignore.until, ignore.reason), ignore)
        elif matched:
            for index in matched:
                done[index] = done[index].observing(
                    findings=tuple(_marked(ignore, each) for each in done[index].findings)
                )
        elif first and _had_every_chance(ignore, [done[index] for index in in_scope], policy.config):
            done[first[0]] = _adding(done[first[0]], ignores.unused(ignore.scope), ignore)
    return done


def _applies(ignore: Ignore, finding: Finding) -> bool:
    # An ignore that only hides what is hidden anyway is no longer needed.
    is_shown = finding.severity != "info" or ignore.rule == finding.rule
    return is_shown and rule_of(finding).line is not Line.IGNORES and ignore.covers(finding)


def _marked(ignore: Ignore, finding: Finding) -> Finding:
    return replace(finding, ignored=finding.ignored or ignore.reason) if _applies(ignore, finding) else finding


def _had_every_chance(ignore: Ignore, examinations: list[Examination], config: Config) -> bool:
    """An ignore is unused only if all that it could be for was checked in this run."""
    needs_all = ignore.target is None or ignore.rule == CRD_IN_TWO_CHARTS.id
    targets = [target for target in config.targets if needs_all or ignore.target == target.name]
    has_upgrade = any(each.request.question is Question.UPGRADE for each in examinations)
    is_for_upgrade = ignore.rule is not None and RULES[ignore.rule].line is Line.UPGRADE
    may_be_for_upgrade = is_for_upgrade or any(target.previous for target in targets)
    has_all_targets = {target.name for target in targets} <= {each.name for each in examinations}
    return has_all_targets and not any(each.error for each in examinations) and (has_upgrade or not may_be_for_upgrade)


def _adding(examination: Examination, claim: Claim, ignore: Ignore) -> Examination:
    return examination.observing(findings=(*examination.findings, finding_of(claim, ignore.location)))
