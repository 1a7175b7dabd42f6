"""init: a first config, from what the charts say about themselves."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from driftcheck.config import FILE_NAMES, Target, paths_start
from driftcheck.errors import CheckError
from driftcheck.fetch import github, sources
from driftcheck.fetch.content import Content
from driftcheck.fetch.load import spread
from driftcheck.fetch.source import Source, parse_source
from driftcheck.fetch.switches import crd_switches
from driftcheck.jobs.compare import error_text, run_target
from driftcheck.jobs.settings import Settings
from driftcheck.jobs.sides import Fetched
from driftcheck.net.github import PUBLIC_API, connect
from driftcheck.net.session import Session

ACTION_PLACEHOLDER = "OWNER/driftcheck@REF"
_WORKFLOWS = ("schedule", "pull-request", "release")
_MOST_TRIES = 4


class Draft(NamedTuple):
    name: str
    lines: list[str]
    is_complete: bool


def init(session: Session, charts: list[str], file: str | None, action: str | None) -> Iterator[str]:
    """Writes the config and, given `action`, the workflows. Yields what to tell the user."""
    existing = [name for name in ([file] if file else FILE_NAMES) if os.path.lexists(name)]
    if existing and not action:
        raise CheckError(
            f"{existing[0]} exists already, and init never overwrites. Edit it, or name another file with --config."
        )
    if existing:
        yield f"Kept {existing[0]}."
    else:
        yield from _write_config(session, charts, Path(file or FILE_NAMES[0]))
    for name in _WORKFLOWS if action else ():
        path = Path(".github", "workflows", f"driftcheck-{name}.yml")
        text = resources.files("driftcheck").joinpath("workflows", path.name).read_text()
        yield f"Wrote {path}." if _create(path, text.replace(ACTION_PLACEHOLDER, action or "")) else f"Kept {path}."
    if action == ACTION_PLACEHOLDER:
        yield (
            f"In the workflows, replace {ACTION_PLACEHOLDER} with the repository and ref that you install driftcheck "
            "from."
        )


def _write_config(session: Session, charts: list[str], path: Path) -> Iterator[str]:
    start = paths_start(path)
    drafts: list[Draft] = []
    for text in charts or _find_charts():
        source = parse_source(text)
        try:
            drafts.append(_draft(session, source, start, [draft.name for draft in drafts]))
        except CheckError as error:
            if charts:
                raise
            yield f"Left out {error_text(error)}"
    if not drafts:
        raise CheckError("No chart with CRDs was found here. Name one: driftcheck init PATH, or helm:URL/CHART.")
    blocks = ("\n".join(line if draft.is_complete else f"# {line}" for line in draft.lines) for draft in drafts)
    if not _create(
        path, '# Written by driftcheck init. Check the lines marked "guessed".\n\n' + "\n\n".join(blocks) + "\n"
    ):
        raise CheckError(f"{path} exists already, and init never overwrites.")
    for draft in (draft for draft in drafts if not draft.is_complete):
        yield f"{draft.name} names no GitHub repository, so its target is commented out. Fill in its release."
    yield f"Wrote {path}. Next: driftcheck check"


def _create(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True


def _find_charts() -> list[str]:
    found = []
    for directory, names, files in os.walk("."):
        is_chart = "Chart.yaml" in files
        found += [os.path.normpath(directory)] * is_chart
        names[:] = sorted(
            name
            for name in names
            if not is_chart and not name.startswith(".") and name not in ("node_modules", "vendor")
        )
    return found


def _draft(session: Session, source: Source, start: Path, taken: list[str]) -> Draft:
    content = sources.fetch(session, source)
    if content.chart is None:
        raise CheckError(
            f"{source} is not a chart. Give a directory with a Chart.yaml, an archive, or a helm: or oci: source."
        )
    name = content.chart.name if content.chart.name not in taken else f"{content.chart.name}-{len(taken) + 1}"
    target = _switched_on(session, Target(source), content)
    release, remark = _upstream(session, target, content)
    written = source.moved(lambda path: path if os.path.isabs(path) else Path(os.path.relpath(path, start)).as_posix())
    lines = ["[[target]]", f"name = {_quoted(name)}", f"chart = {_quoted(str(written))}"]
    lines.append(
        f"release = {_quoted(release or 'github:OWNER/REPO')}  # "
        f"{' '.join(''.join(filter(str.isprintable, remark)).split())}"
    )
    if target.set:
        lines.append(f"set = [{', '.join(map(_quoted, target.set))}]  # guessed: the chart renders more CRDs with this")
    return Draft(name, lines, release is not None)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _switched_on(session: Session, target: Target, content: Content) -> Target:
    """Keep each likely switch that makes the chart render more CRDs."""

    def crds(option: Target) -> int:
        try:
            return len(Fetched(session, option, content).bundle().by_name)
        except CheckError:
            return 0

    most = crds(target)
    for switch in crd_switches(spread(content))[: 2 * _MOST_TRIES]:
        if (found := crds(option := replace(target, set=(*target.set, switch)))) > most:
            target, most = option, found
    Fetched(session, target, content).bundle()  # With none at all, this says why.
    return target


def _upstream(session: Session, target: Target, content: Content) -> tuple[str | None, str]:
    """The first release whose CRDs are the chart's, with the comment for its line."""
    links = content.chart.links if content.chart else []
    found = (
        re.match(r"(?:https?://|git@)(?:www\.)?github\.com[/:](\w[\w.-]*/\w[\w.-]*?)(?:\.git)?(?:[/#?]|$)", link)
        for link in links
    )
    # A repository of charts is the least likely to be the operator's.
    repositories = sorted(
        dict.fromkeys(match[1] for match in found if match), key=lambda name: bool(re.search(r"helm|charts?$", name))
    )
    errors = []
    for option in (
        option for repository in repositories[:_MOST_TRIES] for option in _options(session, repository, content)
    ):
        result = run_target(session, replace(target, release=(parse_source(option),)), "check", Settings())
        if result.crds_compared and result.reference:
            return (
                option,
                f"guessed from Chart.yaml; {result.reference.version} has {result.crds_compared} of the chart's "
                f"{result.crds_compared + len(result.uncompared)} CRDs",
            )
        errors.append(result.error or f"{option} has none of the chart's CRDs.")
    if not repositories:
        return None, "Chart.yaml names no GitHub repository in sources or home"
    return f"github:{repositories[0]}", f"guessed from Chart.yaml, and not confirmed: {errors[0]}"


def _options(session: Session, repository: str, content: Content) -> Iterator[str]:
    yield (plain := f"github:{repository}")
    version = content.chart.app_version if content.chart else None
    try:
        names = github.likely_assets(session, parse_source(plain), version)
    except CheckError:
        return
    for name in names[:_MOST_TRIES]:
        yield f"{plain}#{name.replace(version.removeprefix('v'), '{version}') if version else name}"
    # Projects that publish no asset keep their CRDs where kubebuilder puts them.
    if connect(session).api == PUBLIC_API:
        yield from (f"git:https://github.com/{repository}#{path}" for path in ("config/crd", "config/crd/bases"))
