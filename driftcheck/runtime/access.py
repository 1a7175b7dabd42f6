"""Decide which hosts may be sent which credentials, and show URLs without them."""

import base64
import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from driftcheck.errors import CheckError

TOKEN_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN")

_HOST = r"(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|(?:[\w-]+\.)+[A-Za-z]{2,}|[\w-]+(?=:\d))(?::\d+)?"
_NOT_A_PORT = r"[^\s/?#@:\[]*:(?![\d{$]+(?:[/?#\s:,.)'\"]|$)|[{$\s]|$)"
# A password that was not percent-encoded can hold / ? and #, so the host is known only by what follows an @. The
# forms are tried in order, and none takes the @ before a version, as in https://host:8443/charts/keda@2.14.0.
_CREDENTIALS = re.compile(
    rf"""(?<=://)(?:
        (?!localhost\b)(?:[^\s/?\#@:\[]*:|[\w+=-]*/)(?:(?!://)\S){{0,4096}}@(?={_HOST}/)  # before a host and its path
      | [^\s/?\#]*@                                                   # as the standard has it
      | {_NOT_A_PORT}(?:(?!://)\S){{0,4096}}@(?=[\w.-]+/)             # before a host with no dot
      | {_NOT_A_PORT}[^@\n]{{0,4096}}@                                # with spaces, or before a bare host
    )""",
    re.VERBOSE,
)
# The same where the scheme was left out, as in helm:user:password@host/chart.
_BARE_CREDENTIALS = re.compile(rf"(?:(?<=\bhelm:)|(?<=\bgit:))[\w.$+-]+:(?!//)\S{{1,4096}}@(?={_HOST}/)")
_QUERY = re.compile(r"""(\b(?:https?|oci|ssh|git)://[^\s?#"']*)\?(?:[^\s#@"']|['"](?=\w)|@(?!v?\d+\b|[{^~<>=*]))+""")


class Access(NamedTuple):
    """The credentials and TLS settings for one server."""

    home: str = ""
    """A URL on the one scheme, host and port that the credentials are for."""
    authorization: str | None = None
    any_host: bool = False
    """Helm's pass-credentials."""
    ca_file: str | None = None
    client_certificate: tuple[str, str] | None = None
    is_unverified: bool = False
    is_ours: bool = False
    """A server that this run started: no proxy, no retries, and --offline does not apply."""

    def authorization_for(self, url: str) -> str | None:
        """Return the Authorization header for a URL, or None if the credentials are not for its host or would
        go in clear.
        """
        is_private = urlsplit(url).scheme == "https" or is_loopback(url)
        is_for_host = is_private and (self.any_host or url_origin(url) == url_origin(self.home))
        return self.authorization if is_for_host else None


def basic_auth(user: str, password: str) -> str:
    """Build the value of a Basic Authorization header."""
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def access_from_url(url: str) -> Access:
    """Return the credentials that a URL carries as user:password@."""
    url_origin(url)
    parts = urlsplit(url)
    return Access(url, basic_auth(unquote(parts.username), unquote(parts.password or "")) if parts.username else None)


def url_origin(url: str) -> tuple[str, str | None, int]:
    """Return a URL's scheme, host and port, or raise CheckError if the URL is not valid."""
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        raise CheckError(f"{redact(url)} is not a valid URL.") from None


def is_loopback(url: str) -> bool:
    """Return whether a URL's host is this machine."""
    return re.fullmatch(r"localhost|::1|127(\.\d{1,3}){3}", url_origin(url)[1] or "") is not None


def without_user(url: str) -> str:
    """Remove the user and password from a URL."""
    return re.sub(r"(?<=://)[^/?#\s]*@", "", url)


def redact(text: str) -> str:
    """Remove the users, passwords and queries from the web addresses in a text."""

    def without_credentials(match: re.Match[str]) -> str:
        # The user in ssh://git@host is part of the address, and no secret.
        is_ssh_user = text.endswith("ssh://", 0, match.start()) and re.fullmatch(r"[\w.-]+@", match[0])
        return match[0] if is_ssh_user else ""

    return _QUERY.sub(r"\1?...", _BARE_CREDENTIALS.sub("", _CREDENTIALS.sub(without_credentials, text)))


def require_encoded_credentials(address: str) -> None:
    """Refuse an address whose credentials would be read as its host and path, and so be sent and shown as those."""
    if _BARE_CREDENTIALS.search(address):
        raise CheckError(f"{redact(address)} has a user and password, but no scheme. Write https:// before them.")
    credentials = _CREDENTIALS.search(address)
    if credentials and re.search(r"[/?#\s]", credentials[0]):
        raise CheckError(
            f"{redact(address)} has a /, ?, # or space in its user or password. Write those as %2F, %3F, %23 and %20."
        )
    path, _, query = address.partition("#")[0].partition("?")
    if "://" in path and not address.startswith("http") and query.count("@") > 1:
        raise CheckError(f"{redact(path)} has an @ in its query. Write it as %40.")
