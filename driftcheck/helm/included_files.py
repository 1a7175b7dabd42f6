"""Tell which of a chart's files a template can take its text from."""

import posixpath
import re

from driftcheck.runtime.files import Files

_OWNER = re.compile(r"(charts/[^/]+/)*")


def rank_included_files(files: Files, template: str, candidates: list[str]) -> list[list[str]]:
    """Group the candidates that the template could include, likeliest first. Those of one group are as likely."""
    if template not in files:
        # An aliased subchart is rendered under another name than its directory has.
        namesakes = [name for name in candidates if posixpath.basename(name) == posixpath.basename(template)]
        return [namesakes, [name for name in candidates if name not in namesakes]]
    owner, text = _find_owner(template), files[template]
    named: list[str] = []
    in_named_directory: list[str] = []
    others: list[str] = []
    for name in candidates:
        # .Files holds only the files of the template's own chart, but a partial can be included from any chart.
        path = name.removeprefix(owner) if _find_owner(name) == owner else None
        if path and f'"{path}"'.encode() in text:
            named.append(name)
        elif path and f'"{posixpath.dirname(path)}/'.encode() in text:
            in_named_directory.append(name)
        elif posixpath.basename(name).startswith("_") or (path and not path.startswith("templates/")):
            others.append(name)
    return [named, in_named_directory, others]


def _find_owner(name: str) -> str:
    """Return the directory of the subchart that a file belongs to, or "" for the top chart."""
    found = _OWNER.match(name)
    return found[0] if found else ""
