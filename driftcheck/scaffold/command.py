"""The `init` command: writes a first config from what the charts say about themselves, and a workflow that uses it."""

import os
import shlex
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

from driftcheck.config.loading import FILE_NAMES, Config, base_directory, load_config
from driftcheck.config.target import ChartValues, Target
from driftcheck.errors import CheckError, join_names
from driftcheck.fetcher.kinds import parse_source
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.scaffold.guess_conventions import propose_pull_request
from driftcheck.scaffold.guess_paths import find_charts, is_illustration
from driftcheck.scaffold.target import NoCrdsError, TargetDraft, draft_target, start_search
from driftcheck.scaffold.upstream import UpstreamSearch
from driftcheck.scaffold.workflow import ACTION_PLACEHOLDER, WORKFLOW_PATH, plan_workflow
from driftcheck.values import pluralize

_HEADER = '# Written by driftcheck init. Check the lines marked "guessed".'


def run_init(
    runtime: Runtime, charts: list[str], releases: list[str], values: ChartValues, file: str | None, action: str | None
) -> Iterator[str]:
    """Write the config and, given `action`, the workflow. Yield the lines to show the user."""
    existing = [name for name in ([file] if file else FILE_NAMES) if os.path.lexists(name)]
    if existing and not action:
        raise CheckError(
            f"{existing[0]} exists already, and init never overwrites. Edit it, or name another file with --config."
        )
    config = Path(existing[0] if existing else file or FILE_NAMES[0])
    left_out: list[str] = []
    if existing:
        yield f"Kept {config}."
    else:
        left_out = yield from _write_config(runtime, charts, releases, values, config)
    pins = [] if charts else _find_pin_names(has_targets=config.exists() and bool(load_config(str(config)).targets))
    if pins:
        yield f"Found {pluralize(len(pins), 'pinned chart')}: {join_names(dict.fromkeys(pins), 4)}."
        proposed = [] if existing else list(_propose_environments(config))
        yield from proposed
        first = "" if proposed else "Pins need no config. "
        yield f"{first}To check a change to them: driftcheck gitops --base main"
    elif not config.exists():
        advice = " ".join(left_out) or "Name one: driftcheck init PATH, or helm:URL/CHART."
        raise CheckError(f"No chart with CRDs {'could be read' if left_out else 'was found'} here. {advice}")
    if action:
        yield from _write_workflow(load_config(str(config)) if config.exists() else Config(), action, bool(pins))
    yield from left_out


def _find_pin_names(*, has_targets: bool) -> list[str]:
    """Name the repository's pins. Where it has charts of its own, those in its documents and examples do not count."""
    from driftcheck.gitops.listing import find_pins  # noqa: PLC0415

    with Runtime(offline=True) as runtime:
        try:
            pins = find_pins(runtime, ".")
        except CheckError:
            return []  # They are only offered; gitops itself says what it cannot read.
    return [pin.name for pin in pins if not (has_targets and is_illustration(pin.location.file))]


def _propose_environments(path: Path) -> Iterator[str]:
    """Add to the new config the environments that the repository's values files suggest."""
    from driftcheck.scaffold.guess_environments import draft_environments  # noqa: PLC0415

    with Runtime(offline=True) as runtime:
        drafts = draft_environments(runtime, base_directory(path))
    if not drafts:
        return
    _create_file(path, f"{_HEADER}\n")
    with path.open("a", encoding="utf-8") as file:
        file.writelines(f"\n{text}\n" for text in drafts.values())
    yield f"Wrote {pluralize(len(drafts), 'environment')} to {path}: {join_names(drafts, 4)}."


def _write_config(
    runtime: Runtime, charts: list[str], releases: list[str], values: ChartValues, path: Path
) -> Generator[str, None, list[str]]:
    """Write the charts' targets, and yield what was found. Return a line for each chart that is left unchecked."""
    given = tuple(map(parse_source, releases))
    searches: dict[str, UpstreamSearch] = {}
    drafts: list[TargetDraft] = []
    plain, left_out = [], []

    @contextmanager
    def leave_out_on_error(chart: str) -> Iterator[None]:
        try:
            yield
        except CheckError as error:
            if charts:
                raise
            if isinstance(error, NoCrdsError):
                plain.append(chart)
            else:
                left_out.append(f"Left out {error_text(error).rstrip('.')}. {_describe_cure(chart, path)}")

    for text in charts or find_charts():
        with leave_out_on_error(text):
            searches[text] = start_search(runtime, Target(parse_source(text), values=values))
    for text, search in searches.items():
        search.learn_from(other for other in searches.values() if other is not search)
        taken = [name for each in drafts for name in each.names]
        with leave_out_on_error(text):
            drafts.append(draft := draft_target(search, given, values, base_directory(path), taken))
            left_out += [draft.problem] if draft.problem else []
            yield from draft.messages
    if plain:
        yield f"No CRDs, and so no target: {join_names(plain, 4)}."
    if not drafts:
        return left_out
    if given and all(each.problem for each in drafts):
        raise CheckError("--release has no CRD of the chart, or cannot be read. Nothing was written.")
    blocks = ("\n".join(f"# {line}".rstrip() if each.problem else line for line in each.lines) for each in drafts)
    has_local_chart = any(parse_source(text).path for text in charts) or not charts
    conventions = propose_pull_request(runtime.programs, Path()) if has_local_chart else []
    if not _create_file(path, "\n\n".join(filter(None, [_HEADER, *blocks, "\n".join(conventions)])) + "\n"):
        raise CheckError(f"{path} exists already, and init never overwrites.")
    check = shlex.join(["driftcheck", "check", *(() if path.as_posix() in FILE_NAMES else ("--config", str(path)))])
    yield f"Wrote {path}." + ("" if all(each.problem for each in drafts) else f" Next: {check}")
    return left_out


def _describe_cure(chart: str, config: Path) -> str:
    """Say how to add a chart that could not be read, given that init will not overwrite the config."""
    command = shlex.join(["driftcheck", "init", chart, "--config", str(config.with_name("more.toml"))])
    return f"To add it, run {command}, with any --set or --values that it needs, and move its target to {config}."


def _write_workflow(config: Config, action: str, has_pins: bool) -> Iterator[str]:
    text, messages = plan_workflow(config, action, has_pins=has_pins)
    if text is None:
        yield from messages
    elif _create_file(WORKFLOW_PATH, text):
        yield from (f"Wrote {WORKFLOW_PATH}.", *messages)
    else:
        yield f"Kept {WORKFLOW_PATH}."
        if ACTION_PLACEHOLDER in WORKFLOW_PATH.read_text(encoding="utf-8", errors="replace"):
            yield f"It cannot run until you replace {ACTION_PLACEHOLDER} in it: init changes no file that exists."


def _create_file(path: Path, text: str) -> bool:
    """Write a new file. Return False, and change nothing, if it exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
