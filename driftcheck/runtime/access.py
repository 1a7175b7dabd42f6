"""Who may be sent which credentials, and how a URL is shown without them."""

import base64
import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from driftcheck.errors import CheckError

TOKEN_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN")


class Access(NamedTuple):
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
        is_private = urlsplit(url).scheme == "https" or is_loopback(url)
        return self.authorization if is_private and (self.any_host or origin(url) == origin(self.home)) else None


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def written_in(url: str) -> Access:
    """The access that a URL carries as user:password@."""
    origin(url)
    parts = urlsplit(url)
    return Access(url, basic(unquote(parts.username), unquote(parts.password or "")) if parts.username else None)


def origin(url: str) -> tuple[str, str | None, int]:
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        raise CheckError(f"{redact(url)} is not a valid URL.") from None


def is_loopback(url: str) -> bool:
    return re.fullmatch(r"localhost|::1|127(\.\d{1,3}){3}", origin(url)[1] or "") is not None


def without_user(url: str) -> str:
    return re.sub(r"(?<=://)[^/?#\s]*@", "", url)


def redact(text: str) -> str:
    """Text with the users, passwords and queries of its web addresses taken out."""
    text = re.sub(r"\b(https?://|oci://)[^/?#\s]*@", r"\1", text)
    return re.sub(r"""(\bhttps?://[^\s?#"']*)\?[^\s#@"']+""", r"\1?...", text)
