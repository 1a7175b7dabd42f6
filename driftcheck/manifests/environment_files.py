"""Find a chart's values files for single environments, such as values-prod.yaml, and which of them nothing uses."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from driftcheck.errors import CheckError
from driftcheck.fetcher.staging import FileProblem
from driftcheck.fetcher.tree import FileTree, parse_mapping
from driftcheck.manifests.applied import AppliedRepository
from driftcheck.manifests.units import DeployUnit, UnitForm

_NAME = r"([\w.-]+)"
_ENVIRONMENT_FILE = re.compile(
    rf"(?:values[-._/]{_NAME}|{_NAME}[-._]values|(?:envs?|environments)/{_NAME}|(?:envs?|environments|values)/{_NAME}"
    r"/values)\.ya?ml"
)
_NO_ENVIRONMENT = re.compile(r"example|sample|schema")
_READ_BY_TEMPLATE = re.compile(rb'Files\.\w+ +"([^"]+)"')


def list_environment_files(tree: FileTree, chart: str) -> dict[str, str]:
    """Map each of a chart's files that is named as an environment's values to that environment's name."""
    start = len(chart) + bool(chart)
    matches = ((file, _ENVIRONMENT_FILE.fullmatch(file[start:])) for file in tree.files_under(chart))
    names = {file: next(filter(None, found.groups())) for file, found in matches if found}
    templates = tree.files_under(posixpath.join(chart, "templates")) if names else []
    own = {path for template in templates for path in _READ_BY_TEMPLATE.findall(tree.peek(template))}
    named = {file: name for file, name in names.items() if not _NO_ENVIRONMENT.search(name)}
    return {file: name for file, name in named.items() if file[start:].encode(errors="replace") not in own}


def list_unused_values(tree: FileTree, chart: str, units: Iterable[DeployUnit]) -> dict[str, str]:
    """Return those of a chart's environment files with which none of these units renders it."""
    used = {data for unit in units for data in unit.release.values.files if isinstance(data, bytes)}
    others = {file: name for file, name in list_environment_files(tree, chart).items() if tree.read(file) not in used}
    # Some deployers hand on a file's values, and not its text.
    parsed = [_try_parse(data) for data in used] if others else []
    return {file: name for file, name in others.items() if _try_parse(tree.read(file)) not in parsed}


def report_unused_values(applied: AppliedRepository, unit: DeployUnit) -> Iterator[FileProblem]:
    """Yield a gap for each environment's values file in a chart that nothing in the repository uses."""

    def find() -> list[FileProblem]:
        same = (each for each in applied.units if each.form is UnitForm.CHART and each.path == unit.path)
        return [
            FileProblem(file, _describe_unused(file, name), is_fault=False)
            for file, name in list_unused_values(applied.tree, unit.path, same).items()
            if _try_parse(applied.tree.read(file)) != {}
        ]

    key = ("unused values", applied.tree, unit.path, id(applied.units), len(applied.units))
    yield from applied.runtime.memo.once(key, find)


def _describe_unused(file: str, name: str) -> str:
    return (
        f"{file}: nothing in the repository uses these values, so the chart was not rendered with them. If {name} is a "
        "cluster, give it an [[environment]] in driftcheck.toml."
    )


@lru_cache(maxsize=1024)
def _try_parse(data: bytes) -> object:
    try:
        return parse_mapping("values", data)
    except CheckError:
        return data
