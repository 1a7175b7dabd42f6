"""The text of driftcheck.toml to its targets and ignores."""

import datetime
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar, get_args

import msgspec

from driftcheck.errors import CheckError, nearest
from driftcheck.model import Deployer, Location, UpstreamChanges
from driftcheck.sources.kinds import parse_source
from driftcheck.targets.ignore import SCOPE_KEYS, Ignore
from driftcheck.targets.target import Target, Values
from driftcheck.values import decode
from driftcheck.versions import kube_minor

Text = Annotated[str, msgspec.Meta(pattern=r"\A[^\0]*\Z")]
_Item = Annotated[str, msgspec.Meta(pattern=r"\A[^\0]+\Z")]
Texts = _Item | tuple[_Item, ...]
Choice = TypeVar("Choice", bound=str)
Table = TypeVar("Table", bound=msgspec.Struct)


class _TargetTable(msgspec.Struct):
    name: Text = ""
    chart: Text = ""
    release: Texts = ()
    previous: Text = ""
    kube_version: Text | None = None
    set: Texts = ()
    values: Texts = ()
    manifests: Texts = ()
    stored: Texts = ()
    api_versions: Texts = ()
    deployer: Text = Deployer.HELM
    namespace: Text | None = None
    release_name: Text | None = None
    upstream_changes: Text = "fail"


class _IgnoreTable(msgspec.Struct):
    target: Text | None = None
    rule: Text | None = None
    crd: Text | None = None
    path: Text | None = None
    reason: Text = ""
    until: Any = None


class _File(msgspec.Struct):
    target: Any = ()
    ignore: Any = ()


def parse_tables(file: str, data: bytes) -> tuple[list[Target], list[Ignore]]:
    """Paths are as they are written."""
    text = decode(data)
    try:
        parsed = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise CheckError(f"{file} is not valid TOML: {error}.") from None
    with _at(Location(file)):
        top = _converted(parsed, _File)
    targets, ignores = [], []
    for table, location in _tables(top.target, "target", file, text):
        with _at(location):
            targets.append(_target(_converted(table, _TargetTable), location))
    names = [target.name or "" for target in targets]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise CheckError(f"{file} has two targets named {repeated[0]!r}. Give each its own name.")
    for table, location in _tables(top.ignore, "ignore", file, text):
        with _at(location):
            ignores.append(_ignore(_converted(table, _IgnoreTable), names, location))
    return targets, ignores


@contextmanager
def _at(location: Location) -> Iterator[None]:
    try:
        yield
    except CheckError as error:
        raise CheckError(f"{location.file}{f':{location.line}' if location.line else ''}: {error}") from None


def _tables(entries: Any, name: str, file: str, text: str) -> list[tuple[dict[str, Any], Location]]:
    try:
        tables = msgspec.convert(entries, list[dict[str, Any]])
    except msgspec.ValidationError:
        raise CheckError(f"{file}: write each {name} under [[{name}]], with double brackets.") from None
    lines = (number for number, line in enumerate(text.split("\n"), 1) if re.match(rf"\s*\[\[\s*{name}\s*\]\]", line))
    return [(table, Location(file, next(lines, None), file)) for table in tables]


def _converted(table: dict[str, Any], kind: type[Table]) -> Table:
    known = kind.__struct_fields__
    for key in table:
        if key not in known:
            raise CheckError(f"{key!r} is not a known key.{nearest(key, known)} The keys are: {', '.join(known)}.")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        key = re.findall(r"\$\.(\w+)", str(error))[-1]
        is_list = kind.__annotations__[key] == Texts
        wanted = f'a list of text, as in {key} = ["..."]' if is_list else "text. Put it in quotes"
        raise CheckError(f"{key} must be {wanted}.") from None


def _listed(texts: Texts) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else texts


def _one_of(key: str, text: str, choices: tuple[Choice, ...]) -> Choice:
    for choice in choices:
        if choice == text:
            return choice
    raise CheckError(f"{key} cannot be {text!r}. Use one of {', '.join(choices)}.")


def _target(table: _TargetTable, location: Location) -> Target:
    if not table.chart or not table.release:
        raise CheckError("a target needs both chart and release.")
    if table.kube_version is not None:
        kube_minor(table.kube_version)
    chart = parse_source(table.chart)
    name = table.name or chart.name
    if name.startswith("-") or not name.isprintable():
        raise CheckError(f"{name!r} cannot be a target's name. Start it with a letter.")
    return Target(
        chart,
        tuple(map(parse_source, _listed(table.release))),
        name,
        previous=parse_source(table.previous) if table.previous else None,
        values=Values(_listed(table.values), _listed(table.set)),
        manifests=_listed(table.manifests),
        kube_version=table.kube_version,
        api_versions=_listed(table.api_versions),
        stored=_listed(table.stored),
        deployer=_one_of("deployer", table.deployer, tuple(Deployer)),
        namespace=table.namespace,
        release_name=table.release_name,
        upstream_changes=_one_of("upstream_changes", table.upstream_changes, get_args(UpstreamChanges)),
        anchor=location,
    )


def _ignore(table: _IgnoreTable, targets: list[str], location: Location) -> Ignore:
    from driftcheck.rules.registry import RULES

    if not table.reason.strip():
        raise CheckError("an ignore needs a reason.")
    if not (table.target or table.rule or table.path or (table.crd or "").strip("*")):
        raise CheckError(f"an ignore needs at least one of {', '.join(SCOPE_KEYS)}.")
    if table.rule is not None and table.rule not in RULES:
        raise CheckError(f"there is no rule {table.rule!r}.{nearest(table.rule, RULES)} driftcheck explain lists them.")
    if table.target is not None and targets and table.target not in targets:
        raise CheckError(f"there is no target {table.target!r}.{nearest(table.target, targets)}")
    if table.path and not table.path.startswith("."):
        raise CheckError(f"a path starts with a dot, as in .{table.path}.")
    return Ignore(table.reason.strip(), table.target, table.rule, table.crd, table.path, _day(table.until), location)


def _day(until: Any) -> datetime.date | None:
    """TOML has dates, times of a day, and text that may hold a date."""
    try:
        text = str(until)[:10] if isinstance(until, datetime.date) else until
        return None if text is None else datetime.date.fromisoformat(text)
    except (ValueError, TypeError):
        raise CheckError("until must be a date, as in until = 2027-03-01.") from None
