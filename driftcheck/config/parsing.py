"""Parse and validate the text of driftcheck.toml."""

import datetime
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar, get_args

import msgspec

from driftcheck.config.environment import Environment
from driftcheck.config.ignore import SCOPE_KEYS, Ignore
from driftcheck.config.pull_request import TITLE_PLACEHOLDERS, PullRequestSettings
from driftcheck.config.target import Bump, ChartValues, ObjectSources, Target
from driftcheck.errors import CheckError, did_you_mean
from driftcheck.fetcher.kinds import parse_source
from driftcheck.model import Deployer, Location, UpstreamChanges
from driftcheck.runtime.access import require_encoded_credentials, url_origin, without_user
from driftcheck.runtime.mirrors import Mirror
from driftcheck.values import decode
from driftcheck.versions import parse_kube_version

_String = Annotated[str, msgspec.Meta(pattern=r"\A[^\0]*\Z")]
_Item = Annotated[str, msgspec.Meta(pattern=r"\A[^\0]+\Z")]
_Strings = _Item | tuple[_Item, ...]
_Commands = tuple[Annotated[tuple[_String, ...], msgspec.Meta(min_length=1)], ...]
Choice = TypeVar("Choice", bound=str)
Table = TypeVar("Table", bound=msgspec.Struct)


class _TargetTable(msgspec.Struct):
    """The keys of a [[target]] table."""

    name: _String = ""
    chart: _String = ""
    release: _Strings | None = None
    previous: _String = ""
    kube_version: _String | None = None
    set: _Strings = ()
    values: _Strings = ()
    manifests: _Strings = ()
    stored: _Strings = ()
    api_versions: _Strings = ()
    deployer: _String = Deployer.HELM
    namespace: _String | None = None
    release_name: _String | None = None
    upstream_changes: _String = "fail"
    bump: _String | None = None
    after_sync: _Commands = ()


class _IgnoreTable(msgspec.Struct):
    """The keys of an [[ignore]] table."""

    target: _String | None = None
    rule: _String | None = None
    crd: _String | None = None
    version: _String | None = None
    path: _String | None = None
    from_version: _String | None = None
    unchecked: _String | None = None
    reason: _String = ""
    until: Any = None


class _MirrorTable(msgspec.Struct, rename={"original": "from"}):
    """The keys of a [[mirror]] table."""

    original: _String = ""
    to: _String = ""


class _EnvironmentTable(msgspec.Struct):
    """The keys of an [[environment]] table."""

    name: _String = ""
    root: _String = "."
    values: _Strings = ()
    deployer: _String | None = None
    kube_version: _String = ""
    helm: Any = None


class _PullRequestTable(msgspec.Struct):
    """The keys of the [pull_request] table."""

    title: _String | None = None
    labels: _Strings = ()
    signoff: bool = False


class _TopTable(msgspec.Struct):
    """The keys at the top of the file."""

    target: Any = ()
    ignore: Any = ()
    mirror: Any = ()
    environment: Any = ()
    pull_request: Any = None


def parse_tables(
    file: str, data: bytes
) -> tuple[list[Target], list[Ignore], list[Mirror], list[Environment], PullRequestSettings]:
    """Parse a config into its tables. Paths stay as they are written."""
    text = decode(data)
    try:
        parsed = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise CheckError(f"{file} is not valid TOML: {error}.") from None
    with _errors_at(Location(file)):
        top = _convert_table(parsed, _TopTable)
    targets, ignores = [], []
    for table, location in _locate_tables(top.target, "target", file, text):
        with _errors_at(location):
            targets.append(_build_target(_convert_table(table, _TargetTable), location))
    names = [target.name or "" for target in targets]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise CheckError(f"{file} has two targets named {repeated[0]!r}. Give each its own name.")
    for table, location in _locate_tables(top.ignore, "ignore", file, text):
        with _errors_at(location):
            ignores.append(_build_ignore(_convert_table(table, _IgnoreTable), names, location))
    mirrors = []
    for table, location in _locate_tables(top.mirror, "mirror", file, text):
        with _errors_at(location):
            mirrors.append(_build_mirror(_convert_table(table, _MirrorTable)))
    environments: list[Environment] = []
    for table, location in _locate_tables(top.environment, "environment", file, text):
        with _errors_at(location):
            environments.append(_build_environment(_convert_table(table, _EnvironmentTable), environments))
    with _errors_at(Location(file)):
        pull_request = _build_pull_request({} if top.pull_request is None else top.pull_request)
    return targets, ignores, mirrors, environments, pull_request


