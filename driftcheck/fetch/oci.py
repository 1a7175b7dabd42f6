"""A chart in an OCI registry. helm pulls it; crane lists tags, since helm hides those such as v1.2.3."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from driftcheck import versions
from driftcheck.errors import CheckError
from driftcheck.fetch import helm_settings
from driftcheck.fetch.content import Content, from_bytes
from driftcheck.fetch.files import read_file
from driftcheck.fetch.helm_repository import choose_version
from driftcheck.fetch.source import Source
from driftcheck.fetch.sources import Published
from driftcheck.net import tools
from driftcheck.net.access import is_loopback
from driftcheck.net.http import OfflineError
from driftcheck.net.session import Session

_ADVICE = "Check the address and version; for a private registry, run helm registry login."


def fetch(session: Session, source: Source, app_version: str | None) -> Content:
    version = source.version
    if not version or not (versions.parse(version.replace("_", "+")) or version.startswith("sha256:")):
        known = [item.version for item in published(session, source)]
        version = choose_version(known, version, app_version, lambda text: _app_version(session, source, text))
    return replace(_pulled(session, source, version.replace("_", "+")), source=source)


def published(session: Session, source: Source) -> list[Published]:
    def tags() -> bytes:
        try:
            return tools.run(
                session,
                "crane",
                ["ls", "--", source.location.removeprefix("oci://")],
                environment=_logins(session, source),
            )
        except tools.ToolError as error:
            raise CheckError(f"its tags cannot be listed: {error}. {_ADVICE}") from None

    listing = _remembered(session, source, "tags", tags)
    return [Published(tag.replace("_", "+")) for tag in listing.decode(errors="replace").split()]


def _app_version(session: Session, source: Source, version: str) -> str | None:
    """Tags do not carry it, so each chart is pulled in turn."""
    chart = _pulled(session, source._replace(selector=None), version).chart
    return chart.app_version if chart else None


def _pulled(session: Session, source: Source, version: str) -> Content:
    def pull() -> bytes:
        is_digest = version.startswith("sha256:")
        complaints = []
        for tag in [version] if is_digest else versions.spellings(version):
            # A registry on loopback may have no certificate.
            for flags in ([], ["--plain-http"]) if is_loopback(source.location) else ([],):
                directory = session.scratch()
                address = [f"{source.location}@{tag}"] if is_digest else [source.location, f"--version={tag}"]
                try:
                    tools.run(session, "helm", ["pull", *address, f"--destination={directory}", *flags])
                    return read_file(next(directory.iterdir()))
                except tools.ToolError as error:
                    complaint = error
            complaints.append(complaint)
        raise CheckError(f"helm could not pull it: {complaints[0]}. {_ADVICE}")

    content = from_bytes(
        session, source, f"{source.name}.tgz", _remembered(session, source, version, pull), source.selector
    )
    return content if content.chart else replace(content, version=version)


def _remembered(session: Session, source: Source, what: str, compute: Callable[[], bytes]) -> bytes:
    """Tags move, so the cached answer serves only --offline."""
    key = ("oci", source.location, what)

    def answer() -> bytes:
        if not session.offline:
            session.cache.put(key, data := compute())
            return data
        if (saved := session.cache.get(key)) is None:
            raise OfflineError(f"{source.location} ({what})")
        return saved

    return session.once(key, answer)


def _logins(session: Session, source: Source) -> dict[str, str]:
    """crane reads only Docker's logins. Where helm has one for this registry, that comes first, as it does for helm."""
    path = helm_settings.config_path("HELM_REGISTRY_CONFIG", "registry", "config.json")
    host = source.location.split("/")[2]
    try:
        config = json.loads(read_file(path))
        hosts = {
            re.sub(r"^https?://(index\.)?|/.*", "", name)
            for key in ("auths", "credHelpers")
            for name in config.get(key) or ()
        }
    except (CheckError, ValueError, AttributeError, TypeError):
        return {}
    if host.removeprefix("registry-1.") not in hosts:
        return {}
    directory = session.scratch()
    (directory / "config.json").write_text(json.dumps(config))
    return {"DOCKER_CONFIG": str(directory)}
