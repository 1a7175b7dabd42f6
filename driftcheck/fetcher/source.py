"""The base class of every kind of source. A source's text is KIND:LOCATION[@VERSION][#SELECTOR]."""

import abc
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

from driftcheck.errors import CheckError, NotFoundError
from driftcheck.fetcher import placeholders
from driftcheck.fetcher.content import FetchedContent
from driftcheck.fetcher.tags import TagSeries, find_tag_series
from driftcheck.runtime.access import redact, require_encoded_credentials
from driftcheck.runtime.context import Runtime
from driftcheck.runtime.log import debug
from driftcheck.runtime.mirrors import find_mirrored

if TYPE_CHECKING:
    from driftcheck.helm.render import RenderInputs

# An @ before the path belongs to the address, as in https://user@host/ or git@host:repo.
_AUTHORITY = re.compile(r"\w+://[^/]*|[\w.-]+@[\w.-]+:|")


class PublishedVersion(NamedTuple):
    """A version that a source offers, with its appVersion if the listing gives one."""

    version: str
    app_version: str | None = None


@dataclass(frozen=True)
class Source(abc.ABC):
    """A place that CRDs or a chart can be fetched from."""

    location: str
    version: str | None = None
    selector: str | None = None

    prefix: ClassVar[str] = ""
    """What stands before the location in its text."""
    form: ClassVar[str] = ""
    """How it is written, for an error."""
    location_pattern: ClassVar[str] = ".+"
    has_versions: ClassVar[bool] = False
    follows_release: ClassVar[bool] = True
    """As a chart without a version, it is the one for the release's version."""
    needs_app_version: ClassVar[bool] = False
    """As a release without a version, it cannot be matched to a chart that has no appVersion."""
    is_cluster: ClassVar[bool] = False

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse and validate a source's text, without its prefix."""
        require_encoded_credentials(cls.prefix + text)
        source = cls._split(text)
        is_valid = re.fullmatch(cls.location_pattern, placeholders.fill_dummy(source.location))
        if not is_valid or (source.version or "").startswith("-"):
            raise CheckError(f"{redact(cls.prefix + text)} is not a valid source. Write it as {cls.form}.")
        return source

    @classmethod
    def _split(cls, text: str, signs: str = "@") -> Self:
        """Split the text into location, version and selector. The version follows the first of `signs` in the path."""
        address, _, selector = text.partition("#")
        authority = _AUTHORITY.match(address)
        start = authority.end() if authority else 0
        sign = next((letter for letter in address[start:] if letter in signs), signs[0])
        path, found, version = address[start:].partition(sign)
        if found and not version:
            raise CheckError(f"{redact(text)} has no version after {sign}. Is a variable empty?")
        return cls(address[:start] + (path.rstrip("/") or path), version or None, selector or None)

    @property
    def text(self) -> str:
        """The source as it is written, with any credentials. `str` gives it without them."""
        version, selector = f"@{self.version}" if self.version else "", f"#{self.selector}" if self.selector else ""
        return f"{self.prefix}{self.location}{version}{selector}"

    def __str__(self) -> str:
        return redact(self.text)

    @property
    def name(self) -> str:
        """What to call a target that has no name of its own."""
        return base_name(redact(self.location).partition("?")[0])

    @property
    def is_remote(self) -> bool:
        """Whether reading it needs the network."""
        return True

    @property
    def path(self) -> str | None:
        """The file or directory in the working tree that it reads."""
        return None

    def at(self, version: str | None) -> Self:
        """Return the same source at another version."""
        return replace(self, version=version)

    def relocated(self, relocate: Callable[[str], str]) -> Self:
        """Return the same source, with its path on disk passed through `relocate`."""
        return self

    def fill_placeholders(
        self, other: FetchedContent | None, app_version: str | None, inputs: "RenderInputs | None" = None
    ) -> Self:
        """Return the source with its placeholders filled in from the other side, and from what that is rendered
        with.
        """
        location, version, selector = (
            text and placeholders.fill(text, str(self), other, app_version, inputs)
            for text in (self.location, self.version, self.selector)
        )
        return replace(self, location=location or "", version=version, selector=selector)

    def fetch(self, runtime: Runtime, app_version: str | None = None) -> FetchedContent:
        """Fetch the source's content.

        Without a version of its own it takes the one for `app_version`, or its newest.
        """
        runtime.progress.step(f"fetching {self}")
        with self.named_in_errors():
            content = self._at_mirror(runtime)._fetch(runtime, app_version)
        matched = f", for the app version {app_version}" if app_version and not self.version else ""
        debug(f"{self} is {content.version or 'unversioned'}{matched}: {content.digest}")
        return replace(content, origin=str(self))

    def list_versions(self, runtime: Runtime) -> list[PublishedVersion]:
        """List the versions that the source offers, or raise CheckError if it has no such list."""
        with self.named_in_errors():
            return self._at_mirror(runtime)._list_versions(runtime)

    def _at_mirror(self, runtime: Runtime) -> "Source":
        """Return the source that is really fetched: the same one at a [[mirror]], or else itself."""
        address = find_mirrored(runtime.mirrors, self._address()) if runtime.mirrors else None
        return self._moved_to(address) if address else self

    def _address(self) -> str:
        """Return the text that a mirror's `from` is compared with."""
        return self.location

    def _moved_to(self, address: str) -> "Source":
        """Return the same version and selector at another address."""
        return replace(self, location=address)

    def tags(self, runtime: Runtime, chart: str | None = None) -> TagSeries:
        """Return its tags by version, with prefixes understood.

        Given a chart's name, that chart's own tags come first.
        """
        return next(iter(self._tag_series(runtime, chart)), {})

    def chart_name(self, runtime: Runtime) -> str:
        """Return the name of the chart that the source gives."""
        return self.name

    def _tag_series(self, runtime: Runtime, chart: str | None) -> list[TagSeries]:
        """Return its tags grouped by prefix, likeliest group first."""
        return find_tag_series((item.version for item in self.list_versions(runtime)), self.version, chart)

    @property
    def fixed_version(self) -> str | None:
        """Its version, unless that depends on the other side."""
        return None if placeholders.has_any(self.version) else self.version

    def pinned_to(self, content: FetchedContent) -> Self:
        """Return the source that gives this content again, whatever it is compared with."""
        return self.at(content.version or self.version) if self.has_versions else self

    def previous_to(self, runtime: Runtime, current: FetchedContent) -> Self | None:
        """Return the source that users upgrade from, when this is given as the previous chart.

        None if nothing came before.
        """
        return self

    def prefetch_versions(self, runtime: Runtime) -> None:
        """Prepare for many of its versions to be fetched."""
        return

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Put the source's text before the message of any CheckError that is raised inside."""
        try:
            yield
        except CheckError as error:
            if str(error).startswith(str(self)):
                raise
            raise (NotFoundError if isinstance(error, NotFoundError) else CheckError)(f"{self}: {error}") from None

    @abc.abstractmethod
    def _fetch(self, runtime: Runtime, app_version: str | None) -> FetchedContent:
        """Do the fetching for one kind of source."""

    def _list_versions(self, runtime: Runtime) -> list[PublishedVersion]:
        raise CheckError("it has no list of versions. Use a helm:, oci:, github: or git: source.")


def base_name(path: str) -> str:
    """Return the last part of a path, without its version and file ending."""
    name = os.path.basename(path.rstrip("/"))
    return re.sub(r"(-v?\d+\.\d+[\w.+-]*?)?(\.(ya?ml|json|tgz|tar|zip|gz|git))+$", "", name) or name
