"""Applies the config's ignores, and reports those that have expired or match nothing."""

from dataclasses import replace

from driftcheck.catalog import RULES, rule_of
from driftcheck.config.ignore import Ignore
from driftcheck.config.loading import Config
from driftcheck.engine.check_run import CheckRun
from driftcheck.inputs.findings import make_finding
from driftcheck.inputs.request import Policy, UpgradeRequest
from driftcheck.model import Finding
from driftcheck.rollout.two_charts import CRD_IN_TWO_CHARTS
from driftcheck.rules import ignores
from driftcheck.rules.rule import ChecklistSection, Violation


def apply_ignores(check_runs: list[CheckRun], policy: Policy) -> list[CheckRun]:
    """Mark the findings that an ignore covers, and add a finding for each expired or unused ignore."""
    done = list(check_runs)
    for ignore in policy.config.ignores:
        in_scope = [
            index
            for index, each in enumerate(done)
            if ignore.target in (None, each.name) and ignore.is_for_upgrade_from(each.from_version)
        ]
        matched = [index for index in in_scope if any(_applies(ignore, finding) for finding in done[index].findings)]
        first = in_scope[:1] if policy.reports_unused and not ignore.from_version else []
        if ignore.until and ignore.is_expired:
            for index in matched or first:
                expired = ignores.report_expired(ignore.scope, ignore.until, ignore.reason)
                done[index] = _add_finding(done[index], expired, ignore)
        elif matched:
            for index in matched:
                marked = tuple(_mark_ignored(ignore, each) for each in done[index].findings)
                done[index] = replace(done[index], findings=marked)
        elif first and _had_every_chance(ignore, [done[index] for index in in_scope], policy.config):
            done[first[0]] = _add_finding(done[first[0]], ignores.report_unused(ignore.scope), ignore)
    return done


def _applies(ignore: Ignore, finding: Finding) -> bool:
    # An ignore that only hides what is hidden anyway is no longer needed.
    is_shown = finding.severity != "info" or ignore.rule == finding.rule
    return is_shown and rule_of(finding).line is not ChecklistSection.IGNORES and ignore.covers(finding)


def _mark_ignored(ignore: Ignore, finding: Finding) -> Finding:
    return replace(finding, ignored=finding.ignored or ignore.reason) if _applies(ignore, finding) else finding


def _had_every_chance(ignore: Ignore, check_runs: list[CheckRun], config: Config) -> bool:
    """Tell whether this run checked all that an ignore could be for. Only then is it known to be unused."""
    if ignore.unchecked:
        return False  # Most gaps matter only beside a breaking change, so one run shows nothing.
    if ignore.version and not ignore.path:
        return False  # It says that a version may break, which most releases will not make use of.
    rule = RULES.get(ignore.rule or "")
    needs_all = ignore.target is None or rule is CRD_IN_TWO_CHARTS
    targets = [target for target in config.targets if needs_all or ignore.target == target.name]
    has_upgrade = any(isinstance(each.request, UpgradeRequest) for each in check_runs)
    is_for_upgrade = rule is not None and rule.line is ChecklistSection.UPGRADE
    may_be_for_upgrade = is_for_upgrade or any(target.previous for target in targets)
    has_all_targets = {target.name for target in targets} <= {each.name for each in check_runs}
    return has_all_targets and not any(each.error for each in check_runs) and (has_upgrade or not may_be_for_upgrade)


def _add_finding(check_run: CheckRun, violation: Violation, ignore: Ignore) -> CheckRun:
    return replace(check_run, findings=(*check_run.findings, make_finding(violation, ignore.location)))
