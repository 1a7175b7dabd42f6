"""Finds the GitHub repositories that a chart's own files point to. No guess is tried here."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from driftcheck import versions
from driftcheck.helm import chart_values
from driftcheck.helm.chart_yaml import read_chart_yaml
from driftcheck.runtime.files import Files

_NAME = r"\w[\w.-]*"
_LINK = re.compile(rf"github(?:usercontent)?\.com[/:]({_NAME})(?:/({_NAME}))?", re.I)
_HOSTED = re.compile(rf"//({_NAME})\.github\.io(?:/({_NAME}))?|ghcr\.io/({_NAME})")
_IMAGE = re.compile(rf"(?:[\w-]+[.:][\w.:-]+/)?({_NAME})/({_NAME})(?:/{_NAME})*(?::({_NAME}))?(?:@sha256:\w+)?")
_FOR_CHARTS = re.compile(r"(^|[-.])(helm|charts?|helm-?charts?)$|^helm-charts?-", re.I)
_MOST_FOR_A_DEPENDENCY = 6


class RepositoryGuess(NamedTuple):
    """A GitHub repository that may be a chart's upstream, and how to choose its version."""

    repository: str
    """OWNER/NAME."""
    placeholder: str | None
    """What stands for its version. None is the chart's appVersion."""
    version: str | None
    origin: str
    """What it was guessed from."""


def parse_repository(address: str) -> str | None:
    """Return the OWNER/NAME in a GitHub address, or None for any other address."""
    found = _LINK.search(address)
    return f"{found[1]}/{_trim_name(found[2])}" if found and found[2] else None


def guess_repositories(files: Files, app_version: str | None, address: str) -> list[RepositoryGuess]:
    """Guess the repositories of a chart's project, likeliest first.

    `address` is where the chart is published, or its checkout's origin.
    """
    chart = read_chart_yaml(files)
    images = {lead.repository.lower(): lead for lead in reversed(list(_guess_from_images(files, app_version)))}
    homes = [*_LINK.findall(" ".join([*chart.links, address])), *_parse_hosted(address)]
    owners = [owner for owner, _ in (*homes, *_LINK.findall(files["Chart.yaml"].decode(errors="replace")))]
    owners += (lead.repository.split("/")[0] for lead in reversed(images.values()) if not lead.placeholder)
    stem = re.sub(r"-(crds?|chart|helm)$", "", chart.name)
    readme = _LINK.findall(files.get("README.md", b"").decode(errors="replace"))
    guesses = {
        "Chart.yaml": _keep_projects(_LINK.findall(" ".join(chart.links))),
        "a comment above the CRDs": _keep_projects(_find_cited_sources(files, app_version)),
        "an image": [lead.repository for lead in reversed(images.values()) if lead.repository.split("/")[0] in owners],
        "the chart's repository": _keep_projects(
            (owner, _FOR_CHARTS.sub("", _trim_name(home))) for owner, home in homes
        ),
        "the chart's name": _keep_projects(
            (owner, project)
            for project in (stem, stem.removesuffix("-operator"), f"{stem.removesuffix('-operator')}-operator")
            for owner in list(dict.fromkeys(owners))[:2]
        ),
        "the README": _keep_projects((owner, project) for owner, project in readme if stem in project),
        "another project's image": [lead.repository for lead in reversed(images.values())],
    }
    leads: dict[str, RepositoryGuess] = {}
    for origin, repositories in guesses.items():
        for repository in repositories:
            # The image's tag is what runs, where it is not the appVersion.
            _, placeholder, version, _ = images.get(repository.lower()) or ("", None, app_version, "")
            leads.setdefault(repository.lower(), RepositoryGuess(repository, placeholder, version, origin))
    if app_version:
        return list(leads.values())
    # The release is then named by an image's tag, or by the chart's own version.
    spelled = [(lead.placeholder, lead.version) for lead in reversed(images.values()) if lead.placeholder][:1]
    spelled += [("{chart_version}", chart.version)]
    return [
        lead._replace(placeholder=placeholder, version=version)
        for lead in leads.values()
        for placeholder, version in ([(lead.placeholder, lead.version)] if lead.version else spelled)
    ]


