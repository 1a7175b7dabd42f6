"""driftcheck.toml: targets and ignores."""

from __future__ import annotations

import datetime
import fnmatch
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from driftcheck.errors import CheckError, listing, nearest
from driftcheck.fetch.files import boundary_of, read_file
from driftcheck.fetch.source import Source, parse_source
from driftcheck.model import Finding, Location
from driftcheck.values import decode
from driftcheck.versions import kube_minor

FILE_NAMES = ("driftcheck.toml", ".github/driftcheck.toml")
LIST_KEYS = ("set", "values", "manifests", "api_versions")
_TARGET_KEYS = ("name", "chart", "release", "previous", "kube_version", *LIST_KEYS)
_SCOPE_KEYS = ("target", "rule", "crd", "path")


@dataclass(frozen=True)
class Target:
    chart: Source
    """The candidate."""
    release: tuple[Source, ...] = ()
    """The references."""
    name: str | None = None
    previous: Source | None = None
    set: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    manifests: tuple[str, ...] = ()
    kube_version: str | None = None
    api_versions: tuple[str, ...] = ()
    anchor: Location | None = None

    def moved(self, relocate: Callable[[str], str]) -> Target:
        """The same target, with each path on disk passed through `relocate`."""
        return replace(
            self,
            chart=self.chart.moved(relocate),
            release=tuple(source.moved(relocate) for source in self.release),
            previous=self.previous and self.previous.moved(relocate),
            values=tuple(map(relocate, self.values)),
            manifests=tuple(path if path == "-" else relocate(path) for path in self.manifests),
        )


class Ignore(NamedTuple):
    reason: str
    target: str | None = None
    rule: str | None = None
    crd: str | None = None
    path: str | None = None
    until: datetime.date | None = None
    location: Location | None = None

    def covers(self, finding: Finding) -> bool:
        is_below = (
            self.path is None
            or finding.path == self.path
            or (bool(self.path) and finding.path.startswith((self.path.rstrip(".") + ".", self.path + "[]")))
        )
        return is_below and self.rule in (None, finding.rule) and fnmatch.fnmatchcase(finding.crd, self.crd or "*")

    @property
    def scope(self) -> str:
        return ", ".join(f"{key} {getattr(self, key)}" for key in _SCOPE_KEYS if getattr(self, key) is not None)


class Config(NamedTuple):
    targets: tuple[Target, ...] = ()
    ignores: tuple[Ignore, ...] = ()
    file: str | None = None

    def select(self, names: list[str]) -> list[Target]:
        by_name = {target.name or "": target for target in self.targets}
        if not by_name:
            lack = f"{self.file} has no [[target]]" if self.file else "There is no driftcheck.toml here"
            raise CheckError(f"{lack}. Give --release and --chart, or write a config with driftcheck init.")
        for name in names:
            if name not in by_name:
                raise CheckError(
                    f"{self.file} has no target {name!r}.{nearest(name, by_name)} It has: {listing(by_name)}."
                )
        return [by_name[name] for name in dict.fromkeys(names or by_name)]


def find_config(chosen: str | None = None) -> Config:
    """The named file, or the nearest one from here up to the top of the checkout."""
    if chosen:
        return load_config(chosen)
    here = Path.cwd().resolve()
    top = boundary_of(here)
    for directory in (parent for parent in (here, *here.parents) if parent.is_relative_to(top)):
        found = [os.path.relpath(directory / name) for name in FILE_NAMES if os.path.isfile(directory / name)]
        if len(found) > 1:
            raise CheckError(f"There are two configs, {' and '.join(found)}. Remove one, or choose with --config.")
        if found:
            return load_config(found[0])
    return Config()


def paths_start(file: str | Path) -> Path:
    """The directory that a config's relative paths start at."""
    folder = Path(file).absolute().parent
    return folder.parent if folder.name == ".github" else folder


def load_config(file: str) -> Config:
    return parse_config(file, read_file(file))


