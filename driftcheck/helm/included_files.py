"""Tell which of a chart's files a template can take its text from."""

import posixpath
import re
from collections.abc import Collection, Mapping

_OWNER = re.compile(r"(charts/[^/]+/)*")


def subchart_prefix(name: str) -> str:
    """Return the directory of the subchart that a file belongs to, or an empty string for the top chart."""
    return _OWNER.match(name)[0]  # type: ignore[index]


def list_subcharts(name: str) -> list[str]:
    """Name the subcharts that a file lies in, outermost first."""
    return subchart_prefix(name).split("/")[1::2]


def match_rendered_name(names: Collection[str], rendered: str) -> list[str]:
    """Return the files that a name in the render can stand for.

    An aliased subchart is rendered under another name than its directory has.
    """
    if rendered in names:
        return [rendered]
    inner = rendered.removeprefix(subchart_prefix(rendered))
    return [name for name in names if subchart_prefix(name) and name == subchart_prefix(name) + inner]


def rank_included_files(files: Mapping[str, bytes], template: str, candidates: list[str]) -> list[list[str]]:
    """Group the candidates that the template could include, likeliest first. Those of one group are as likely."""
    owner, text = subchart_prefix(template), files[template]
    named: list[str] = []
    in_named_directory: list[str] = []
    others: list[str] = []
    for name in candidates:
        # .Files holds only the files of the template's own chart, but a partial can be included from any chart.
        path = name.removeprefix(owner) if subchart_prefix(name) == owner else None
        if path and f'"{path}"'.encode() in text:
            named.append(name)
        elif path and f'"{posixpath.dirname(path)}/'.encode() in text:
            in_named_directory.append(name)
        elif posixpath.basename(name).startswith("_") or (path and not path.startswith("templates/")):
            others.append(name)
    return [named, in_named_directory, others]
