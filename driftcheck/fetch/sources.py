"""The table of source kinds."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol, cast

from driftcheck.errors import CheckError, NotFoundError
from driftcheck.fetch.content import Content
from driftcheck.fetch.source import Kind, Source
from driftcheck.net.session import Session

# Imported on use, so that no kind pays for another's libraries.
_MODULES: dict[Kind, str] = {
    "local": "local",
    "url": "url",
    "github": "github",
    "helm": "helm_repository",
    "oci": "oci",
    "git": "git",
    "kube": "cluster",
}
LISTABLE = ("github", "helm", "oci", "git")


class Published(NamedTuple):
    version: str
    app_version: str | None = None


class Fetcher(Protocol):
    """What a module in the table provides. Only those that are LISTABLE need `published`."""

    def fetch(self, session: Session, source: Source, app_version: str | None) -> Content:
        """A source without a version takes the one for `app_version`, or else its newest."""

    def published(self, session: Session, source: Source) -> list[Published]: ...


def fetch(session: Session, source: Source, app_version: str | None = None) -> Content:
    session.progress(f"fetching {source}")
    with naming(source):
        return _fetcher(source).fetch(session, source, app_version)


def published(session: Session, source: Source) -> list[Published]:
    with naming(source):
        if source.kind not in LISTABLE:
            raise CheckError("it has no list of versions. Use a helm:, oci:, github: or git: source.")
        return _fetcher(source).published(session, source)


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Make an error say which source it is about."""
    try:
        yield
    except CheckError as error:
        if str(error).startswith(str(source)):
            raise
        raise (NotFoundError if isinstance(error, NotFoundError) else CheckError)(f"{source}: {error}") from None


def _fetcher(source: Source) -> Fetcher:
    return cast(Fetcher, importlib.import_module(f"driftcheck.fetch.{_MODULES[source.kind]}"))
