"""The text of a source: KIND:LOCATION[@VERSION][#SELECTOR]."""

import os
import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from driftcheck.errors import CheckError, nearest
from driftcheck.net.access import origin, redact

Kind = Literal["local", "url", "github", "helm", "oci", "git", "kube"]

_PREFIXES: dict[str, Kind] = {
    "github": "github",
    "helm": "helm",
    "git": "git",
    "kube": "kube",
    "oci": "oci",
    "http": "url",
    "https": "url",
}
_FORMS: dict[Kind, tuple[str, str]] = {
    "github": (r"([\w.-]+(:\d+)?/)?\w[\w.-]*/(?!\.+$)[\w.-]+", "github:OWNER/REPO[@TAG][#ASSET]"),
    "helm": (r"(https?://[^/\s]+/([^?]*/)?|\w[\w.-]*/)[^/?]+(\?.*)?", "helm:https://HOST/PATH/CHART[@VERSION]"),
    "oci": (r"oci://[^/@\s]+(/\w[\w.-]*)+", "oci://HOST/PATH/CHART[@VERSION]"),
    "git": (r"(?!-|\w+::|\w+://-).+", "git:URL[@REF][#PATH]"),
    "kube": (r"(?!-).*", "kube: or kube:CONTEXT"),
    "url": (r"https?://[^/\s]+.*", "https://HOST/PATH"),
}
# An @ before the path belongs to the address, as in https://user@host/ or git@host:repo.
_AUTHORITY = re.compile(r"\w+://[^/]*|[\w.-]+@[\w.-]+:|")
PLACEHOLDER = re.compile(r"\{(version|app_version|chart_version)\}")


class Source(NamedTuple):
    kind: Kind
    location: str
    version: str | None = None
    selector: str | None = None

    @property
    def text(self) -> str:
        prefix = "" if self.kind in ("local", "url", "oci") else f"{self.kind}:"
        return (
            prefix
            + self.location
            + (f"@{self.version}" if self.version else "")
            + (f"#{self.selector}" if self.selector else "")
        )

    def __str__(self) -> str:
        return redact(self.text)

    @property
    def name(self) -> str:
        """What to call a target that has no name of its own."""
        if self.kind == "kube" or self.location == "-":
            return self.location.replace("-", "stdin", self.kind == "local") or "cluster"
        path = self.selector if self.kind == "git" and self.selector else redact(self.location).partition("?")[0]
        name = os.path.basename(os.path.abspath(path) if self.is_on_disk and not self.selector else path.rstrip("/"))
        return re.sub(r"(-v?\d+\.\d+[\w.+-]*?)?(\.(ya?ml|json|tgz|tar|zip|gz|git))+$", "", name) or name

    @property
    def is_on_disk(self) -> bool:
        if self.kind == "git":
            return not re.match(r"\w+://|[^/]{2,}:", self.location)
        return self.kind == "local" and self.location != "-"

    def moved(self, relocate: Callable[[str], str]) -> "Source":
        return self._replace(location=relocate(self.location)) if self.is_on_disk else self

    def filled(self, app_version: str | None, chart_version: str | None) -> "Source":
        values = {
            "version": app_version and app_version.removeprefix("v"),
            "app_version": app_version,
            "chart_version": chart_version,
        }

        def value(placeholder: re.Match[str]) -> str:
            found = values[placeholder[1]]
            if not found:
                raise CheckError(
                    f"{self} needs {placeholder[0]}, but the other side is not a chart that has one. Write the "
                    "version out."
                )
            if not re.fullmatch(r"\w[\w.+-]*", found):
                raise CheckError(
                    f"{self} needs {placeholder[0]}, but the chart's {found!r} is not a version. Write the version out."
                )
            return found

        location, version, selector = (text and PLACEHOLDER.sub(value, text) for text in self[1:])
        return Source(self.kind, location or "", version, selector)


def parse_source(text: str) -> Source:
    text = text.strip()
    if not text or not text.isprintable():
        raise CheckError(
            f"{redact(text)!r} is not a source. Give a path, a URL, or a source such as github:OWNER/REPO."
        )
    prefix, colon, rest = text.partition(":")
    kind = _PREFIXES.get(prefix.lower()) if colon else None
    if kind is None:
        if colon and re.fullmatch(r"[A-Za-z]{2,}", prefix) and not os.path.exists(text):
            raise CheckError(
                f"{redact(text)} is of no known kind of source.{nearest(prefix, _PREFIXES)} The kinds are "
                f"{', '.join(_PREFIXES)}."
            )
        location, _, selector = (text, "", "") if os.path.exists(text) else text.partition("#")
        return Source("local", os.path.expanduser(location) or ".", None, selector or None)
    if kind == "helm" and rest.startswith("oci://"):
        return parse_source(rest)
    source = _split(kind, f"{prefix.lower()}:{rest}" if kind in ("url", "oci") else rest)
    pattern, form = _FORMS[kind]
    if not re.fullmatch(pattern, PLACEHOLDER.sub("1", source.location)) or (source.version or "").startswith("-"):
        raise CheckError(f"{redact(text)} is not a valid source. Write it as {form}.")
    if kind in ("url", "helm", "oci"):
        origin(PLACEHOLDER.sub("1", source.location))
    return source


def _split(kind: Kind, text: str) -> Source:
    if kind == "kube":
        return Source(kind, text)
    address, _, selector = text.partition("#")
    if kind == "url":
        return Source(kind, address, None, selector or None)
    start = len(_AUTHORITY.match(address)[0])  # type: ignore[index]
    path, at, version = address[start:].partition("@")
    if kind == "oci" and not at:
        path, at, version = path.partition(":")
    if at and not version:
        raise CheckError(f"{redact(text)} has no version after {at}. Is a variable empty?")
    return Source(kind, address[:start] + (path.rstrip("/") or path), version or None, selector or None)
