"""Warn of an operator whose image is newer than the chart that brings its CRDs."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from driftcheck import versions
from driftcheck.model import Location
from driftcheck.normalizer.rendering import Rendering
from driftcheck.rollout.rollout import LocatedViolation
from driftcheck.rules.rule import Rule, Violation
from driftcheck.values import maps_at

IMAGE_NEWER_THAN_CRDS = Rule(
    "image-newer-than-crds",
    "hazard",
    "The values give the operator an image of a later minor or major version than the chart's `appVersion`. The CRDs "
    "stay the chart's, and an operator that watches a missing kind does not start.",
    "Upgrade the chart instead of the image.",
)


class ChartImages(NamedTuple):
    """A rendered chart, with what tells its own images from those that the user chose."""

    name: str
    app_version: str
    files: Mapping[str, bytes]
    rendering: Rendering


class _Image(NamedTuple):
    repository: str
    tag: str
    location: Location


def check_images(new: ChartImages, old: ChartImages | None) -> Iterator[LocatedViolation]:
    """Warn of the operator's image, if this change takes it past the chart's appVersion or further past it."""
    shipped = _get_minor(new.app_version)
    if shipped is None or versions.is_placeholder(new.app_version):
        return
    images, earlier = list(_list_images(new)), list(_list_images(old)) if old else []
    for image in images:
        minor = _get_minor(image.tag) if versions.is_exact(image.tag) else None
        if minor is None or minor <= shipped or _is_charts_own(image, new):
            continue
        before = [each.tag for each in earlier if each.repository == image.repository]
        was_operator = old is not None and any(_is_same_version(tag, old.app_version) for tag in before)
        if minor not in map(_get_minor, before) and (was_operator or _looks_like_operator(image, images, new)):
            message = (
                f"The operator's image is {image.tag}, but the chart's CRDs are those of {new.app_version}. Upgrade "
                "the chart instead."
            )
            yield Violation(IMAGE_NEWER_THAN_CRDS, message, None, new.app_version, image.tag), image.location
            return


def _is_charts_own(image: _Image, chart: ChartImages) -> bool:
    """Tell whether the chart itself names the tag. Then its appVersion is out of date, and its CRDs are not."""
    names = (name for name in chart.files if name.endswith("values.yaml") or name == image.location.file)
    return any(image.tag.removeprefix("v").encode() in chart.files[name] for name in names)


def _looks_like_operator(image: _Image, images: list[_Image], chart: ChartImages) -> bool:
    """Tell whether an image is named after the chart, or is its only one, while none has the chart's appVersion."""
    if any(_is_same_version(each.tag, chart.app_version) for each in images):
        return False
    is_named = chart.name in image.repository or image.repository.rpartition("/")[2] in chart.name
    return is_named or all(each.repository == image.repository for each in images)


def _list_images(chart: ChartImages) -> Iterator[_Image]:
    """Yield the image of each container in the chart's Deployments, StatefulSets and DaemonSets."""
    for workload in chart.rendering.objects("apps"):
        for container in maps_at(workload.document.body, "spec", "template", "spec", "containers"):
            repository, _, tag = str(container.get("image")).partition("@")[0].rpartition(":")
            if repository and "/" not in tag:
                yield _Image(repository, tag, workload.location)


def _get_minor(text: str) -> tuple[int, int] | None:
    version = versions.parse(text)
    return (version.major, version.minor) if version else None


def _is_same_version(tag: str, app_version: str) -> bool:
    """Tell whether a tag is that version, perhaps with a `v` or a suffix such as `-distroless`."""
    return tag.removeprefix("v").partition("-")[0] == app_version.removeprefix("v").partition("-")[0]
