"""A chart directory's unbuilt dependencies, added to our copy of it. The user's files stay as they are."""

import re
from pathlib import Path

from driftcheck.errors import CheckError
from driftcheck.fetch.content import chart_of
from driftcheck.fetch.files import Budget, Files, boundary_of, read_chart
from driftcheck.fetch.source import parse_source
from driftcheck.net.session import Session

_DEEPEST = 8


def with_dependencies(session: Session, directory: Path, files: Files, budget: Budget, depth: int = 0) -> Files:
    if "Chart.yaml" not in files:
        raise CheckError("its .helmignore leaves out Chart.yaml. Mend that file.")
    for dependency in chart_of(session, files).dependencies:
        name = dependency.get("name", "")
        if not re.fullmatch(r"\w[\w.-]*", name) or _is_built(session, name, files):
            continue
        try:
            added = _dependency(session, directory, files, dependency, budget, depth)
        except CheckError as error:
            raise CheckError(
                f"its dependency {name} is not in charts/ and cannot be fetched: {error} Run: helm dependency build"
            ) from None
        files = files | added
    return files


def _is_built(session: Session, name: str, files: Files) -> bool:
    if any(re.fullmatch(rf"charts/{re.escape(name)}(-v?\d[^/]*)?\.tgz", path) for path in files):
        return True
    subcharts = (data for path, data in files.items() if re.fullmatch(r"charts/[^/]+/Chart\.yaml", path))
    return any(chart_of(session, {"Chart.yaml": data}).name == name for data in subcharts)


def _dependency(
    session: Session, directory: Path, files: Files, dependency: dict[str, str], budget: Budget, depth: int
) -> Files:
    from driftcheck.fetch import chart_yaml, sources

    name, repository = dependency["name"], dependency.get("repository", "")
    if repository.startswith("file://"):
        folder = (directory / repository.removeprefix("file://")).resolve()
        # Outside a checkout, sibling charts are the usual case.
        is_near = folder.is_relative_to(boundary_of(directory)) or folder.parent == directory.resolve().parent
        if not is_near or not (folder / "Chart.yaml").is_file() or depth >= _DEEPEST:
            raise CheckError(f"{repository} is not another chart in this checkout.")
        inner = with_dependencies(session, folder, read_chart(folder, budget), budget, depth + 1)
        return {f"charts/{name}/{path}": data for path, data in inner.items()}
    if not repository:
        raise CheckError("it names no repository.")
    lock = chart_yaml.read_as_text("Chart.lock", files.get("Chart.lock") or files.get("requirements.lock", b""))
    locked = (chart_yaml.texts(item) for item in chart_yaml.listed(lock, "dependencies"))
    version = next((item.get("version") for item in locked if item.get("name") == name), dependency.get("version"))
    address = re.sub(r"^(@|alias:)", "", repository).rstrip("/")
    content = sources.fetch(session, parse_source(f"helm:{address}/{name}")._replace(version=version))
    if content.archive is None:
        raise CheckError(f"{content.source} is not a packaged chart.")
    return {f"charts/{name}-0.tgz": content.archive}