def parse_config(file: str, data: bytes) -> Config:
    import tomllib

    text = decode(data)
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise CheckError(f"{file} is not valid TOML: {error}.") from None
    start = paths_start(file)

    def relocate(path: str) -> str:
        path = os.path.expanduser(path)
        return path if os.path.isabs(path) else os.path.relpath(start / path)

    _Table(tables, Location(file), ("target", "ignore"))
    targets = [_target(table).moved(relocate) for table in _tables(tables, "target", _TARGET_KEYS, file, text)]
    names = [target.name for target in targets]
    for target in targets:
        if names.count(target.name) > 1:
            raise CheckError(f"{file} has two targets named {target.name!r}. Give each its own name.")
    entries = _tables(tables, "ignore", (*_SCOPE_KEYS, "reason", "until"), file, text)
    return Config(tuple(targets), tuple(_ignore(table, [name or "" for name in names]) for table in entries), file)


class _Table:
    """One table of the file, whose errors say where it is."""

    def __init__(self, fields: dict[str, Any], location: Location, known: tuple[str, ...]) -> None:
        self.fields, self.location = fields, location
        for key in fields:
            if key not in known:
                raise self.error(f"{key!r} is not a known key.{nearest(key, known)} The keys are: {', '.join(known)}.")

    def error(self, problem: str) -> CheckError:
        return CheckError(f"{self.location.file}{f':{self.location.line}' if self.location.line else ''}: {problem}")

    def text(self, key: str) -> str | None:
        value = self.fields.get(key)
        if value is not None and (not isinstance(value, str) or "\0" in value):
            raise self.error(f"{key} must be text. Put it in quotes.")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        value = self.fields.get(key, [])
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) and item and "\0" not in item for item in items):
            raise self.error(f'{key} must be a list of text, as in {key} = ["..."].')
        return tuple(items)


def _tables(tables: dict[str, Any], name: str, known: tuple[str, ...], file: str, text: str) -> list[_Table]:
    entries = tables.get(name, [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise CheckError(f"{file}: write each {name} under [[{name}]], with double brackets.")
    lines = (number for number, line in enumerate(text.split("\n"), 1) if re.match(rf"\s*\[\[\s*{name}\s*\]\]", line))
    return [_Table(entry, Location(file, next(lines, None), file), known) for entry in entries]


def _target(table: _Table) -> Target:
    chart, releases, previous, kube_version = (
        table.text("chart"),
        table.texts("release"),
        table.text("previous"),
        table.text("kube_version"),
    )
    if not chart or not releases:
        raise table.error("a target needs both chart and release.")
    try:
        sources = parse_source(chart), tuple(map(parse_source, releases))
        before = parse_source(previous) if previous else None
        if kube_version is not None:
            kube_minor(kube_version)
    except CheckError as error:
        raise table.error(str(error)) from None
    name = table.text("name") or sources[0].name
    if name.startswith("-") or not name.isprintable():
        raise table.error(f"{name!r} cannot be a target's name. Start it with a letter.")
    lists: dict[str, Any] = {key: table.texts(key) for key in LIST_KEYS}
    return Target(*sources, name=name, previous=before, kube_version=kube_version, anchor=table.location, **lists)


def _ignore(table: _Table, targets: list[str]) -> Ignore:
    from driftcheck.rules import RULES

    target, rule, crd, path = map(table.text, _SCOPE_KEYS)
    reason, until = (table.text("reason") or "").strip(), table.fields.get("until")
    if not reason:
        raise table.error("an ignore needs a reason.")
    if not (target or rule or path or (crd or "").strip("*")):
        raise table.error(f"an ignore needs at least one of {', '.join(_SCOPE_KEYS)}.")
    if rule is not None and rule not in RULES:
        raise table.error(f"there is no rule {rule!r}.{nearest(rule, RULES)} driftcheck explain lists them.")
    if target is not None and targets and target not in targets:
        raise table.error(f"there is no target {target!r}.{nearest(target, targets)}")
    if path and not path.startswith("."):
        raise table.error(f"a path starts with a dot, as in .{path}.")
    try:
        day = (
            None
            if until is None
            else datetime.date.fromisoformat(str(until)[:10] if isinstance(until, datetime.date) else until)
        )
    except (ValueError, TypeError):
        raise table.error("until must be a date, as in until = 2027-03-01.") from None
    return Ignore(reason, target, rule, crd, path, day, table.location)
