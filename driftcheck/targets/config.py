"""driftcheck.toml: where it is, and where its paths lead."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from driftcheck.errors import CheckError, listing, nearest
from driftcheck.runtime.files import boundary_of, read_file
from driftcheck.targets.ignore import Ignore
from driftcheck.targets.target import Target

FILE_NAMES = ("driftcheck.toml", ".github/driftcheck.toml")


class Config(NamedTuple):
    targets: tuple[Target, ...] = ()
    ignores: tuple[Ignore, ...] = ()
    file: str | None = None
    is_named: bool = False
    """It was given with --config."""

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


def paths_start(file: str | Path) -> Path:
    """The directory that a config's relative paths start at."""
    folder = Path(file).absolute().parent
    return folder.parent if folder.name == ".github" else folder


def load_config(file: str) -> Config:
    return parse_config(file, read_file(file))


def parse_config(file: str, data: bytes) -> Config:
    from driftcheck.targets.config_file import parse_tables

    start = paths_start(file)

    def relocate(path: str) -> str:
        path = os.path.expanduser(path)
        return path if os.path.isabs(path) else os.path.relpath(start / path)

    targets, ignores = parse_tables(file, data)
    return Config(tuple(target.moved(relocate) for target in targets), tuple(ignores), file)
