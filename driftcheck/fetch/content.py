"""What a source gave, and what that content is: a chart, a kustomization, or plain files."""

from __future__ import annotations

import fnmatch
import hashlib
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from driftcheck.errors import CheckError, NotFoundError, listing
from driftcheck.fetch.files import KUSTOMIZATIONS, Budget, Files, is_manifest, read_chart, read_manifests, write_tree
from driftcheck.fetch.source import Source
from driftcheck.model import Side
from driftcheck.net.cache import digest
from driftcheck.net.session import Session
from driftcheck.values import decode

_CHART_FILES = ("Chart.yaml", "requirements.yaml")


class Chart(NamedTuple):
    """From Chart.yaml."""

    name: str
    version: str | None
    app_version: str | None
    links: list[str]
    dependencies: list[dict[str, str]]


@dataclass(frozen=True)
class Content:
    source: Source
    digest: str
    key: str
    """Equal only where the files, with their names, are."""
    files: Callable[[], Files]
    """Unpacks on first use, which a cached result spares."""
    read_chart: Callable[[], Chart] | None = None
    """Set for a chart. Helm can start before Chart.yaml is parsed."""
    archive: bytes | None = None
    """The chart as it was published, for helm to load."""
    version: str | None = None
    root: str | None = None
    """The directory on disk that the files' names start at."""
    is_traceable: bool = True
    """False where a tool printed the files, so that their lines are in no one's text."""
    hint: str = ""
    """What to try if there are no CRDs in it."""

    @cached_property
    def chart(self) -> Chart | None:
        try:
            return self.read_chart() if self.read_chart else None
        except CheckError as error:
            raise CheckError(f"{self.source}: {error}") from None

    @property
    def side(self) -> Side:
        version = self.version or (self.chart.version if self.chart else None)
        return Side(str(self.source._replace(version=None)), version, self.digest)


def chart_of(session: Session, files: Files) -> Chart:
    def read() -> Chart:
        from driftcheck.fetch.chart_yaml import read_chart_yaml

        return Chart(*read_chart_yaml(files))

    key = ["chart", [digest(files.get(name, b"")) for name in _CHART_FILES]]
    return Chart(*session.cache.derived(key, read))


def from_files(session: Session, source: Source, files: Files, **details: Any) -> Content:
    checksum = hashlib.sha256()
    for name, data in sorted(files.items()):
        checksum.update(f"{len(name)}:{name}{len(data)}:".encode())
        checksum.update(data)
    chart = partial(chart_of, session, files) if "Chart.yaml" in files else None
    return Content(source, f"sha256:{checksum.hexdigest()}", checksum.hexdigest(), lambda: files, chart, **details)


def from_directory(session: Session, source: Source, directory: Path, boundary: Path | None = None) -> Content:
    """`boundary` is the top of a checkout or archive that is not the user's own."""
    if (directory / "Chart.yaml").is_file():
        from driftcheck.fetch.dependencies import with_dependencies

        budget = Budget()
        return from_files(session, source, with_dependencies(session, directory, read_chart(directory, budget), budget))
    if any((directory / name).is_file() for name in KUSTOMIZATIONS):
        from driftcheck.fetch.kustomize import build

        built = {"kustomization.yaml": build(session, directory, boundary)}
        hint = "Only what its kustomization lists was read. Point at the files or the kustomization that has the CRDs."
        return from_files(session, source, built, is_traceable=False, hint=hint)
    return from_files(session, source, _plain(read_manifests(directory, Budget())))


def from_bytes(session: Session, source: Source, name: str, data: bytes, selector: str | None = None) -> Content:
    """One file, which may be an archive."""
    found = digest(data)

    @cache
    def opened() -> tuple[Files, Files, str]:
        """The files that count, all files, and the directory that was selected."""
        from driftcheck.fetch.archives import unpack

        everything = unpack(name, data, Budget())
        if isinstance(everything, bytes):
            if selector:
                raise CheckError(f"{name} is not an archive, so #{selector} selects nothing. Remove it.")
            return {name: everything}, {}, ""
        selected, top = select(everything, selector)
        is_whole = "Chart.yaml" in selected or any(name in selected for name in KUSTOMIZATIONS)
        return selected if is_whole else _plain(selected), everything, top

    def survey() -> dict[str, Any]:
        files, everything, top = opened()
        is_chart = bool(everything) and "Chart.yaml" in files
        return {
            "chart_files": {name: decode(files[name]) for name in _CHART_FILES if is_chart and name in files},
            "is_packaged": is_chart and not selector and top.count("/") == 1 and data.startswith(b"\x1f\x8b"),
            "is_kustomization": bool(everything) and not is_chart and any(name in files for name in KUSTOMIZATIONS),
        }

    key = f"{found} {name} {selector}"
    facts = session.cache.derived(["survey", key], survey)
    if facts["is_kustomization"]:
        _, everything, top = opened()
        write_tree(directory := session.scratch(), everything)
        return replace(from_directory(session, source, directory / top, directory), digest=found)
    chart_files = {name: text.encode() for name, text in facts["chart_files"].items()}
    chart = partial(chart_of, session, chart_files) if chart_files else None
    return Content(source, found, key, lambda: opened()[0], chart, data if facts["is_packaged"] else None)


def select(files: Files, selector: str | None) -> tuple[Files, str]:
    """The files in a directory or matching a glob, and that directory. A lone top directory need not be named."""
    first = {name.partition("/")[0] for name in files if not name.startswith("._")}
    tops = [f"{min(first)}/", ""] if len(first) == 1 and any("/" in name for name in files) else [""]
    wanted = posixpath.normpath(selector or ".").strip("/")
    for top in tops:
        directory = top if wanted in (".", "") else f"{top}{wanted}/"
        if found := {name.removeprefix(directory): data for name, data in files.items() if name.startswith(directory)}:
            return found, directory
        if found := {
            name.removeprefix(top): data for name, data in files.items() if fnmatch.fnmatchcase(name, top + wanted)
        }:
            return found, top
    raise NotFoundError(f"nothing in it matches #{wanted}. It holds: {listing(sorted(files))}.")


def _plain(files: Files) -> Files:
    if charts := [name.removesuffix("/Chart.yaml") for name in files if name.endswith("/Chart.yaml")]:
        raise CheckError(
            f"it holds a chart in {listing(charts)}. Point at one chart, or at a directory of plain files."
        )
    return {name: data for name, data in files.items() if is_manifest(name)}
