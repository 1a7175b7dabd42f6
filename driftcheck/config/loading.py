"""Find driftcheck.toml, load it, and resolve its relative paths."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from driftcheck.config.environment import Environment
from driftcheck.config.ignore import SCOPE_KEYS, Ignore
from driftcheck.config.pull_request import PullRequestSettings
from driftcheck.config.target import Target
from driftcheck.errors import CheckError, did_you_mean, join_names
from driftcheck.runtime.files import boundary_of, read_file
from driftcheck.runtime.mirrors import Mirror

FILE_NAMES = ("driftcheck.toml", ".github/driftcheck.toml")


class Config(NamedTuple):
    """The targets and ignores of one driftcheck.toml."""

    targets: tuple[Target, ...] = ()
    ignores: tuple[Ignore, ...] = ()
    file: str | None = None
    is_named: bool = False
    """It was given with --config."""
    mirrors: tuple[Mirror, ...] = ()
    environments: tuple[Environment, ...] = ()
    pull_request: PullRequestSettings = PullRequestSettings()

    def find_skip(self, pin: str) -> Ignore | None:
        """Return the [[ignore]] that names this GitOps pin and nothing else, and so skips it."""
        narrowing = [key for key in SCOPE_KEYS if key != "target"]
        whole = (each for each in self.ignores if not any(getattr(each, key) for key in narrowing))
        return next((each for each in whole if each.target == pin and not each.is_expired), None)

    def select(self, names: list[str]) -> list[Target]:
        """Return the targets with these names, or all of them if no name is given."""
        by_name = {target.name or "": target for target in self.targets}
        if not by_name:
            # init overwrites no file, so it is no help once there is one.
            lack = "There is no driftcheck.toml here. Write one with driftcheck init"
            if self.file:
                lack = f"{self.file} has no [[target]]. Add or uncomment one"
            raise CheckError(
                f"{lack}, or give --release and --chart. For the charts that a GitOps repository pins, run "
                "driftcheck gitops."
            )
        for name in names:
            if name not in by_name:
                raise CheckError(
                    f"{self.file} has no target {name!r}.{did_you_mean(name, by_name)} It has: {join_names(by_name)}."
                )
        return [by_name[name] for name in dict.fromkeys(names or by_name)]


def find_config(chosen: str | None = None) -> Config:
    """Load the named config, or the nearest from here up to the top of the checkout. Without one, it is empty."""
    if chosen:
        return load_config(chosen)._replace(is_named=True)
    here = Path.cwd().resolve()
    top = boundary_of(here)
    for directory in (parent for parent in (here, *here.parents) if parent.is_relative_to(top)):
        found = [os.path.relpath(directory / name) for name in FILE_NAMES if os.path.isfile(directory / name)]
        if len(found) > 1:
            raise CheckError(f"There are two configs, {' and '.join(found)}. Remove one, or choose with --config.")
        if found:
            return load_config(found[0])
    return Config()


def base_directory(file: str | Path) -> Path:
    """Return the directory that a config's relative paths start at. For one in .github, that is the parent."""
    folder = Path(file).absolute().parent
    return folder.parent if folder.name == ".github" else folder


def load_config(file: str) -> Config:
    """Read and parse a config file."""
    return parse_config(file, read_file(file))


def parse_config(file: str, data: bytes) -> Config:
    """Parse a config, and make its paths relative to the working directory."""
    from driftcheck.config.parsing import parse_tables  # noqa: PLC0415

    start = base_directory(file)

    def relocate(path: str) -> str:
        path = os.path.expanduser(path)
        return path if os.path.isabs(path) else os.path.relpath(start / path)

    targets, ignores, mirrors, environments, pull_request = parse_tables(file, data)
    return Config(
        tuple(target.relocated(relocate) for target in targets),
        tuple(ignores),
        file,
        mirrors=tuple(mirrors),
        environments=tuple(environment.relocated(relocate) for environment in environments),
        pull_request=pull_request,
    )
