"""gitops --list: the pins, found without a connection."""

import json

from driftcheck.model import Location
from driftcheck.report.wording import place, plain
from driftcheck.runtime.context import Runtime
from driftcheck.sources.local import InMemory
from driftcheck.sources.staging import Problem
from driftcheck.targets.pins.changes import Pair, without_repeats
from driftcheck.targets.pins.checkout import checkout_at
from driftcheck.targets.pins.inventory import inventory_of
from driftcheck.targets.pins.units import Applier, Pin
from driftcheck.values import count


def listed(runtime: Runtime, path: str, *, as_json: bool) -> str:
    checkout = checkout_at(runtime, path)
    inventory = inventory_of(runtime, checkout)
    pins = [pair.pin for pair in without_repeats([Pair(None, pin) for pin in inventory.pins()])]
    problems = inventory.problems()
    if as_json:
        entries = [_entry(pin, checkout.located(pin.location)) for pin in pins]
        unread = [{"file": problem.file, "detail": problem.detail} for problem in problems]
        text = json.dumps({"pins": entries, "unread": unread}, indent=1, ensure_ascii=False)
        return text.replace("##[", "#\\u0023[") + "\n"
    return "".join(
        f"{plain(line)}\n" for line in _lines(pins, [checkout.located(pin.location) for pin in pins], problems)
    )


def _entry(pin: Pin, location: Location) -> dict[str, object]:
    return {
        "name": pin.name,
        "source": pin.address or None,
        "version": pin.version,
        "deployer": pin.deployer.value,
        "location": vars(location),
        "unresolved": pin.unresolved,
        "namespace": pin.release.namespace or None,
        "cluster": pin.home.cluster or None,
    }


def _lines(pins: list[Pin], locations: list[Location], problems: list[Problem]) -> list[str]:
    rows = [("NAME", "VERSION", "DEPLOYER", "CLUSTER", "PINNED AT", "SOURCE")]
    rows += (
        (pin.name, _short(pin.version or "-"), pin.deployer.value, pin.home.cluster, place(location), pin.address)
        for pin, location in zip(pins, locations, strict=True)
    )
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    unresolved = [
        f"Unresolved: {pin.name} ({place(at)}): {pin.unresolved}"
        for pin, at in zip(pins, locations, strict=True)
        if pin.unresolved
    ]
    notes = [*dict.fromkeys(unresolved), *(f"Not read: {problem.detail}" for problem in problems)]
    total = count(len(pins), "pin") + (f", {len(unresolved)} unresolved" if unresolved else "")
    return [line for block in (lines, notes) if block for line in (*block, "")] + [total]


def _short(version: str) -> str:
    return version if len(version) <= 24 else f"{version[:21]}..."


def pin_names(runtime: Runtime, path: str) -> list[str]:
    """For a command that only offers gitops. A chart with CRDs of its own, which nothing here deploys, is for check."""
    checkout = checkout_at(runtime, path)
    pins = inventory_of(runtime, checkout).pins()
    published = {pin.unit for pin in pins if isinstance(pin.source, InMemory) and pin.unit.applier is Applier.UNKNOWN}
    return [pin.name for pin in pins if pin.unit not in published]
