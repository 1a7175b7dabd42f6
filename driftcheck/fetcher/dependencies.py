"""Add a chart directory's unbuilt dependencies to our copy of it. The user's files stay as they are."""

import re
from pathlib import Path

from driftcheck import versions
from driftcheck.errors import CheckError
from driftcheck.fetcher.content import read_chart_metadata
from driftcheck.fetcher.helm_repository import HelmChart
from driftcheck.fetcher.oci import OciChart
from driftcheck.runtime.cache import Cache
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.files import Files, SizeBudget, boundary_of, read_chart
from driftcheck.values import list_at

Dependency = dict[str, str]

_DEEPEST = 8


def with_dependencies(runtime: Runtime, directory: Path, files: Files, budget: SizeBudget, depth: int = 0) -> Files:
    """Return the chart's files as `helm dependency build` leaves them or, if the lock is stale, as `update` does."""
    if "Chart.yaml" not in files:
        raise CheckError("its .helmignore leaves out Chart.yaml. Mend that file.")
    declared = read_chart_metadata(runtime.cache, files).dependencies
    wanted = [item for item in declared if re.fullmatch(r"\w[\w.-]*", item.get("name", ""))]
    files = {path: data for path, data in files.items() if not _is_outdated(path, wanted)}
    for dependency in wanted:
        if _is_built(runtime.cache, dependency, files):
            continue
        try:
            if dependency.get("repository", "").startswith("file://"):
                files |= _read_local_dependency(runtime, directory, dependency, budget, depth)
            else:
                files |= _fetch_dependency(runtime, dependency, find_locked_version(dependency, files))
        except CheckError as error:
            raise CheckError(
                f"its dependency {dependency['name']} is not in charts/ and cannot be fetched: {error} Run: helm "
                "dependency build"
            ) from None
    return files


def _allows_version(dependency: Dependency, version: str) -> bool:
    wanted = dependency.get("version")
    return not wanted or wanted == version or bool(versions.in_range([version], wanted))


def _packed_version(path: str, dependency: Dependency) -> str | None:
    """Return the version in an archive's file name, or None if it is not this dependency's archive."""
    found = re.fullmatch(rf"charts/{re.escape(dependency['name'])}-(v?\d[^/]*)\.tgz", path)
    return found[1] if found else None


def _is_outdated(path: str, wanted: list[Dependency]) -> bool:
    """Return whether a file is the archive of a dependency that Chart.yaml now asks for at another version."""
    owners = [(item, version) for item in wanted if (version := _packed_version(path, item))]
    return bool(owners) and all("repository" in item and not _allows_version(item, version) for item, version in owners)


def _is_built(cache: Cache, dependency: Dependency, files: Files) -> bool:
    """Return whether `charts/` already holds the dependency."""
    packed = filter(None, (_packed_version(path, dependency) for path in files))
    if any("repository" not in dependency or _allows_version(dependency, version) for version in packed):
        return True
    subcharts = (data for path, data in files.items() if re.fullmatch(r"charts/[^/]+/Chart\.yaml", path))
    names = (read_chart_metadata(cache, {"Chart.yaml": data}).name for data in subcharts)
    return f"charts/{dependency['name']}.tgz" in files or dependency["name"] in names


def find_locked_version(dependency: Dependency, files: Files) -> str | None:
    """Return the dependency's version in the lock file, if Chart.yaml still allows it."""
    from driftcheck.helm import chart_yaml  # noqa: PLC0415

    lock = chart_yaml.read_as_text("Chart.lock", files.get("Chart.lock") or files.get("requirements.lock", b""))
    entries = map(chart_yaml.text_entries, list_at(lock, "dependencies"))
    locked = (entry.get("version", "") for entry in entries if entry.get("name") == dependency["name"])
    return next((version for version in locked if _allows_version(dependency, version)), None)


def _read_local_dependency(
    runtime: Runtime, directory: Path, dependency: Dependency, budget: SizeBudget, depth: int
) -> Files:
    """Read a file:// dependency, with its own dependencies, as files under `charts/`."""
    folder = (directory / dependency["repository"].removeprefix("file://")).resolve()
    # Outside a checkout, sibling charts are the usual case.
    is_near = folder.is_relative_to(boundary_of(directory)) or folder.parent == directory.resolve().parent
    if not is_near or not (folder / "Chart.yaml").is_file() or depth >= _DEEPEST:
        raise CheckError(f"{dependency['repository']} is not another chart in this checkout.")
    inner = with_dependencies(runtime, folder, read_chart(folder, budget), budget, depth + 1)
    return {f"charts/{dependency['name']}/{path}": data for path, data in inner.items()}


def _fetch_dependency(runtime: Runtime, dependency: Dependency, locked: str | None) -> Files:
    """Fetch a dependency from its repository, as an archive under `charts/`."""
    if "repository" not in dependency:
        raise CheckError("it names no repository.")
    address = re.sub(r"^(@|alias:)", "", dependency["repository"]).rstrip("/") + f"/{dependency['name']}"
    source = (OciChart if address.startswith("oci://") else HelmChart).parse(address)
    content = source.with_constraint(locked or dependency.get("version")).fetch(runtime)
    if content.archive is None:
        raise CheckError(f"{source} is not a packaged chart.")
    version = re.sub(r"[^\w.+-]", "_", content.label or "0")
    return {f"charts/{dependency['name']}-{version}.tgz": content.archive}
