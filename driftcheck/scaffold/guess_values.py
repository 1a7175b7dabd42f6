"""Guesses the values that a chart needs to render, and those that switch on each copy of its CRDs. Each is tried."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from driftcheck.config.target import ChartValues, Target
from driftcheck.errors import CheckError
from driftcheck.helm.chart_values import effective_values
from driftcheck.helm.chart_yaml import read_chart_yaml
from driftcheck.helm.switches import find_crd_switches
from driftcheck.helm.templates import ACTION, is_template
from driftcheck.inputs import fetch
from driftcheck.inputs.load import read_crd_set
from driftcheck.inputs.locate import Locator
from driftcheck.inputs.request import InstallRequest
from driftcheck.inputs.unrendered import list_unrendered_copies
from driftcheck.model import Command
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files
from driftcheck.values import decode

_MOST_SWITCHES = 8
_MOST_REQUIRED = 8
_STAND_IN = "any-value"
_VALUE = r"\.Values\.([\w.]+)"


class TrialRender(NamedTuple):
    """What a chart renders with some values."""

    crds: frozenset[str] = frozenset()
    left_out: frozenset[str] = frozenset()
    """The places of the copies of those CRDs that it did not render."""
    error: CheckError | None = None


def try_render(runtime: Runtime, target: Target) -> TrialRender:
    """Render the target's chart, once in a run. A chart that does not render has an error and no CRDs."""

    def render() -> TrialRender:
        try:
            side = fetch.fetch_candidate(runtime, InstallRequest(target, Command.LINT))
            crds = read_crd_set(side)
        except CheckError as error:
            return TrialRender(error=error)
        copies = list_unrendered_copies(side.content.unpacked_files(), crds, Locator(side.content))
        return TrialRender(frozenset(crds.placements), frozenset(copies))

    return runtime.memo.once(("trial render", target.chart, target.values.files, target.values.set), render)


def fill_required_values(runtime: Runtime, target: Target, files: Files) -> Target:
    """Give a stand-in to each value for whose lack the templates' `required` stops the render."""
    required = dict(_list_required_values(files))
    for _ in range(_MOST_REQUIRED):
        error = str(try_render(runtime, target).error or "")
        key = next((key for key, message in required.items() if message in error), None)
        if key is None:
            break
        del required[key]
        target = _with_setting(target, f"{key}={_STAND_IN}")
    return target


def switch_crds_on(runtime: Runtime, target: Target, files: Files) -> Target:
    """Add to the target's values each likely switch that makes the chart render more CRDs."""
    for switch in find_crd_switches(files)[:_MOST_SWITCHES]:
        option = _with_setting(target, switch)
        if len(try_render(runtime, option).crds) > len(try_render(runtime, target).crds):
            target = option
    return target


def switch_copies_on(runtime: Runtime, target: Target, files: Files) -> tuple[list[Target], list[str]]:
    """Return a target for each other copy of the CRDs, and the places of the copies for which no switch was found."""
    missing = try_render(runtime, target).left_out
    switches = list(dict.fromkeys(_list_copy_switches(files)))[: 2 * _MOST_SWITCHES] if missing else []
    found = [target]
    # One copy can be behind two switches, so the loop goes on through the targets that it finds.
    for start in found:
        for switch in switches:
            if not missing:
                break
            option = _with_setting(start, switch)
            trial = try_render(runtime, option)
            if trial.crds and missing - trial.left_out and trial.crds & try_render(runtime, start).crds:
                found.append(option if trial.left_out else _switch_first_copy_off(runtime, option, switches))
                missing &= trial.left_out
    return found[1:], sorted(missing)


def _switch_first_copy_off(runtime: Runtime, both: Target, switches: list[str]) -> Target:
    """Where each copy has a switch of its own, add the one that leaves the first copy out."""
    options = (_with_setting(both, switch) for switch in switches if switch.endswith("=false"))
    return next((option for option in options if try_render(runtime, option).left_out), both)


def _with_setting(target: Target, setting: str) -> Target:
    return replace(target, values=target.values.extended(ChartValues(set=(setting,))))


def _list_actions(template: bytes) -> list[str]:
    return list(map(decode, ACTION.findall(template)))


def _list_required_values(files: Files) -> Iterator[tuple[str, str]]:
    """Yield the key of each value that the chart's own templates require, with the message that its lack gives."""
    for name, data in files.items():
        for action in _list_actions(data) if name.startswith("templates/") and b"required" in data else ():
            message = re.search(r'\brequired\s+"([^"\\]+)', action)
            if message and (key := re.search(_VALUE, action[message.end() :]) or re.search(_VALUE, action)):
                yield key[1], message[1].rstrip(".!")  # An error's text gets its own full stop.


def _list_copy_switches(files: Files) -> Iterator[str]:
    """Yield the settings that may choose another copy: each changes a condition of a subchart or a CRD's template."""
    values = effective_values(files)
    keys = [
        dependency["condition"].partition(",")[0].strip()
        for dependency in read_chart_yaml(files).dependencies
        if "condition" in dependency and "crd" in " ".join(dependency.values()).lower()
    ]
    choices: list[str] = []
    for name, data in files.items():
        has_crds = b"kind: CustomResourceDefinition" in data or b".Files" in data
        prefix = "".join(f"{chart}." for chart in re.findall(r"charts/([^/]+)/", name))
        for action in _list_actions(data) if is_template(name) and has_crds else ():
            if re.match(r"\{\{-?\s*(else\s+)?if\b", action):
                keys += (prefix + key for key in re.findall(_VALUE, action))
                choices += (f"{prefix}{key}={text}" for key, text in re.findall(rf'{_VALUE}\s+"([\w.-]+)"', action))
    yield from choices
    yield from (f"{key}=true" for key in keys if values.get(key, "false") == "false")
    yield from (f"{key}=false" for key in keys if values.get(key) == "true")
    yield from find_crd_switches(files)