@contextmanager
def _errors_at(location: Location) -> Iterator[None]:
    """Put the file and line before the message of any CheckError that is raised inside."""
    try:
        yield
    except CheckError as error:
        raise CheckError(f"{location.file}{f':{location.line}' if location.line else ''}: {error}") from None


def _locate_tables(entries: Any, name: str, file: str, text: str) -> list[tuple[dict[str, Any], Location]]:
    """Return each [[name]] table with the location of its header."""
    try:
        tables = msgspec.convert(entries, list[dict[str, Any]])
    except msgspec.ValidationError:
        raise CheckError(f"{file}: write each {name} under [[{name}]], with double brackets.") from None
    lines = (number for number, line in enumerate(text.split("\n"), 1) if re.match(rf"\s*\[\[\s*{name}\s*\]\]", line))
    return [(table, Location(file, next(lines, None), file)) for table in tables]


def _convert_table(table: dict[str, Any], kind: type[Table]) -> Table:
    """Convert a table to its struct, with a plain error for an unknown key or a wrong type."""
    known = kind.__struct_encode_fields__
    for key in table:
        if key not in known:
            raise CheckError(f"{key!r} is not a known key.{did_you_mean(key, known)} The keys are: {', '.join(known)}.")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        key = re.findall(r"\$\.(\w+)", str(error))[-1]
        forms: dict[object, str] = {
            **dict.fromkeys((_Strings, _Strings | None), f'a list of text, as in {key} = ["..."]'),
            _Commands: f'a list of commands, each a list of words, as in {key} = [["make", "docs"]]',
            bool: "true or false, without quotes",
        }
        wanted = forms.get(kind.__annotations__.get(key), "text. Put it in quotes")
        raise CheckError(f"{key} must be {wanted}.") from None


def _as_tuple(texts: _Strings) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else texts


def _require_one_of(key: str, text: str, choices: tuple[Choice, ...]) -> Choice:
    for choice in choices:
        if choice == text:
            return choice
    raise CheckError(f"{key} cannot be {text!r}. Use one of {', '.join(choices)}.")


def _build_target(table: _TargetTable, location: Location) -> Target:
    if not table.chart or table.release is None:
        raise CheckError("a target needs both chart and release.")
    if table.kube_version is not None:
        parse_kube_version(table.kube_version)
    chart = parse_source(table.chart)
    name = table.name or chart.name
    if name.startswith("-") or not name.isprintable():
        raise CheckError(f"{name!r} cannot be a target's name. Start it with a letter.")
    return Target(
        chart,
        tuple(map(parse_source, _as_tuple(table.release))),
        name=name,
        previous=parse_source(table.previous) if table.previous else None,
        values=ChartValues(_as_tuple(table.values), _as_tuple(table.set)),
        manifests=ObjectSources(_as_tuple(table.manifests)),
        kube_version=table.kube_version,
        api_versions=_as_tuple(table.api_versions),
        stored=ObjectSources().with_stored(_as_tuple(table.stored)),
        deployer=_require_one_of("deployer", table.deployer, tuple(Deployer)),
        namespace=table.namespace,
        release_name=table.release_name,
        upstream_changes=_require_one_of("upstream_changes", table.upstream_changes, get_args(UpstreamChanges)),
        bump=None if table.bump is None else _require_one_of("bump", table.bump, get_args(Bump)),
        after_sync=table.after_sync,
        anchor=location,
    )


