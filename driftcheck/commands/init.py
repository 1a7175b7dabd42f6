"""init: a first config, from what the charts say about themselves."""

import json
import os
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from driftcheck.commands.guesses import directories_here, switched_on, upstream_of
from driftcheck.errors import CheckError
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.sources.kinds import parse_source
from driftcheck.sources.source import Source
from driftcheck.targets.config import FILE_NAMES, paths_start
from driftcheck.targets.target import Target

ACTION_PLACEHOLDER = "OWNER/driftcheck@REF"
_WORKFLOWS = ("schedule", "pull-request", "release")


class Draft(NamedTuple):
    name: str
    lines: list[str]
    is_complete: bool


def init(runtime: Runtime, charts: list[str], file: str | None, action: str | None) -> Iterator[str]:
    """Writes the config and, given `action`, the workflows. Yields what to tell the user."""
    existing = [name for name in ([file] if file else FILE_NAMES) if os.path.lexists(name)]
    if existing and not action:
        raise CheckError(
            f"{existing[0]} exists already, and init never overwrites. Edit it, or name another file with --config."
        )
    if existing:
        yield f"Kept {existing[0]}."
    else:
        yield from _write_config(runtime, charts, Path(file or FILE_NAMES[0]))
    for name in _WORKFLOWS if action else ():
        path = Path(".github", "workflows", f"driftcheck-{name}.yml")
        text = resources.files("driftcheck").joinpath("workflows", path.name).read_text()
        yield f"Wrote {path}." if _create(path, text.replace(ACTION_PLACEHOLDER, action or "")) else f"Kept {path}."
    if action == ACTION_PLACEHOLDER:
        yield (
            f"In the workflows, replace {ACTION_PLACEHOLDER} with the repository and ref that you install driftcheck "
            "from."
        )


def _write_config(runtime: Runtime, charts: list[str], path: Path) -> Iterator[str]:
    start = paths_start(path)
    drafts: list[Draft] = []
    for text in charts or [path for path, is_chart in directories_here() if is_chart]:
        source = parse_source(text)
        try:
            drafts.append(_draft(runtime, source, start, [draft.name for draft in drafts]))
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


def _draft(runtime: Runtime, source: Source, start: Path, taken: list[str]) -> Draft:
    content = source.fetch(runtime)
    if content.chart is None:
        raise CheckError(
            f"{source} is not a chart. Give a directory with a Chart.yaml, an archive, or a helm: or oci: source."
        )
    name = content.chart.name if content.chart.name not in taken else f"{content.chart.name}-{len(taken) + 1}"
    target = switched_on(runtime, Target(source), content)
    release, remark = upstream_of(runtime, target, content)

    def written(side: Source) -> str:
        moved = side.moved(lambda path: path if os.path.isabs(path) else Path(os.path.relpath(path, start)).as_posix())
        return _quoted(str(moved))

    comment = " ".join("".join(filter(str.isprintable, remark)).split())
    lines = ["[[target]]", f"name = {_quoted(name)}", f"chart = {written(source)}"]
    lines.append(f"release = {written(parse_source(release or 'github:OWNER/REPO'))}  # {comment}")
    if target.values.set:
        lines.append(
            f"set = [{', '.join(map(_quoted, target.values.set))}]  # guessed: the chart renders more CRDs with this"
        )
    return Draft(name, lines, release is not None)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