def _find_cited_sources(files: Files, app_version: str | None) -> Iterator[tuple[str, str]]:
    """Yield the owner and project of each address from which a file's opening comments say that its CRDs are copied.

    The address must hold the appVersion, or it may be of a bundled project that is numbered otherwise.
    """
    if not app_version:
        return
    has_version = re.compile(rf"/v?{re.escape(app_version.removeprefix('v'))}/")
    for data in files.values():
        if b"CustomResourceDefinition" in data:
            for line in data.partition(b"apiVersion:")[0].decode(errors="replace").splitlines():
                if line.startswith("#") and has_version.search(line):
                    yield from _LINK.findall(line)


def _trim_name(name: str) -> str:
    """Remove a trailing `.git`, or the full stop of a sentence, from a repository's name."""
    return name.rstrip(".").removesuffix(".git")


def _keep_projects(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """Join owners and names, leaving out repositories of charts, which hold only copies."""
    names = ((owner, _trim_name(name)) for owner, name in pairs)
    return [f"{owner}/{name}" for owner, name in names if re.fullmatch(_NAME, name) and not _FOR_CHARTS.search(name)]


def _parse_hosted(address: str) -> list[tuple[str, str]]:
    """Return the owner and project in a GitHub Pages or package address."""
    return [(owner or packages, project) for owner, project, packages in _HOSTED.findall(address)]


def _guess_from_images(files: Files, app_version: str | None) -> Iterator[RepositoryGuess]:
    """Yield a guess for each image in the chart's values.

    Registries mostly use the names that a project has on GitHub.
    """
    values = chart_values.read_own_values(files)
    for key, value in values.items():
        image = _IMAGE.fullmatch(value)
        if not image or not re.search(r"(image|repository|image\.(name|repo))$", key, re.I):
            continue
        parent = key.rpartition(".")[0] + "." if "." in key else ""
        tag_keys = f"{key}Tag", f"{parent}tag", f"{parent}version"
        tags = [(key, image[3])] + [(name, values.get(name)) for name in tag_keys]
        name, tag = next(((name, tag.partition("@")[0]) for name, tag in tags if tag), ("", ""))
        if versions.parse(tag) and app_version not in versions.spellings(tag):
            yield RepositoryGuess(f"{image[1]}/{image[2]}", f"{{values.{name}}}", tag, "an image")
        else:
            yield RepositoryGuess(f"{image[1]}/{image[2]}", None, app_version, "an image")


def guess_for_dependencies(files: Files) -> Iterator[RepositoryGuess]:
    """Guess the repositories of the other projects' charts that this one bundles, where those have CRDs."""
    subcharts = chart_values.find_subcharts(files)
    for dependency in read_chart_yaml(files).dependencies:
        name = dependency.get("alias") or dependency.get("name", "")
        inner = subcharts.get(name, {})
        is_remote = "://" in (address := dependency.get("repository", "")) and not address.startswith("file://")
        if not is_remote or not any(b"CustomResourceDefinition" in data for data in inner.values()):
            continue
        subchart = read_chart_yaml(inner)
        app_version = subchart.app_version
        is_numbered_alike = app_version in versions.spellings(subchart.version or "")
        placeholder = f"{{dependency.{name}}}" if is_numbered_alike else f"{{dependency.{name}.app_version}}"
        own = guess_repositories(inner, app_version, address)[:_MOST_FOR_A_DEPENDENCY] if app_version else ()
        repositories = (lead.repository for lead in own if lead.placeholder is None)
        yield from (RepositoryGuess(each, placeholder, app_version, f"the dependency {name}") for each in repositories)