def _build_ignore(table: _IgnoreTable, targets: list[str], location: Location) -> Ignore:
    from driftcheck.catalog import RULES  # noqa: PLC0415

    if not table.reason.strip():
        raise CheckError("an ignore needs a reason.")
    if "" in (table.version, table.from_version):
        raise CheckError("an ignore's version or from_version is empty. Fill it in, or leave the key out.")
    globs = [text.strip("*") for text in (table.crd, table.version) if text]
    if not any((table.target, table.rule, table.path, table.from_version, table.unchecked, *globs)):
        raise CheckError(f"an ignore needs at least one of {', '.join(SCOPE_KEYS)}.")
    if table.unchecked and (table.rule or table.path or table.version or table.from_version):
        raise CheckError(
            "an ignore with unchecked accepts gaps, which have no rule or path, and no version. Write two entries."
        )
    if table.rule is not None and table.rule not in RULES:
        raise CheckError(
            f"there is no rule {table.rule!r}.{did_you_mean(table.rule, RULES)} driftcheck explain lists them."
        )
    # Any other name may be that of a GitOps pin, so only a slip in a target's name is refused.
    if table.target and table.target not in targets and (meant := did_you_mean(table.target, targets, closeness=0.8)):
        raise CheckError(f"there is no target {table.target!r}.{meant}")
    if table.path and not table.path.startswith("."):
        raise CheckError(f"a path starts with a dot, as in .{table.path}.")
    return Ignore(
        table.reason.strip(),
        table.target,
        table.rule,
        table.crd,
        table.path,
        _parse_until(table.until),
        location,
        unchecked=table.unchecked or None,
        version=table.version,
        from_version=table.from_version,
    )


def _build_mirror(table: _MirrorTable) -> Mirror:
    original, replacement = (re.sub(r"^(helm|git):(?!//)", "", text.strip()) for text in (table.original, table.to))
    if not re.match(r"(https?|oci|ssh|git)://|[\w.-]+@[\w.-]+:", original):
        raise CheckError("a mirror needs from, the start of an address, such as https://charts.example.com/.")
    if not re.fullmatch(r"(https?|oci|ssh|git)://[^\s?#]+", replacement):
        raise CheckError("a mirror's to must be an https:// or oci:// address with no query.")
    require_encoded_credentials(replacement)
    url_origin(replacement)
    return Mirror(without_user(original), replacement)


def _build_environment(table: _EnvironmentTable, earlier: list[Environment]) -> Environment:
    if not table.name.strip():
        raise CheckError("an environment needs a name.")
    if any(each.name == table.name for each in earlier):
        raise CheckError(f"there are two environments named {table.name!r}. Give each its own name.")
    if table.kube_version:
        parse_kube_version(table.kube_version)
    deployer = None if table.deployer is None else _require_one_of("deployer", table.deployer, tuple(Deployer))
    helm = None if table.helm is None else int(_require_one_of("helm", str(table.helm), ("3", "4")))
    return Environment(table.name, table.root or ".", _as_tuple(table.values), deployer, table.kube_version, helm)


def _build_pull_request(entries: Any) -> PullRequestSettings:
    if not isinstance(entries, dict):
        raise CheckError("write pull_request as one table, under [pull_request] with single brackets.")
    table = _convert_table(entries, _PullRequestTable)
    if table.title is not None and not (table.title.strip() and table.title.isprintable()):
        raise CheckError("a pull request's title must be one line of text.")
    for placeholder in re.findall(r"\{\w*\}", table.title or ""):
        if placeholder not in TITLE_PLACEHOLDERS:
            raise CheckError(f"a title cannot hold {placeholder}. It can hold {', '.join(TITLE_PLACEHOLDERS)}.")
    return PullRequestSettings(table.title, _as_tuple(table.labels), table.signoff)


def _parse_until(until: Any) -> datetime.date | None:
    """Parse `until` into a date. In TOML it can be a date, a date with a time, or text that holds a date."""
    try:
        text = str(until)[:10] if isinstance(until, datetime.date) else until
        return None if text is None else datetime.date.fromisoformat(text)
    except (ValueError, TypeError):
        raise CheckError("until must be a date, as in until = 2027-03-01.") from None
