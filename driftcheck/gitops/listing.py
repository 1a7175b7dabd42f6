"""`gitops --list`: prints a repository's pins, without making a connection."""

import json

from driftcheck.config.loading import Config
from driftcheck.fetcher.local import InMemorySource
from driftcheck.fetcher.staging import FileProblem
from driftcheck.gitops.changes import PinChange, without_repeats
from driftcheck.manifests.checkout import open_checkout
from driftcheck.manifests.inventory import build_inventory
from driftcheck.manifests.units import Applier, Pin
from driftcheck.model import Location
from driftcheck.report.wording import place, printable
from driftcheck.runtime.context import Runtime
from driftcheck.values import pluralize


def list_pins(runtime: Runtime, path: str, config: Config, *, as_json: bool) -> str:
    """Return the pins of the repository at `path`, as a table or as JSON."""
    checkout = open_checkout(runtime, path).with_environments(config.environments)
    inventory = build_inventory(runtime, checkout)
    pins = [pair.pin for pair in without_repeats([PinChange(None, pin) for pin in inventory.pins()])]
    problems = inventory.problems()
    if as_json:
        entries = [_build_entry(pin, checkout.with_local_path(pin.location)) for pin in pins]
        unread = [{"file": problem.file, "detail": problem.detail} for problem in problems]
        text = json.dumps({"pins": entries, "unread": unread}, indent=1, ensure_ascii=False)
        return text.replace("##[", "#\\u0023[") + "\n"
    locations = [checkout.with_local_path(pin.location) for pin in pins]
    return "".join(f"{printable(line)}\n" for line in _format_table(pins, locations, problems))


def _build_entry(pin: Pin, location: Location) -> dict[str, object]:
    """Describe one pin for the JSON list."""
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


def _format_table(pins: list[Pin], locations: list[Location], problems: list[FileProblem]) -> list[str]:
    rows = [("NAME", "VERSION", "DEPLOYER", "CLUSTER", "PINNED AT", "SOURCE")]
    rows += (
        (pin.name, _shorten(pin.version or "-"), pin.deployer.value, pin.home.cluster, place(location), pin.address)
        for pin, location in zip(pins, locations, strict=True)
    )
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    open_pins = ((pin, at) for pin, at in zip(pins, locations, strict=True) if pin.unresolved)
    unresolved = [f"Unresolved: {pin.name} ({place(at)}): {pin.unresolved}" for pin, at in open_pins]
    notes = [*dict.fromkeys(unresolved), *(f"Not read: {problem.detail}" for problem in problems)]
    total = pluralize(len(pins), "pin") + (f", {len(unresolved)} unresolved" if unresolved else "")
    return [line for block in (lines, notes) if block for line in (*block, "")] + [total]


def _shorten(version: str) -> str:
    return version if len(version) <= 24 else f"{version[:21]}..."


def find_pins(runtime: Runtime, path: str) -> list[Pin]:
    """List the pins below `path`, for `init`.

    A chart with CRDs of its own that nothing here deploys is left to `check`.
    """
    checkout = open_checkout(runtime, path)
    pins = build_inventory(runtime, checkout).pins()
    own_charts = (pin.unit for pin in pins if isinstance(pin.source, InMemorySource))
    published = {unit for unit in own_charts if unit.applier is Applier.UNKNOWN}
    return [pin for pin in pins if pin.unit not in published]
