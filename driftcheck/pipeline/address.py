"""How the reader of an upgrade's advice gets at the new chart's files."""

import os

from driftcheck.crd.definition import Release
from driftcheck.model import Command
from driftcheck.pipeline.request import Request
from driftcheck.pipeline.resolve import Fetched
from driftcheck.rules.charts.deployers import Address, argument
from driftcheck.sources.helm_repository import HelmChart
from driftcheck.sources.oci import OciChart

_OUTPUT = "new-crds"


def address_of(request: Request, side: Fetched, release: Release) -> Address:
    content, values = side.content, request.target.values
    # A checklist's steps are for the chart's users, who do not have its author's directories.
    if request.command is Command.CHECKLIST or content.chart is None:
        return Address({})
    paths = {name: os.path.join(content.root, name) for name in content.files()} if content.root else {}
    chart = _for_helm(side)
    if not chart:
        return Address(paths)
    # A pin's values may come from a Secret, and its report goes into a comment.
    settings = () if request.command is Command.GITOPS else values.set
    template = (
        *("helm", "template", release.name, *chart, "--namespace", release.namespace),
        *(word for file in values.files if isinstance(file, str) for word in ("--values", file)),
        *(word for text in settings for word in ("--set", text)),
        *("--include-crds", "--output-dir", _OUTPUT),
    )
    return Address(paths, template, f"{_OUTPUT}/{content.chart.name}")


def _for_helm(side: Fetched) -> tuple[str, ...]:
    """The chart as helm's arguments. A source with a password in it is not printed."""
    source, version = side.source, ("--version", side.content.label or "")
    if source.selector or str(source) != source.text:
        return ()
    if isinstance(source, OciChart):
        return (source.location, *version)
    if isinstance(source, HelmChart):
        repository, _, name = source.location.rpartition("/")
        return (name, "--repo", repository, *version) if "://" in repository else (source.location, *version)
    on_disk = side.content.root or (source.path if side.content.archive else None)
    return (argument(on_disk),) if on_disk else ()
