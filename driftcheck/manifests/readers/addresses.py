"""Give a pin its source, from the address that the repository's files state. No address is a path on this machine."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import replace

from driftcheck.errors import CheckError
from driftcheck.fetcher.git import GitRepository
from driftcheck.fetcher.helm_repository import HelmChart
from driftcheck.fetcher.local import InMemorySource
from driftcheck.fetcher.oci import OciChart
from driftcheck.fetcher.oci_manifests import OciManifests
from driftcheck.fetcher.source import Source
from driftcheck.fetcher.url import Url
from driftcheck.manifests.units import Pin
from driftcheck.runtime.access import redact
from driftcheck.runtime.archives import unpack
from driftcheck.runtime.files import SizeBudget

_PLACEHOLDER = re.compile(r"\{\{.*?\}\}|\$\{.*?\}|ENC\[|<<.*?>>|[{}]")
_WEB = re.compile(r"https?://")
_ALIAS = re.compile(r"(?:@|alias:)(\w[\w.-]*)")
_GIT = re.compile(r"(https?|ssh|git)://|[\w.-]+@[\w.-]+:")


def resolve_chart(pin: Pin, repository: str, chart: str, version: str) -> Pin:
    """Point a pin at a chart. `repository` is a Helm repository, `@NAME` of one that helm knows, or a registry path."""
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
        return parsed.at(wanted) if "sha256:" in version else parsed.with_constraint(wanted)

    return _resolve(pin, address if is_oci else f"helm:{address}", version, source)


def resolve_git(pin: Pin, url: str, ref: str, path: str) -> Pin:
    """Point a pin at a path in a git repository."""
    path = _normalize_path(path)

    def source() -> Source:
        if not _GIT.match(url):
            raise CheckError(f"its repository {redact(url)} is not at an https:// or ssh:// address.")
        return replace(GitRepository.parse(url), version=ref or None, selector=path or None)

    return _resolve(pin, f"git:{url}#{path}".rstrip("#"), ref, source)


def resolve_artifact(pin: Pin, url: str, version: str, path: str, kind: type[OciManifests] = OciManifests) -> Pin:
    """Point a pin at manifests in an OCI registry."""
    path = _normalize_path(path)

    def source() -> Source:
        parsed = replace(kind.parse(url), selector=path or None)
        return parsed.at(version) if "sha256:" in version else parsed.with_constraint(version)

    return _resolve(pin, f"{url}#{path}".rstrip("#"), version, source)


def resolve_url(pin: Pin, url: str, version: str) -> Pin:
    """Point a pin at a file on the web."""

    def source() -> Source:
        if not _WEB.match(url):
            raise CheckError(f"{redact(url)} is not an https:// address.")
        return Url.parse(url)

    return _resolve(pin, url, version, source)


def resolve_archive(pin: Pin, name: str, data: bytes, version: str) -> Pin:
    """Point a pin at a packaged chart that the repository holds."""

    def source() -> Source:
        files = unpack(name, data, SizeBudget())
        inner = files.items() if isinstance(files, dict) else ()
        return InMemorySource(name, files={path.partition("/")[2]: content for path, content in inner})

    return _resolve(pin, name, version, source)


def mark_unresolved(pin: Pin, why: str, address: str = "", version: str = "") -> Pin:
    """Return the pin with no source, and with the reason why."""
    return replace(pin, address=redact(address), version=version or None, unresolved=why)


def find_placeholder(*texts: str) -> str | None:
    """Return the first template action, variable or encrypted value in these texts, or None."""
    return next((found[0] for text in texts if (found := _PLACEHOLDER.search(text))), None)


def _normalize_path(path: str) -> str:
    """Normalize a path so that it is relative to the top of its repository, and cannot leave it."""
    return posixpath.normpath(f"/{path.lstrip('/')}").lstrip("/")


def _resolve(pin: Pin, address: str, version: str, source: Callable[[], Source]) -> Pin:
    """Give a pin the source that `source` builds, or mark it unresolved if its address is unknown or not valid."""
    for part, text in (("source", address), ("version", version)):
        if placeholder := find_placeholder(text):
            why = "is encrypted" if placeholder == "ENC[" else f"has {placeholder}, whose value is not known here"
            return mark_unresolved(pin, f"its {part} {why}.", address, version)
    try:
        if not (address + version).isprintable() or version.startswith("-"):
            raise CheckError("its source or version is not valid.")
        return replace(pin, address=redact(address), version=version or None, source=source())
    except CheckError as error:
        return mark_unresolved(pin, str(error), address, version)
