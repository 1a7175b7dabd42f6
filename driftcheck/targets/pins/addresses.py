"""From the addresses that a repository's files give to sources. None of them is a path on this machine."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import replace

from driftcheck.errors import CheckError
from driftcheck.runtime.access import redact
from driftcheck.runtime.archives import unpack
from driftcheck.runtime.files import Budget
from driftcheck.sources.git import GitRepository
from driftcheck.sources.helm_repository import HelmChart
from driftcheck.sources.local import InMemory
from driftcheck.sources.oci import OciChart
from driftcheck.sources.oci_manifests import OciManifests
from driftcheck.sources.source import Source
from driftcheck.sources.url import Url
from driftcheck.targets.pins.units import Pin

_PLACEHOLDER = re.compile(r"\{\{.*?\}\}|\$\{.*?\}|ENC\[|<<.*?>>|[{}]")
_WEB = re.compile(r"https?://")
_ALIAS = re.compile(r"(?:@|alias:)(\w[\w.-]*)")
_GIT = re.compile(r"(https?|ssh|git)://|[\w.-]+@[\w.-]+:")


def to_chart(pin: Pin, repository: str, chart: str, version: str) -> Pin:
    """`repository` is a Helm repository, `@NAME` of one that helm knows, or a path in a registry."""
    alias = _ALIAS.fullmatch(repository)
    address = f"{alias[1] if alias else repository.rstrip('/')}/{chart}".rstrip("/")
    is_oci = address.startswith("oci://")

    def source() -> Source:
        if not repository or not (is_oci or chart):
            raise CheckError(f"it names no {'chart' if repository else 'repository'}.")
        if not (is_oci or alias or _WEB.match(address)):
            raise CheckError(f"its repository {redact(repository)} is not at an https:// or oci:// address.")
        parsed = (OciChart if is_oci else HelmChart).parse(address)
        wanted = version or parsed.version
        return parsed.at(wanted) if "sha256:" in version else parsed.matching(wanted)

    return _resolved(pin, address if is_oci else f"helm:{address}", version, source)


def to_git(pin: Pin, url: str, ref: str, path: str) -> Pin:
    path = _from_top(path)

    def source() -> Source:
        if not _GIT.match(url):
            raise CheckError(f"its repository {redact(url)} is not at an https:// or ssh:// address.")
        return replace(GitRepository.parse(url), version=ref or None, selector=path or None)

    return _resolved(pin, f"git:{url}#{path}".rstrip("#"), ref, source)


def to_artifact(pin: Pin, url: str, version: str, path: str) -> Pin:
    """Manifests in a registry."""
    path = _from_top(path)

    def source() -> Source:
        parsed = replace(OciManifests.parse(url), selector=path or None)
        return parsed.at(version) if "sha256:" in version else parsed.matching(version)

    return _resolved(pin, f"{url}#{path}".rstrip("#"), version, source)


def to_url(pin: Pin, url: str, version: str) -> Pin:
    def source() -> Source:
        if not _WEB.match(url):
            raise CheckError(f"{redact(url)} is not an https:// address.")
        return Url.parse(url)

    return _resolved(pin, url, version, source)


def to_archive(pin: Pin, name: str, data: bytes, version: str) -> Pin:
    """A packaged chart that the repository holds."""

    def source() -> Source:
        files = unpack(name, data, Budget())
        inner = files.items() if isinstance(files, dict) else ()
        return InMemory(name, files={path.partition("/")[2]: content for path, content in inner})

    return _resolved(pin, name, version, source)


def unresolved(pin: Pin, why: str, address: str = "", version: str = "") -> Pin:
    return replace(pin, address=redact(address), version=version or None, unresolved=why)


def placeholder_in(*texts: str) -> str | None:
    return next((found[0] for text in texts if (found := _PLACEHOLDER.search(text))), None)


def _from_top(path: str) -> str:
    return posixpath.normpath(f"/{path.lstrip('/')}").lstrip("/")


def _resolved(pin: Pin, address: str, version: str, source: Callable[[], Source]) -> Pin:
    for part, text in (("source", address), ("version", version)):
        if placeholder := placeholder_in(text):
            why = "is encrypted" if placeholder == "ENC[" else f"has {placeholder}, whose value is not known here"
            return unresolved(pin, f"its {part} {why}.", address, version)
    try:
        if not (address + version).isprintable() or version.startswith("-"):
            raise CheckError("its source or version is not valid.")
        return replace(pin, address=redact(address), version=version or None, source=source())
    except CheckError as error:
        return unresolved(pin, str(error), address, version)
