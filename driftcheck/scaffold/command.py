"""The `init` command: writes a first config from what the charts say about themselves, and the workflows that
use it.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from driftcheck.config.loading import FILE_NAMES, Config, base_directory, load_config
from driftcheck.config.target import Target
from driftcheck.errors import CheckError, join_names
from driftcheck.fetcher import placeholders
from driftcheck.fetcher.kinds import parse_source
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.failure import error_text
from driftcheck.scaffold.guess_paths import find_charts
from driftcheck.scaffold.target import TargetDraft, draft_target
from driftcheck.values import pluralize

ACTION_PLACEHOLDER = "OWNER/driftcheck@REF"
_HEADER = '# Written by driftcheck init. Check the lines marked "guessed".'


def run_init(
    runtime: Runtime, charts: list[str], releases: list[str], file: str | None, action: str | None
) -> Iterator[str]:
    """Write the config and, given `action`, the workflows. Yield the lines to show the user."""
    existing = [name for name in ([file] if file else FILE_NAMES) if os.path.lexists(name)]
    if existing and not action:
        raise CheckError(
            f"{existing[0]} exists already, and init never overwrites. Edit it, or name another file with --config."
        )
    config = Path(existing[0] if existing else file or FILE_NAMES[0])
    if existing:
        yield f"Kept {config}."
    else:
        yield from _write_config(runtime, charts, releases, config)
    pins = [] if charts else _find_pins()
    if pins:
        yield f"Found {pluralize(len(pins), 'pinned chart')}: {join_names(dict.fromkeys(pins), 4)}."
        proposed = [] if existing else list(_propose_environments(config))
        yield from proposed
        first = "" if proposed else "Pins need no config. "
        yield f"{first}To check a change to them: driftcheck gitops --base main"
    elif not config.exists():
        raise CheckError("No chart with CRDs was found here. Name one: driftcheck init PATH, or helm:URL/CHART.")
    if action:
        has_targets = config.exists() and not _is_only_for_pins(load_config(str(config)))
        texts = dict(_build_workflows(config)) if has_targets else {}
        yield from _write_workflows(texts | ({"gitops": _read_template("gitops")} if pins else {}), action)


def _find_pins() -> list[str]:
    from driftcheck.gitops.listing import find_pin_names

    with Runtime(offline=True) as runtime:
        try:
            return find_pin_names(runtime, ".")
        except CheckError:
            return []  # They are only offered; gitops itself says what it cannot read.


def _propose_environments(path: Path) -> Iterator[str]:
    """Add to the new config the environments that the repository's values files suggest."""
    from driftcheck.scaffold.guess_environments import draft_environments

    with Runtime(offline=True) as runtime:
        drafts = draft_environments(runtime, base_directory(path))
    if not drafts:
        return
    _create_file(path, f"{_HEADER}\n")
    with path.open("a", encoding="utf-8") as file:
        file.writelines(f"\n{text}\n" for text in drafts.values())
    yield f"Wrote {pluralize(len(drafts), 'environment')} to {path}: {join_names(drafts, 4)}."


def _is_only_for_pins(config: Config) -> bool:
    return bool(config.environments and not config.targets)


def _write_config(runtime: Runtime, charts: list[str], releases: list[str], path: Path) -> Iterator[str]:
    given = list(map(parse_source, releases))
    drafts: list[TargetDraft] = []
    for text in charts or find_charts():
        try:
            drafts.append(
                draft_target(runtime, parse_source(text), given, base_directory(path), [each.name for each in drafts])
            )
        except CheckError as error:
            if charts:
                raise
            yield f"Left out {error_text(error)}"
        else:
            yield from drafts[-1].messages
    if not drafts:
        return
    confirmed = [each for each in drafts if each.is_confirmed]
    if given and not confirmed:
        raise CheckError("--release has no CRD of the chart, or cannot be read. Nothing was written.")
    blocks = ("\n".join(line if each.is_confirmed else f"# {line}" for line in each.lines) for each in drafts)
    if not _create_file(path, "\n\n".join([_HEADER, *blocks]) + "\n"):
        raise CheckError(f"{path} exists already, and init never overwrites.")
    check = shlex.join(["driftcheck", "check", *(() if path.as_posix() in FILE_NAMES else ("--config", str(path)))])
    first = "" if confirmed else "fill in a release there and uncomment its target, then run "
    yield f"Wrote {path}. Next: {first}{check}"


def _build_workflows(config: Path) -> Iterator[tuple[str, str]]:
    """Yield each workflow's name and text, fitted to the config."""
    mendable = [target for target in load_config(str(config)).targets if os.path.isdir(target.chart.path or "")]
    for name in ("schedule", "pull-request", "release", *(["sync"] if mendable else [])):
        text = _read_template(name)
        if name == "sync" and not all(map(_follows_app_version, mendable)):
            text = re.sub(r" *app-version: .*\n", "", text)
        if config.as_posix() not in FILE_NAMES:
            step = f"{ACTION_PLACEHOLDER}\n        with:\n"
            text = text.replace(step, f"{step}          config: {json.dumps(config.as_posix())}\n")
        yield name, text


def _follows_app_version(target: Target) -> bool:
    """Tell whether the release is another project's, so that setting appVersion is all it takes to move to a
    new one.
    """
    release = target.release[0]
    is_matched = release.has_versions and (not release.version or placeholders.names_app_version(release.version))
    return is_matched and target.upstream_changes == "note"


def _read_template(name: str) -> str:
    return resources.files("driftcheck.scaffold").joinpath("workflows", f"driftcheck-{name}.yml").read_text()


def _write_workflows(texts: dict[str, str], action: str) -> Iterator[str]:
    for name, text in texts.items():
        path = Path(".github", "workflows", f"driftcheck-{name}.yml")
        yield f"Wrote {path}." if _create_file(path, text.replace(ACTION_PLACEHOLDER, action)) else f"Kept {path}."
    if action == ACTION_PLACEHOLDER:
        yield (
            f"In the workflows, replace {ACTION_PLACEHOLDER} with the repository and ref that you install driftcheck "
            "from."
        )


def _create_file(path: Path, text: str) -> bool:
    """Write a new file. Return False, and change nothing, if it exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
