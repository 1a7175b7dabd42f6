"""The GitHub repositories that a chart's own files point to. Nothing is tried here."""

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


class Lead(NamedTuple):
    repository: str
    """OWNER/NAME."""
    placeholder: str | None
    """What stands for its version. None is the chart's appVersion."""
    version: str | None
    origin: str
    """What it was guessed from."""


def repository_in(address: str) -> str | None:
    found = _LINK.search(address)
    return f"{found[1]}/{_bare(found[2])}" if found and found[2] else None


def own_leads(files: Files, app_version: str | None, address: str) -> list[Lead]:
    """Likeliest first. `address` is where the chart is published, or its checkout's origin."""
    name, _, _, links, _ = read_chart_yaml(files)
    images = {lead.repository.lower(): lead for lead in reversed(list(_images(files, app_version)))}
    homes = [*_LINK.findall(" ".join([*links, address])), *_pages(address)]
    owners = [owner for owner, _ in (*homes, *_LINK.findall(files["Chart.yaml"].decode(errors="replace")))]
    owners += (lead.repository.split("/")[0] for lead in reversed(images.values()) if not lead.placeholder)
    stem = re.sub(r"-(crds?|chart|helm)$", "", name)
    readme = _LINK.findall(files.get("README.md", b"").decode(errors="replace"))
    guesses = {
        "Chart.yaml": _projects(_LINK.findall(" ".join(links))),
        "an image": [lead.repository for lead in reversed(images.values()) if lead.repository.split("/")[0] in owners],
        "the chart's repository": _projects((owner, _FOR_CHARTS.sub("", _bare(home))) for owner, home in homes),
        "the chart's name": _projects(
            (owner, project)
            for project in (stem, stem.removesuffix("-operator"), f"{stem.removesuffix('-operator')}-operator")
            for owner in list(dict.fromkeys(owners))[:2]
        ),
        "the README": _projects((owner, project) for owner, project in readme if stem in project),
        "another project's image": [lead.repository for lead in reversed(images.values())],
    }
    leads: dict[str, Lead] = {}
    for origin, repositories in guesses.items():
        for repository in repositories:
            # The image's tag is what runs, where it is not the appVersion.
            _, placeholder, version, _ = images.get(repository.lower()) or ("", None, app_version, "")
            leads.setdefault(repository.lower(), Lead(repository, placeholder, version, origin))
    return list(leads.values())


def _bare(name: str) -> str:
    return name.rstrip(".").removesuffix(".git")


def _projects(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """A repository of charts has only copies."""
    names = ((owner, _bare(name)) for owner, name in pairs)
    return [f"{owner}/{name}" for owner, name in names if re.fullmatch(_NAME, name) and not _FOR_CHARTS.search(name)]


def _pages(address: str) -> list[tuple[str, str]]:
    return [(owner or packages, project) for owner, project, packages in _HOSTED.findall(address)]


def _images(files: Files, app_version: str | None) -> Iterator[Lead]:
    """Registries mostly keep a project's image under the names that it has on GitHub."""
    values = chart_values.own_values(files)
    for key, value in values.items():
        image = _IMAGE.fullmatch(value)
        if not image or not re.search(r"(image|repository|image\.(name|repo))$", key, re.I):
            continue
        parent = key.rpartition(".")[0] + "." if "." in key else ""
        tags = [(key, image[3])] + [
            (name, values.get(name)) for name in (f"{key}Tag", f"{parent}tag", f"{parent}version")
        ]
        name, tag = next(((name, tag.partition("@")[0]) for name, tag in tags if tag), ("", ""))
        if versions.parse(tag) and app_version not in versions.spellings(tag):
            yield Lead(f"{image[1]}/{image[2]}", f"{{values.{name}}}", tag, "an image")
        else:
            yield Lead(f"{image[1]}/{image[2]}", None, app_version, "an image")


def dependencies_leads(files: Files) -> Iterator[Lead]:
    """For the other projects' charts that it bundles, where they have CRDs."""
    subcharts = chart_values.subcharts(files)
    for dependency in read_chart_yaml(files)[4]:
        name = dependency.get("alias") or dependency.get("name", "")
        inner = subcharts.get(name, {})
        is_remote = "://" in (address := dependency.get("repository", "")) and not address.startswith("file://")
        if not is_remote or not any(b"CustomResourceDefinition" in data for data in inner.values()):
            continue
        _, version, app_version, _, _ = read_chart_yaml(inner)
        placeholder = f"{{dependency.{name}}}" if app_version in versions.spellings(version or "") else None
        for key, value in chart_values.flat_values(files).items():
            if key.startswith(f"{name}.") and key.endswith(".tag") and app_version in versions.spellings(value):
                placeholder = placeholder or f"{{values.{key}}}"
        own = own_leads(inner, app_version, address)[:_MOST_FOR_A_DEPENDENCY] if placeholder else ()
        yield from (
            Lead(lead.repository, placeholder, app_version, f"the dependency {name}")
            for lead in own
            if lead.placeholder is None
        )
